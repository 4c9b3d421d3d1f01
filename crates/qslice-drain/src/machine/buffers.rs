//! The command buffers that are closed or in flight.

use std::{collections::VecDeque, ops::Range, time::Duration};

use qslice_coalesce::policy::Load;
use qslice_coalesce::{Batch, Coalescer};

use super::JobId;
use crate::{GpuSpan, Position, Traced};

/// What a command buffer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Batch,
    /// A read, or the last slice of one.
    Readback,
    /// An earlier slice of a read.
    ReadSlice,
    /// It is empty, and measures the delay.
    Probe,
    /// It is empty, and shows when the program's own work, such as a frame's rendering, ends.
    Marker,
}

/// A command buffer that has been closed.
#[derive(Debug)]
pub(super) struct Closed {
    pub(super) job: JobId,
    pub(super) role: Role,
    pub(super) index: u64,
    pub(super) positions: Range<Position>,
    /// The job's digest at its end.
    pub(super) digest: u64,
    /// The length of the divisible quantum that it ends in, if it does.
    pub(super) last_items: u64,
    pub(super) batch: Batch,
    pub(super) load: Load,
}

impl Closed {
    /// A buffer that holds no quanta.
    pub(super) fn without_quanta(job: JobId, role: Role, at: Position) -> Self {
        Self {
            job,
            role,
            index: 0,
            positions: at..at,
            digest: 0,
            last_items: 0,
            batch: Batch::default(),
            load: if role == Role::Probe {
                Load::Probe
            } else {
                Load::Unknown(0.0)
            },
        }
    }

    /// Estimates a batch's load by what its coalescer knows now.
    pub(super) fn estimate(&mut self, coalescer: &Coalescer) {
        if let Some(estimate) = coalescer.estimate(&self.batch) {
            self.load = Load::Predicted(estimate);
        }
    }

    /// The quanta before its end. A part of a divisible one counts as a fraction.
    pub(super) fn quanta_done(&self) -> f64 {
        let end = self.positions.end;
        end.quanta() as f64 + end.items() as f64 / self.last_items.max(1) as f64
    }

    pub(super) fn is_batch(&self) -> bool {
        self.role == Role::Batch
    }

    /// Whether the coalescer has sized it: a batch, or a slice of a read.
    pub(super) fn is_sized(&self) -> bool {
        !self.batch.is_empty()
    }

    pub(super) fn is_empty(&self) -> bool {
        matches!(self.role, Role::Probe | Role::Marker)
    }
}

#[derive(Debug)]
pub(super) struct Submitted {
    pub(super) closed: Closed,
    pub(super) submit: Range<Duration>,
    /// The idle that was asked for before it.
    pub(super) idle: Duration,
    pub(super) met_empty_queue: bool,
}

impl Submitted {
    pub(super) fn traced(&self, gpu: Option<GpuSpan>, known_at: Duration) -> Traced<'_> {
        let role = if self.closed.is_empty() {
            "probe"
        } else {
            "readback"
        };
        Traced {
            label: self.closed.batch.kinds().next().unwrap_or(role),
            submit: self.submit.clone(),
            gpu,
            known_at,
            requested_idle: self.idle,
        }
    }
}

/// The buffers that are submitted and not yet drained, oldest first.
#[derive(Debug, Default)]
pub(super) struct InFlight {
    pub(super) buffers: VecDeque<Submitted>,
    /// How many of the newest a driver has yet to submit.
    pub(super) unsent: usize,
    pub(super) upload_bytes: u128,
    /// When the last completion was known.
    pub(super) last_completion: Duration,
}

impl InFlight {
    pub(super) fn is_empty(&self) -> bool {
        self.buffers.is_empty()
    }

    /// How many the queue really has.
    pub(super) fn sent(&self) -> usize {
        self.buffers.len() - self.unsent
    }

    pub(super) fn push(&mut self, closed: Closed, now: Duration, idle: Duration) {
        self.upload_bytes += u128::from(closed.batch.tally().upload_bytes);
        self.unsent += 1;
        self.buffers.push_back(Submitted {
            closed,
            submit: now..now,
            idle,
            met_empty_queue: self.buffers.iter().all(|ahead| ahead.closed.is_empty()),
        });
    }

    /// Since when the oldest buffer has had the queue to itself.
    pub(super) fn oldest_since(&self) -> Option<Duration> {
        Some(self.buffers.front()?.submit.end.max(self.last_completion))
    }

    pub(super) fn pop(&mut self) -> Option<Submitted> {
        let buffer = self.buffers.pop_front()?;
        self.unsent = self.unsent.min(self.buffers.len());
        self.upload_bytes -= u128::from(buffer.closed.batch.tally().upload_bytes);
        Some(buffer)
    }
}
