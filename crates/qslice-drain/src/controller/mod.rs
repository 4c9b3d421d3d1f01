//! The time-bound policy: how much a batch may hold, and when it may be submitted.
//!
//! The [`Controller`] hears of submits and completions through its [`QueueModel`].
//! `docs/architecture.md` derives its equations. Times are seconds.

mod delay;
mod producer;
mod queue_model;
mod submits;

use std::time::Duration;

use qslice_coalesce::{Estimate, Limits};

pub(crate) use self::{
    producer::Producer,
    queue_model::{Load, Notice, QueueModel, Timing},
};
use crate::Verdict;

/// No measurement is trusted beyond this: a woken thread is late by about as much.
const JITTER: f64 = 30e-6;
/// The share of the room that is planned with. The rest is for the host to wake up in.
const PLANNED: f64 = 0.96;
/// The shares of the room that one of several batches in flight may take: as expected, so that
/// two fit with time to submit the next, and with its margin.
const PIPELINED: (f64, f64) = (0.465, 0.6);
/// The same where submits block, and batches follow each other singly.
const BLOCKING: (f64, f64) = (0.8, 1.0);
/// A completion counts as noticed late if it is uncertain by more than this share of the bound.
const LATE: f64 = 1.0 / 16.0;

/// A time in seconds as a `Duration`. A negative one is zero.
pub(crate) fn duration(seconds: f64) -> Duration {
    Duration::from_nanos((seconds * 1e9).round() as u64)
}

#[derive(Debug, Default)]
pub(crate) struct Controller {
    pub(crate) queue: QueueModel,
    /// A fixed rule only takes its measurements from here, and for those this is a frame's time.
    bound: f64,
    pipelined: bool,
    /// The moment that the next submit was told to wait for, and how late such submits have been.
    planned_submit: Option<f64>,
    timer_lateness: f64,
}

impl Controller {
    pub(crate) fn set_policy(&mut self, bound: Option<Duration>, pipelined: bool) {
        // A year is as good as for ever, and leaves room for arithmetic.
        self.bound = bound.map_or(0.016, |bound| bound.as_secs_f64().min(3e7));
        self.pipelined = pipelined;
        self.queue.delay.bound = self.bound;
    }

    pub(crate) fn bound(&self) -> f64 {
        self.bound
    }

    /// The part of the bound that the fixed round trip leaves. It is never less than half.
    fn span(&self) -> f64 {
        PLANNED * (self.bound - self.queue.delay.floor).max(0.5 * self.bound)
    }

    /// The work that may be queued at once: the span less a long delay, and never under half the bound.
    pub(crate) fn room(&self) -> f64 {
        (self.span() - self.queue.delay.tail).max(PLANNED * 0.5 * self.bound)
    }

    /// The margin for late completions that the room has given up. It is at most half the bound.
    fn tail(&self) -> f64 {
        self.queue.delay.tail.min(0.5 * self.bound)
    }

    /// Costs and delays are independent, so their margins add as squares.
    fn with_margin(&self, estimate: Estimate) -> f64 {
        estimate.mean + (estimate.high() - estimate.mean).hypot(self.tail()) - self.tail()
    }

    /// The work that a frame may queue. A late completion doesn't hold the next frame up.
    pub(crate) fn frame_room(&self) -> f64 {
        if self.delay_hides_bound() {
            PLANNED * self.bound
        } else {
            self.span()
        }
    }

    /// The most that a batch may take.
    pub(crate) fn batch_limits(&self) -> Limits {
        let (room, delay) = (self.room(), &self.queue.delay);
        let (typical, worst) = if !self.pipelined {
            (room, room)
        } else if self.queue.submits.block() {
            (BLOCKING.0 * room, BLOCKING.1 * room)
        } else {
            // A longer batch gains under 2%, and makes a cancel slower.
            let long_enough = (50.0 * delay.round_trip()).max(8e-3);
            // A batch that is much shorter than the mean delay teaches little, so a long delay comes
            // before the wish that two batches fit. Past three rooms, no batch is long enough.
            let to_learn = if delay.mean < 3.0 * room {
                delay.mean
            } else {
                0.0
            };
            let typical = to_learn.clamp(PIPELINED.0 * room, room);
            (
                typical.min(long_enough),
                typical * PIPELINED.1 / PIPELINED.0,
            )
        };
        Limits {
            typical,
            worst,
            longest: room,
            tail: self.tail(),
            round_trip: delay.round_trip(),
        }
    }

