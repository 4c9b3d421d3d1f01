use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Error, error::ensure, run::ms};

const MAX_ROUNDS: usize = 10_000;
/// The only rounds after which a trial may stop early. Each gets an equal share of α.
pub(crate) const LOOKS: [usize; 3] = [12, 24, 48];

/// How a trial is run and judged.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[must_use]
pub struct Protocol {
    /// The rounds that are planned.
    rounds: usize,
    /// The seed of their order.
    pub(crate) seed: u64,
    /// The speed-up that a candidate must pass.
    pub(crate) gate: f64,
    /// The longest stop time that is acceptable.
    pub(crate) stop_limit_ms: Option<f64>,
    /// Whether it ends at 12 or 24 rounds if all is decided by then.
    pub(crate) early_stop: bool,
}

impl Default for Protocol {
    fn default() -> Self {
        Self::new()
    }
}

impl Protocol {
    /// 24 rounds, a gate of 1.10 and the seed 0.
    pub fn new() -> Self {
        Self {
            rounds: 24,
            seed: 0,
            gate: 1.1,
            stop_limit_ms: None,
            early_stop: false,
        }
    }

    /// Runs exactly this many rounds. Fewer than 10 are always inconclusive.
    ///
    /// # Errors
    /// Unless it is from 1 to 10,000.
    pub fn with_rounds(mut self, rounds: usize) -> Result<Self, Error> {
        (self.rounds, self.early_stop) = (rounds, false);
        self.checked()
    }

    /// Runs up to 48 rounds, and ends at 12 or 24 if every candidate is decided. The intervals
    /// are wider, to pay for looking three times.
    pub fn with_early_stop(mut self) -> Self {
        (self.rounds, self.early_stop) = (LOOKS[2], true);
        self
    }

    /// The speed-up that a candidate's whole interval must pass.
    ///
    /// # Errors
    /// Unless it is finite and above 0.5. A lower one is likely a share that was meant as a ratio.
    pub fn with_gate(self, gate: f64) -> Result<Self, Error> {
        Self { gate, ..self }.checked()
    }

    /// The seed of the order of runs.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Chooses only among candidates whose every run gave a stop time within `limit`.
    pub fn with_stop_limit(mut self, limit: Duration) -> Self {
        self.stop_limit_ms = Some(ms(limit));
        self
    }

    /// The rounds that are planned.
    pub fn rounds(&self) -> usize {
        self.rounds
    }

    /// The two-sided α of each interval.
    pub(crate) fn alpha(&self, candidates: usize) -> f64 {
        let looks = if self.early_stop { LOOKS.len() } else { 1 };
        0.05 / (candidates * looks) as f64
    }

    pub(crate) fn checked(self) -> Result<Self, Error> {
        let Self { rounds, gate, .. } = self;
        ensure!(
            (1..=MAX_ROUNDS).contains(&rounds),
            "a trial has 1 to {MAX_ROUNDS} rounds, not {rounds}"
        );
        ensure!(
            gate > 0.5 && gate.is_finite(),
            "the gate is {gate}: give a speed-up such as 1.10"
        );
        Ok(self)
    }
}
