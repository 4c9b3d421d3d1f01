use std::{ops::Range, time::Duration};

use qslice_drain::Purpose;

/// The true times of one command buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Submission {
    /// What it was for.
    pub purpose: Purpose,
    /// The quanta and slices in it.
    pub pieces: u64,
    /// The span of its submit.
    pub submit: Range<Duration>,
    /// Its span on the GPU.
    pub gpu: Range<Duration>,
    /// When a waiting host would know that it is complete.
    pub known_at: Duration,
    /// How many earlier buffers were not known to be complete at its submit.
    pub ahead: usize,
    /// Whether a replay put a slice of several items in it.
    pub(crate) cuttable: bool,
}

impl Submission {
    /// Whether it is a batch, and not a probe or a readback.
    pub fn is_batch(&self) -> bool {
        matches!(self.purpose, Purpose::Batch | Purpose::TimedBatch)
    }

    /// From the start of its submit until a waiting host would know that it is complete.
    pub fn stop_time(&self) -> Duration {
        self.known_at - self.submit.start
    }

    /// Whether it was one quantum or slice on an empty queue. In a replay, a slice that could have
    /// been cut finer doesn't count.
    pub fn ran_alone(&self) -> bool {
        self.pieces == 1 && self.ahead == 0 && !self.cuttable
    }
}
