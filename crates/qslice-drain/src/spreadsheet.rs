//! Keeps a name in a CSV file from being taken for a formula, in a way that a reader can undo.

use std::borrow::Cow;

/// Whether it would be a formula without the apostrophes at its start.
fn hides_formula(text: &str) -> bool {
    let rest = text.trim_start().trim_start_matches('\'');
    rest.starts_with(['=', '+', '-', '@']) && !rest.parse().is_ok_and(f64::is_finite)
}

/// Puts an apostrophe before such a name, which spreadsheets take to mean text.
pub fn escape(text: &str) -> Cow<'_, str> {
    if hides_formula(text) {
        format!("'{}", text.trim_start()).into()
    } else {
        text.into()
    }
}

/// Takes that apostrophe off.
pub fn unescape(text: &str) -> &str {
    text.strip_prefix('\'')
        .filter(|rest| hides_formula(rest))
        .unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_become_text_and_all_reads_back() {
        for (text, written) in [
            ("=cmd|x", "'=cmd|x"),
            ("'@a", "''@a"),
            ("-O2", "'-O2"),
            ("-1.5", "-1.5"),
            ("'tis", "'tis"),
        ] {
            assert_eq!((&*escape(text), unescape(written)), (written, text));
        }
    }
}
