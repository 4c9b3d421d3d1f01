//! Whether an arm's runs can be believed.

use crate::{Evidence, Phase, Receipt, Sample};

pub(crate) fn of(receipt: &Receipt, arm: usize) -> Evidence {
    let runs = || receipt.runs_of(arm);
    // A whole run and a run in a round may do different work.
    let is_whole = |sample: &Sample| matches!(sample.phase, Phase::Check | Phase::Confirm);
    let [in_rounds, whole] = [false, true].map(|whole| {
        let mut baseline = receipt.runs_of(0).filter(|it| is_whole(it) == whole);
        baseline.find_map(|sample| sample.digest.as_ref())
    });
    let is_exact = |sample: &Sample| {
        let reference = if is_whole(sample) { whole } else { in_rounds }?;
        match &sample.digest {
            Some(digest) => Some(reference == digest),
            None => (sample.phase != Phase::WarmUp).then_some(false),
        }
    };
    let succeeded = runs().filter(|sample| sample.failure.is_none());
    let times = receipt.round_times(arm);
    Evidence {
        exact: succeeded.filter_map(is_exact).reduce(|a, b| a && b),
        clean: runs().filter_map(|it| it.clean).reduce(|a, b| a && b),
        failure: runs().find_map(|sample| sample.failure.clone()),
        slowest_ms: times.iter().copied().reduce(f64::max),
        median_ms: median(times),
        longest_stop_ms: runs().filter_map(|sample| sample.stop_ms).reduce(f64::max),
    }
}

pub(crate) fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}

impl Evidence {
    /// Why the arm is invalid, if it is.
    pub(crate) fn flaw(&self) -> Option<String> {
        match (&self.failure, self.exact, self.clean) {
            (Some(failure), ..) => Some(format!("a run failed: {failure}")),
            (_, Some(false), _) => Some("a run's result differs from the baseline's first".into()),
            (_, _, Some(false)) => Some("a run didn't clean up".into()),
            _ => None,
        }
    }
}
