use serde::Serialize;

/// How the gaps' sum divides between the bubbles of every iteration and rare drains.
///
/// Median × n is about what the ordinary bubbles come to at least, and mean × n is all. The rest
/// holds every rare stall, whatever its cause. Where two kinds of buffer alternate, a median can
/// fall on either kind, and labels say more.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Bracket {
    /// The least and the most in ordinary bubbles.
    pub ordinary_ms: [f64; 2],
    /// The least and the most in rare drains.
    pub rare_ms: [f64; 2],
}

impl Bracket {
    /// From each band's number of gaps, their mean and their median, and from the idle time that is
    /// known to be in rare drains.
    pub fn new(bands: impl IntoIterator<Item = (u64, f64, f64)>, known_rare_ms: f64) -> Self {
        let (mut all, mut medians) = (0.0, 0.0);
        for (n, mean, median) in bands {
            all += n as f64 * mean;
            medians += n as f64 * median.min(mean);
        }
        let least = known_rare_ms.max(0.0).min(all);
        let most = (all - medians).max(least);
        Self {
            ordinary_ms: [all - most, all - least],
            rare_ms: [least, most],
        }
    }
}
