use std::{fmt, ops::Range};

use serde::Serialize;

use crate::{Buffer, Timeline, health};

/// Profilers write whole nanoseconds, so less than one is left over from rounding.
const SHORTEST_CONCURRENT_GAP: f64 = 0.5e-6;

/// Why the GPU had nothing to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// The next submit had not begun.
    HostLate,
    /// It had begun, and not returned.
    Driver,
    /// It had returned, and the GPU had not started.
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
    pub(crate) index: usize,
    buffer: &'a Buffer,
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

    /// Its length. That is `driver_ms + handoff_ms - host_lead_ms`.
    pub fn ms(&self) -> f64 {
        self.end - self.start
    }

    /// How long before its start the next submit began. Negative if the host was late.
    pub fn host_lead_ms(&self) -> f64 {
        self.start - self.buffer.submit.start
    }

    /// The whole length of that submit.
    pub fn driver_ms(&self) -> f64 {
        self.buffer.submit.end - self.buffer.submit.start
    }

    /// From the end of that submit to the gap's end, with any wait behind earlier work.
    pub fn handoff_ms(&self) -> f64 {
        self.end - self.buffer.submit.end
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

    /// The cause of its longest part.
    pub fn cause(&self) -> Cause {
        let length = |part: &(Cause, Range<f64>)| part.1.end - part.1.start;
        let longest = self.parts().max_by(|a, b| length(a).total_cmp(&length(b)));
        longest.map_or(Cause::Handoff, |part| part.0)
    }
}

impl Timeline {
    /// Each gap, in order. There is none across a dropped buffer, beside an invalid one, or
    /// between two that overlap.
    pub fn each_gap(&self) -> impl Iterator<Item = Gap<'_>> + Clone {
        (1..self.buffers.len()).filter_map(|index| self.gap_before(index))
    }

    pub(crate) fn gap_before(&self, index: usize) -> Option<Gap<'_>> {
        let (before, buffer) = (&self.buffers[index.checked_sub(1)?], &self.buffers[index]);
        let (start, end) = (self.valid_span(before)?.end, self.valid_span(buffer)?.start);
        let lacks_submit = self.lacks_submits;
        if let Some(&start) = self.busy_until.get(index - 1) {
            return (end > start + SHORTEST_CONCURRENT_GAP).then_some(Gap {
                index,
                buffer,
                start,
                end,
                lacks_submit,
            });
        }
        (before.dropped_after == 0 && end + health::ROUNDING >= start).then(|| Gap {
            index,
            buffer,
            start: start.min(end),
            end,
            lacks_submit,
        })
    }
}
