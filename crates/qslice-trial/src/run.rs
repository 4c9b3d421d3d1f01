use std::{collections::BTreeMap, fmt::Display, time::Duration};

pub(crate) fn ms(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

/// What one run of an arm gives: its time and its evidence. What it leaves out is recorded as
/// not measured.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Run {
    pub(crate) ms: f64,
    pub(crate) digest: Option<String>,
    pub(crate) clean: Option<bool>,
    pub(crate) stop_ms: Option<f64>,
    pub(crate) structure: BTreeMap<String, u64>,
}

impl Run {
    /// A run that took this long. The arm times itself, so it can leave out its set-up.
    pub fn new(time: Duration) -> Self {
        Self::from_ms(ms(time))
    }

    /// A run that took this many milliseconds. A time that is not positive and finite counts as a failure.
    pub fn from_ms(ms: f64) -> Self {
        Self {
            ms,
            digest: None,
            clean: None,
            stop_ms: None,
            structure: BTreeMap::new(),
        }
    }

    /// A digest of its result. An arm is exact if all of its digests are the baseline's.
    pub fn digest(mut self, digest: impl Display) -> Self {
        self.digest = Some(digest.to_string());
        self
    }

    /// Whether it left nothing behind that could affect the next run.
    pub fn clean(mut self, clean: bool) -> Self {
        self.clean = Some(clean);
        self
    }

    /// How long a cancel would have waited.
    pub fn stop_time(mut self, time: Duration) -> Self {
        self.stop_ms = Some(ms(time));
        self
    }

    /// A count that describes the arm, such as its command buffers. The receipt keeps those of the
    /// arm's first run that has any.
    pub fn count(mut self, name: &str, count: u64) -> Self {
        self.structure.insert(name.to_owned(), count);
        self
    }
}
