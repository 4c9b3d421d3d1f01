use serde::Serialize;

/// What can be said of a candidate, or of a whole trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// It is faster than the gate.
    Positive,
    /// It is not.
    Negative,
    /// The samples can't tell.
    Inconclusive,
    /// It failed, gave another result or didn't clean up, so its speed doesn't matter.
    Invalid,
}

/// The order in which the arms really ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Order {
    /// Drift and left-over heat fall on all arms alike.
    Balanced,
    /// Every round had one order, or each arm had all its runs in a row.
    Fixed,
    /// Neither.
    Unbalanced,
}

/// What a trial's samples come to.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Outcome {
    /// Positive if an arm was chosen.
    pub conclusion: Verdict,
    /// Why, in words.
    pub reason: String,
    /// The fastest positive candidate whose stop time is acceptable.
    pub chosen: Option<String>,
    /// Its index among the arms, where the baseline is 0.
    pub chosen_arm: Option<usize>,
    /// The speed-up that a candidate had to pass.
    pub gate: f64,
    /// The confidence of each interval. Together they hold with 95%.
    pub confidence: f64,
    /// The rounds that were finished.
    pub rounds: usize,
    /// False if the trial was interrupted.
    pub finished: bool,
    /// The order in which the arms ran.
    pub order: Order,
    /// The baseline's time in the last quarter of the rounds, over that in the first.
    pub drift: Option<f64>,
    /// The same for the control work.
    pub control_drift: Option<f64>,
    /// The baseline's name.
    pub baseline_name: String,
    /// What is known of the baseline.
    pub baseline: Evidence,
    /// The other arms, in their order.
    pub candidates: Vec<Candidate>,
}

/// What an arm's runs show, apart from any comparison. `None` means not measured.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Evidence {
    /// Whether every run gave the baseline's first digest.
    pub exact: Option<bool>,
    /// Whether every run cleaned up.
    pub clean: Option<bool>,
    /// Why its first failed run failed.
    pub failure: Option<String>,
    /// Its median time in the rounds.
    pub median_ms: Option<f64>,
    /// Its slowest, which trimming hides.
    pub slowest_ms: Option<f64>,
    /// The longest stop time of any run.
    pub longest_stop_ms: Option<f64>,
}

/// One arm against the baseline. Ratios are the baseline's time over its own.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Candidate {
    /// Its name.
    pub name: String,
    /// The trimmed mean of the rounds' ratios. An arm that failed has none.
    pub speedup: Option<f64>,
    /// The low end of its interval.
    pub low: Option<f64>,
    /// The high end.
    pub high: Option<f64>,
    /// What follows from that.
    pub verdict: Verdict,
    /// Why, in words.
    pub reason: String,
    /// The ratio of total times over the rounds.
    pub total_ratio: Option<f64>,
    /// That ratio against the gate, with no regard to order, noise or evidence.
    pub literal_gate: Option<Verdict>,
    /// The ratio of the whole runs before the rounds. Those ran in a fixed order.
    pub check_ratio: Option<f64>,
    /// The ratio of total times in the paired whole runs.
    pub confirm_ratio: Option<f64>,
    /// False if there is a limit on stop time, and it is not known to keep that.
    pub acceptable: bool,
    /// What is known of its runs.
    #[serde(flatten)]
    pub evidence: Evidence,
}