    /// How long before the GPU needs a batch it should be submitted.
    fn lead(&self) -> f64 {
        (0.075 * self.room()).min(2e-3) + self.timer_lateness
    }

    /// The moment from which a submit may reach a GPU that has nothing left to do.
    fn starves_at(&self) -> f64 {
        self.queue.end.mean - self.queue.end.deviation() - self.queue.delay.floor
    }

    /// When a batch may be submitted behind those in flight. `None` means after a completion.
    pub(crate) fn submit_at(
        &mut self,
        cost: Estimate,
        alone: bool,
        producer: &Producer,
    ) -> Option<f64> {
        let (queue, span, room) = (&self.queue, self.span(), self.room());
        // A submit that blocks gains microseconds by coming early, and adds its wait to the stop time.
        let pointless = queue.submits.block() && cost.mean > room / 3.0;
        self.planned_submit = None;
        if pointless || queue.is_overdue() {
            return None;
        }
        let empty_at = self.with_margin(queue.end) - queue.delay.floor;
        if alone || self.with_margin(cost) > span {
            // It needs an empty queue. A completion shows that, unless the delay is longer than this.
            return Some(empty_at + span);
        }
        let fits_at = self.with_margin(queue.end + cost) - queue.delay.floor - room;
        let needed_at = self.starves_at() - self.lead() - producer.longest_gap();
        self.planned_submit = Some(fits_at.min(empty_at).max(needed_at));
        self.planned_submit
    }

    /// How long after the completion that emptied the queue a batch should be submitted.
    ///
    /// Where the delay is longer than the room, as on a slow tick, a batch that follows a completion
    /// at once waits out a whole delay, and never shows how short it is. So a batch of uncertain cost
    /// aims to end just before the next completion is due. The golden ratio varies the aim.
    pub(crate) fn pause_before(&self, cost: Estimate) -> f64 {
        let (delay, span) = (&self.queue.delay, self.span());
        let is_uncertain = cost.deviation() > 0.5 * cost.mean || self.with_margin(cost) > span;
        match delay.measured {
            Some((median, p99)) if self.pipelined && is_uncertain && delay.mean > self.room() => {
                let aim = (self.queue.pushed as f64 * 0.618_034).fract();
                p99.min(2.0 * median) - 0.5 * span * aim
            }
            _ => 0.0,
        }
    }

    /// The batch that [`submit_at`](Self::submit_at) was last asked about needs no wait.
    pub(crate) fn needs_no_wait(&mut self) {
        self.planned_submit = None;
    }

    /// A timed wait for the next submit has ended at `now`.
    pub(crate) fn woke(&mut self, now: f64) {
        if let Some(planned) = self.planned_submit.take() {
            self.timer_lateness =
                (0.97 * self.timer_lateness).max((now - planned).min(self.room()));
        }
    }

    /// How often a producer polls for completions while it encodes.
    pub(crate) fn poll_interval(&self) -> f64 {
        (self.bound / 64.0).clamp(50e-6, 1e-3)
    }

    /// Whether a completion was so vague that timestamps are worth what they cost.
    pub(crate) fn wants_timestamps(&self, timing: &Timing) -> bool {
        timing.observation.most - timing.observation.least > self.bound / 4.0
    }

    /// The stop time that can be kept, if the delay leaves less than half the bound.
    pub(crate) fn achievable_stop_time(&self) -> Option<f64> {
        let (_, p99) = self.queue.delay.measured?;
        (p99 > 0.5 * self.bound).then_some(p99 + 0.5 * self.bound)
    }

    /// Whether the delay alone is near the bound or above it.
    pub(crate) fn delay_hides_bound(&self) -> bool {
        self.queue
            .delay
            .measured
            .is_some_and(|(_, p99)| p99 > 0.8 * self.bound)
    }

    /// Compares a batch's stop time with the bound.
    pub(crate) fn judge(
        &self,
        timing: &Timing,
        (submit, notice): (f64, f64),
        lone: bool,
    ) -> Verdict {
        let deadline = submit + self.bound;
        if timing.earliest_notice <= deadline {
            let late = notice > deadline || notice - timing.earliest_notice > LATE * self.bound;
            if late {
                Verdict::Unconfirmed
            } else {
                Verdict::Kept
            }
        } else if self.delay_hides_bound() && timing.end - self.queue.delay.floor <= deadline {
            Verdict::Unconfirmed
        } else if lone {
            Verdict::Oversized
        } else {
            Verdict::Overrun
        }
    }
}
