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
    pub(crate) fn new(
        bands: impl IntoIterator<Item = (u64, f64, f64)>,
        known_rare_ms: f64,
    ) -> Self {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_bands_give_the_published_bracket() {
        let bands = [
            (6251, 0.511, 0.256),
            (6250, 0.457, 0.297),
            (6250, 0.394, 0.307),
            (6249, 0.411, 0.299),
        ];
        let bracket = Bracket::new(bands, 3054.0);
        let seconds = |ends: [f64; 2]| ends.map(|ms| format!("{:.2}", ms / 1e3));
        assert_eq!(
            (seconds(bracket.ordinary_ms), seconds(bracket.rare_ms)),
            (
                ["7.24", "8.03"].map(String::from),
                ["3.05", "3.84"].map(String::from)
            )
        );
    }
}
