//! What a job tells its recording.

use std::time::Duration;

use super::Recording;
use crate::{Priority, Quantum, Slices};

/// A quantum or a slice, as a recording keeps it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    pub(super) work: u64,
    /// Zero unless it is a slice.
    pub(super) granules: u64,
    /// Whether its quantum began in an earlier piece.
    pub(super) continues: bool,
}

impl Piece {
    pub(crate) fn whole(quantum: &Quantum<'_>) -> Self {
        Self {
            work: quantum.tally().work as u64,
            granules: 0,
            continues: false,
        }
    }

    /// The slice of `len` items that was last cut from `slices`.
    pub(crate) fn slice(quantum: &Quantum<'_>, slices: &Slices, len: u64) -> Self {
        let work = match quantum.tally().work {
            0 => len,
            work => (work * u128::from(len) / u128::from(slices.items().max(1))) as u64,
        };
        Self {
            work,
            granules: len.div_ceil(slices.granule()),
            continues: slices.offset() > len,
        }
    }
}

/// Keeps the program's own time apart from the scheduler's while a job is recorded.
#[derive(Debug)]
pub(crate) struct Recorder<'a> {
    pub(crate) recording: &'a mut Recording,
    host: Duration,
    /// `None` while the scheduler has control.
    since: Option<Duration>,
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(recording: &'a mut Recording, now: Duration, priority: Priority) -> Self {
        recording.begin_job(now, priority);
        Self {
            recording,
            host: Duration::ZERO,
            since: Some(now),
        }
    }

    pub(crate) fn pause(&mut self, now: Duration) {
        self.host += now.saturating_sub(self.since.take().unwrap_or(now));
    }

    pub(crate) fn unpause(&mut self, now: Duration) {
        self.since = Some(now);
    }

    pub(crate) fn encoded(&mut self, quantum: &Quantum<'_>, piece: Piece, now: Duration) {
        self.pause(now);
        self.unpause(now);
        self.recording
            .push(quantum, piece, std::mem::take(&mut self.host));
    }
}
