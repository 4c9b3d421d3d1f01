//! The command buffers that are submitted and not yet drained, and when each should end.
//!
//! Moments here are those at which the host could know: a buffer "starts" one fixed latency
//! after its submit, or when the one before it ends, whichever is later.

use std::{collections::VecDeque, ops::Range, time::Duration};

use qslice_coalesce::{Batch, Forecast};

use super::{JobId, latency::Latency};
use crate::{Completion, GpuSpan, Position, Traced};

/// Some devices' timestamps move in steps of this much.
const TIMESTAMP_STEP: Duration = Duration::from_micros(66);

/// What an empty command buffer finds out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Probe {
    /// The fixed latency. It has the queue to itself.
    Latency,
    /// When the program's own work, such as a frame's rendering, ends and the next batch starts.
    Marker,
}

/// A command buffer that has been closed.
#[derive(Debug)]
pub(super) struct Closed {
    pub(super) job: JobId,
    pub(super) probe: Option<Probe>,
    pub(super) index: u64,
    pub(super) positions: Range<Position>,
    /// The job's digest at its end.
    pub(super) digest: u64,
    /// The idle that was asked for before it.
    pub(super) idle: Duration,
    pub(super) batch: Batch,
    pub(super) forecast: Forecast,
}

impl Closed {
    /// A buffer that holds no quanta.
    pub(super) fn aside(job: JobId, at: Position) -> Self {
        Self {
            job,
            probe: None,
            index: 0,
            positions: at..at,
            digest: 0,
            idle: Duration::ZERO,
            batch: Batch::default(),
            forecast: Forecast::default(),
        }
    }

    pub(super) fn is_batch(&self) -> bool {
        !self.batch.is_empty()
    }

    pub(super) fn is_readback(&self) -> bool {
        !self.is_batch() && self.probe.is_none()
    }
}

#[derive(Debug)]
pub(super) struct Submitted {
    pub(super) closed: Closed,
    pub(super) submit: Range<Duration>,
    pub(super) met_empty_queue: bool,
    /// The latest moment at which it was known to be running.
    running_at: Duration,
}

impl Submitted {
    pub(super) fn traced(&self, gpu: Option<GpuSpan>, known_at: Duration) -> Traced<'_> {
        let aside = if self.closed.probe.is_some() {
            "probe"
        } else {
            "readback"
        };
        Traced {
            label: self.closed.batch.kinds().next().unwrap_or(aside),
            submit: self.submit.clone(),
            gpu,
            known_at,
            requested_idle: self.closed.idle,
        }
    }
}

/// A moment or a length that is only known to lie between two values.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Window {
    pub(super) least: Duration,
    pub(super) most: Duration,
}

impl Window {
    pub(super) fn width(self) -> Duration {
        self.most.saturating_sub(self.least)
    }
}

/// When a buffer should end.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct End {
    pub(super) window: Window,
    pub(super) expected: Duration,
}

impl From<Window> for End {
    fn from(window: Window) -> Self {
        Self {
            window,
            expected: window.most,
        }
    }
}

/// A buffer whose completion is known.
#[derive(Debug)]
pub(super) struct Landed {
    pub(super) buffer: Submitted,
    pub(super) end: Window,
    start: Window,
    gpu_time: Option<Duration>,
}

