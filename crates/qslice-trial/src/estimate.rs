use statrs::distribution::{ContinuousCDF, StudentsT};

/// The share that is trimmed from each end.
const TRIM: f64 = 0.2;
/// `statrs` may never find a quantile for tens of millions of degrees of freedom, and past this many it hardly changes.
const MAX_FREEDOM: f64 = 1e5;

/// A typical ratio that rare stalls can't move.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The 20% trimmed mean of the logarithms, as a ratio.
    pub ratio: f64,
    /// Yuen's interval around it. One ratio gives none.
    pub interval: Option<(f64, f64)>,
}

impl Estimate {
    /// `alpha` is two-sided. `None` unless there are ratios, all positive and finite, and `alpha`
    /// is between 0 and 1.
    pub fn of(ratios: &[f64], alpha: f64) -> Option<Self> {
        let mut logs: Vec<f64> = ratios.iter().map(|ratio| ratio.ln()).collect();
        if logs.is_empty()
            || !logs.iter().all(|log| log.is_finite())
            || !(alpha > 1e-12 && alpha < 1.0)
        {
            return None;
        }
        logs.sort_by(f64::total_cmp);
        let cut = (TRIM * logs.len() as f64) as usize;
        let kept = &logs[cut..logs.len() - cut];
        let (h, centre) = (kept.len() as f64, mean(kept));
        let winsorised: Vec<f64> = logs
            .iter()
            .map(|log| log.clamp(kept[0], kept[kept.len() - 1]))
            .collect();
        let middle = mean(&winsorised);
        let squares: f64 = winsorised.iter().map(|log| (log - middle).powi(2)).sum();
        let freedom = (h - 1.0).min(MAX_FREEDOM);
        let interval = StudentsT::new(0.0, 1.0, freedom).ok().map(|t| {
            let half_width = t.inverse_cdf(1.0 - alpha / 2.0) * (squares / (h * (h - 1.0))).sqrt();
            (
                (centre - half_width).exp(),
                (centre + half_width).exp().min(f64::MAX),
            )
        });
        Some(Self {
            ratio: centre.exp(),
            interval,
        })
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
