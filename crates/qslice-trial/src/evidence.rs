//! Whether an arm's runs can be believed.

use crate::{Evidence, Phase, Receipt, Sample};

pub(crate) fn of(receipt: &Receipt, arm: usize) -> Evidence {
    let runs = || receipt.runs_of(arm);
    // A whole run and a run in a round may do different work.
    let is_whole = |sample: &Sample| matches!(sample.phase, Phase::Check | Phase::Confirm);
    let [in_rounds, whole] = [false, true].map(|whole| {
        let mut baseline = receipt
            .runs_of(0)
            .filter(|sample| is_whole(sample) == whole);
        baseline.find_map(|sample| sample.digest.as_ref())
    });
    let matches = runs()
        .filter(|sample| sample.failure.is_none())
        .filter_map(|sample| {
            match (
                if is_whole(sample) { whole } else { in_rounds },
                &sample.digest,
            ) {
                (Some(reference), Some(digest)) => Some(reference == digest),
                (Some(_), None) if sample.phase != Phase::WarmUp => Some(false),
                _ => None,
            }
        });
    let times = receipt
        .times(arm, Phase::Timed)
        .into_iter()
        .map(|(_, ms)| ms);
    Evidence {
        exact: matches.reduce(|a, b| a && b),
        clean: runs()
            .filter_map(|sample| sample.clean)
            .reduce(|a, b| a && b),
        failure: runs().find_map(|sample| sample.failure.clone()),
        median_ms: median(times.clone().collect()),
        slowest_ms: times.reduce(f64::max),
        longest_stop_ms: runs().filter_map(|sample| sample.stop_ms).reduce(f64::max),
    }
}

pub(crate) fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some(
        values
            .get(values.len() / 2)?
            .midpoint(values[(values.len() - 1) / 2]),
    )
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