impl Landed {
    /// How long it ran.
    pub(super) fn took(&self) -> Window {
        let seen = Window {
            least: self.end.least.saturating_sub(self.start.most),
            most: self.end.most.saturating_sub(self.start.least),
        };
        // A narrow window is the better figure, as it includes the gaps between buffers, unless
        // too much latency was taken off it. Timestamps past the whole stop time are wrong.
        let stop_time = self.end.most - self.buffer.submit.start;
        match self
            .gpu_time
            .filter(|&time| time <= stop_time + TIMESTAMP_STEP)
        {
            Some(time)
                if seen.width() > 2 * TIMESTAMP_STEP || time > seen.most + TIMESTAMP_STEP =>
            {
                Window {
                    least: time
                        .saturating_sub(TIMESTAMP_STEP)
                        .max(seen.least.min(time)),
                    most: time + TIMESTAMP_STEP,
                }
            }
            _ => seen,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Flight {
    pub(super) buffers: VecDeque<Submitted>,
    /// How many of the newest a driver has yet to submit.
    pub(super) unsent: usize,
    pub(super) upload_bytes: u128,
    /// When the last drained buffer ended.
    last_end: Window,
    /// When the last completion was known.
    pub(super) last_news: Duration,
    /// When the oldest and the newest buffer should end.
    oldest_end: End,
    pub(super) end: End,
    /// The last exact completion, until the next look shows that it came by itself.
    unverified: Option<Duration>,
}

impl Flight {
    pub(super) fn is_empty(&self) -> bool {
        self.buffers.is_empty()
    }

    /// Learns from the submit of the buffer at `index`, which may have waited for the one before.
    pub(super) fn timed_submit(
        &mut self,
        index: usize,
        submit: &Range<Duration>,
        latency: &mut Latency,
    ) {
        let took = submit.end.saturating_sub(submit.start);
        if latency.submitted(took, index > 0) {
            self.buffers[index - 1].running_at = submit.end.saturating_sub(latency.submit);
        }
    }

    /// The oldest buffer that was only handed over has now reached the queue.
    pub(super) fn sent(&mut self, submit: Range<Duration>, latency: &mut Latency) {
        let index = self.buffers.len() - self.unsent;
        self.unsent -= 1;
        // A marker's submit may wait for the program's own work, of which nothing is known.
        if self.buffers[index].closed.probe != Some(Probe::Marker) {
            self.timed_submit(index, &submit, latency);
        }
        let buffer = &mut self.buffers[index];
        (buffer.running_at, buffer.submit) = (submit.start, submit);
    }

    pub(super) fn push(&mut self, closed: Closed, submit: Range<Duration>, latency: &Latency) {
        self.upload_bytes += u128::from(closed.batch.tally().upload_bytes);
        let buffer = Submitted {
            closed,
            running_at: submit.start,
            submit,
            met_empty_queue: self
                .buffers
                .iter()
                .all(|ahead| ahead.closed.probe.is_some()),
        };
        if buffer.closed.forecast.high.is_zero() && buffer.closed.is_batch() {
            // Without a cost model nothing reads the predictions.
        } else if self.is_empty() {
            self.end = predict(&buffer, self.last_end.into(), latency);
            self.oldest_end = self.end;
        } else {
            self.end = predict(&buffer, self.end, latency);
        }
        self.buffers.push_back(buffer);
    }

    /// Works the ends out again, after a completion has changed what is known.
    pub(super) fn replan(&mut self, latency: &Latency, forecast: impl Fn(&Closed) -> Forecast) {
        self.end = self.last_end.into();
        for (index, buffer) in self.buffers.iter_mut().enumerate() {
            buffer.closed.forecast = forecast(&buffer.closed);
            self.end = predict(buffer, self.end, latency);
            if index == 0 {
                self.oldest_end = self.end;
            }
        }
    }

    pub(super) fn still_running(&mut self, now: Duration) {
        self.unverified = None;
        if let Some(oldest) = self.buffers.front_mut() {
            oldest.running_at = oldest.running_at.max(now);
        }
    }

    /// Whether the oldest buffer has outlived its forecast, so that no prediction holds.
    pub(super) fn is_overdue(&self) -> bool {
        let oldest = self.buffers.front();
        oldest.is_some_and(|oldest| oldest.running_at > self.oldest_end.window.most)
    }

    /// Since when the oldest buffer has had the queue to itself.
    pub(super) fn oldest_since(&self) -> Option<Duration> {
        Some(self.buffers.front()?.submit.end.max(self.last_news))
    }

    pub(super) fn pop(&mut self) -> Option<Submitted> {
        let buffer = self.buffers.pop_front()?;
        self.unsent = self.unsent.min(self.buffers.len());
        self.upload_bytes -= u128::from(buffer.closed.batch.tally().upload_bytes);
        Some(buffer)
    }

    /// Takes the oldest buffer off, with what its completion says about its start and end.
    ///
    /// Where this completion shows that `previous` was noticed late, that one's end is widened.
    pub(super) fn land(
        &mut self,
        completion: &Completion,
        previous: Option<&mut Landed>,
        latency: &Latency,
    ) -> Option<Landed> {
        let buffer = self.pop()?;
        let moment = completion.moment.max(buffer.submit.start);
        // Two completions at once, where the second had real work to do, mean that the news
        // of the first was held up: by the browser, or by a thread that woke late.
        let together = self.unverified.take().is_some_and(|before| {
            let distance = moment.saturating_sub(before);
            (distance.is_zero() || !completion.exact)
                && 4 * distance + 6 * latency.jitter() < buffer.closed.forecast.low
        });
        let mut end = Window {
            least: moment,
            most: moment,
        };
        if let Some(previous) = previous.filter(|_| together) {
            previous.end.least = previous.start.least.min(previous.end.least);
            self.last_end.least = previous.end.least;
            end.least = self.last_end.least.max(buffer.submit.start).min(moment);
        } else if !completion.exact {
            end.least = buffer.running_at.max(self.last_end.least).min(moment);
        }
        if buffer.closed.probe == Some(Probe::Marker) {
            // A thread that competes with a software adapter for its core wakes late.
            let usual =
                start_of(&buffer, self.last_end, latency).least + buffer.closed.forecast.expected;
            end.least = end.least.min(usual);
        }
        if completion.exact || together {
            self.unverified = Some(moment);
        }
        let mut start = start_of(&buffer, self.last_end, latency);
        if latency.ticks && buffer.closed.is_batch() {
            // It ended after the tick before, and all its time since the submit may be its own.
            let submit = buffer.submit.start;
            end.least = moment.saturating_sub(latency.round_trip).max(submit);
            start = Window {
                least: submit,
                most: submit,
            };
        }
        let mut landed = Landed {
            buffer,
            end,
            start,
            gpu_time: completion.gpu_time(),
        };
        if landed.gpu_time.is_some() {
            let soonest = start.least + landed.took().least;
            landed.end.least = soonest.clamp(end.least, moment);
        }
        self.last_news = moment;
        self.last_end = if latency.ticks {
            // The tick says nothing of how long the next buffer had to wait for this one.
            let end = predict(&landed.buffer, self.last_end.into(), latency).expected;
            Window {
                least: end,
                most: end,
            }
        } else {
            landed.end
        };
        Some(landed)
    }
}

fn start_of(buffer: &Submitted, previous_end: Window, latency: &Latency) -> Window {
    // A slow submit may have lost its time before it handed the buffer over, or after.
    let handed_over = buffer.submit.end.saturating_sub(latency.submit);
    let Range { start, .. } = buffer.submit;
    Window {
        least: previous_end.least.max(start + latency.round_trip),
        most: previous_end
            .most
            .max(handed_over.max(start) + latency.round_trip),
    }
}

fn predict(buffer: &Submitted, previous: End, latency: &Latency) -> End {
    let (start, forecast) = (
        start_of(buffer, previous.window, latency),
        buffer.closed.forecast,
    );
    let unhindered = start_of(buffer, Window::default(), latency).most;
    End {
        window: Window {
            least: start.least + forecast.low,
            most: start.most + forecast.high + latency.jitter(),
        },
        expected: previous.expected.max(unhindered) + forecast.expected,
    }
}
