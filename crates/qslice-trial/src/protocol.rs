use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Error, error::ensure, run::ms};

const MOST_ROUNDS: usize = 10_000;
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
    seed: u64,
    /// The speed-up that a candidate must pass.
    gate: f64,
    /// The longest stop time that is acceptable.
    stop_limit_ms: Option<f64>,
    /// Whether it ends at 12 or 24 rounds if all is decided by then.
    early_stop: bool,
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
    pub fn with_rounds(self, rounds: usize) -> Result<Self, Error> {
        let early_stop = false;
        Self {
            rounds,
            early_stop,
            ..self
        }
        .checked()
    }

    /// Runs up to 48 rounds, and ends at 12 or 24 if every candidate is decided. The intervals
    /// are wider, to pay for looking three times.
    pub fn with_early_stop(self) -> Self {
        Self {
            rounds: LOOKS[2],
            early_stop: true,
            ..self
        }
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
    pub fn with_stop_limit(self, limit: Duration) -> Self {
        let stop_limit_ms = Some(ms(limit));
        Self {
            stop_limit_ms,
            ..self
        }
    }

    /// The rounds that are planned.
    pub fn rounds(&self) -> usize {
        self.rounds
    }

    /// The seed of their order.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The speed-up that a candidate must pass.
    pub fn gate(&self) -> f64 {
        self.gate
    }

    /// The longest stop time that is acceptable, in milliseconds.
    pub fn stop_limit_ms(&self) -> Option<f64> {
        self.stop_limit_ms
    }

    /// Whether it ends at 12 or 24 rounds if every candidate is decided by then.
    pub fn early_stop(&self) -> bool {
        self.early_stop
    }

    /// The two-sided α of each interval.
    pub(crate) fn alpha(&self, candidates: usize) -> f64 {
        let looks = if self.early_stop { LOOKS.len() } else { 1 };
        0.05 / (candidates * looks) as f64
    }

    pub(crate) fn checked(self) -> Result<Self, Error> {
        let Self { rounds, gate, .. } = self;
        ensure((1..=MOST_ROUNDS).contains(&rounds), || {
            format!("a trial has 1 to {MOST_ROUNDS} rounds, not {rounds}")
        })?;
        ensure(gate > 0.5 && gate.is_finite(), || {
            format!("the gate is {gate}: give a speed-up such as 1.10")
        })?;
        Ok(self)
    }
}
