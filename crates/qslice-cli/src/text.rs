//! Numbers and names, as people read them.

/// A number with three significant digits, or all of its whole ones.
pub(crate) fn short(value: f64) -> String {
    if value.abs() < 1e-9 {
        return "0".into();
    }
    let digits = 2.0 - value.abs().log10().floor();
    format!("{value:.*}", digits.clamp(0.0, 9.0) as usize)
}

/// Replaces control characters, which could steer a terminal and which XML can't hold.
pub(crate) fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}
