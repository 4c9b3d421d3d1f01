use std::{fmt, ops::Range};

use serde::Serialize;

use crate::{Buffer, Timeline, timeline::ROUNDING};

/// Profilers write whole nanoseconds, so less than one is left over from rounding.
const SHORTEST_CONCURRENT_GAP: f64 = 0.5e-6;

/// Why the GPU had nothing to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// The next submit had not begun.
    HostLate,
    /// The next submit had begun, and not returned.
    Driver,
    /// The next submit had returned, and the GPU had not started.
    Handoff,
    /// The queue was left empty on purpose.
    RequestedIdle,
    /// The timeline has no times of submits.
    Unknown,
}

impl Cause {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::HostLate => "host-late",
            Self::Driver => "driver",
            Self::Handoff => "handoff",
            Self::RequestedIdle => "requested idle",
            Self::Unknown => "unexplained",
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The time between two consecutive buffers on the GPU.
#[derive(Clone, Copy, Debug)]
pub struct Gap<'a> {
    index: usize,
    pub(crate) buffer: &'a Buffer,
    start: f64,
    end: f64,
    lacks_submit: bool,
}

impl Gap<'_> {
    /// The index of the buffer after it.
    pub fn index(&self) -> usize {
        self.index
    }

    /// From the end of one buffer to the start of the next.
    pub fn time(&self) -> Range<f64> {
        self.start..self.end
    }

    /// Its length.
    pub fn ms(&self) -> f64 {
        self.end - self.start
    }

    /// The gap, cut by cause. The parts come in order and cover it. Any may be empty.
    pub fn parts(&self) -> impl Iterator<Item = (Cause, Range<f64>)> + Clone + use<> {
        let Self { start, buffer, .. } = *self;
        let end = if self.lacks_submit { start } else { self.end };
        let began = buffer.submit.start.clamp(start, end);
        let returned = buffer.submit.end.clamp(began, end);
        let rested = (start + buffer.requested_idle_ms.max(0.0)).min(began);
        [
            (Cause::RequestedIdle, start..rested),
            (Cause::HostLate, rested..began),
            (Cause::Driver, began..returned),
            (Cause::Handoff, returned..end),
            (Cause::Unknown, end..self.end),
        ]
        .into_iter()
    }

    /// The part that has one cause. It may be empty.
    pub fn part(&self, cause: Cause) -> Range<f64> {
        self.parts()
            .find(|part| part.0 == cause)
            .map_or(self.end..self.end, |part| part.1)
    }
}

impl Timeline {
    /// Each gap, in order. There is none across a dropped buffer, beside an invalid one, or
    /// between two that overlap.
    pub fn each_gap(&self) -> impl Iterator<Item = Gap<'_>> + Clone {
        (1..self.buffers.len()).filter_map(|index| self.gap_before(index))
    }

    #[inline]
    pub(crate) fn gap_before(&self, index: usize) -> Option<Gap<'_>> {
        let (before, buffer) = (&self.buffers[index.checked_sub(1)?], &self.buffers[index]);
        let (start, end) = (self.valid_span(before)?.end, self.valid_span(buffer)?.start);
        let start = match self.busy_until.get(index - 1) {
            Some(&start) if end > start + SHORTEST_CONCURRENT_GAP => start,
            None if before.dropped_after == 0 && end + ROUNDING >= start => start.min(end),
            _ => return None,
        };
        Some(Gap {
            index,
            buffer,
            start,
            end,
            lacks_submit: self.source.lacks_submits,
        })
    }
}
