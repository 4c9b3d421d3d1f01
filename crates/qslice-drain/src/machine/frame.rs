//! A job that takes only what each frame allows it.
//!
//! The allowance is a token bucket that each frame refills. A frame's batches are expected to fit
//! it, and with their margin they fit the controller's room. Whatever they take beyond the
//! allowance, later frames pay back. Times are seconds.

use std::time::Duration;

use qslice_coalesce::policy::{Estimate, Load, Timing};

use super::{
    JobId, Machine,
    buffers::{Closed, Role},
};

/// Less than this share of an allowance is not worth another batch.
const NEGLIGIBLE: f64 = 1.0 / 8.0;
/// A frame's last batch is taken to run at most this many times its estimate. With its whole
/// margin, each frame on an erratic machine would hold one quantum.
const WORST: f64 = 2.0;
/// The most allowances that may be owed. A stall of the driver would otherwise stop the job for
/// hundreds of frames.
const MOST_DEBT: f64 = 12.0;
/// However long the rendering takes, the job may have this share of the room.
const LEAST_SHARE: f64 = 0.25;
/// What the first missed frame adds to a frame's grace: a step of a browser's clock.
const GRACE_STEP: f64 = 1e-4;

#[derive(Debug, Default)]
pub(super) struct Frame {
    allowance: f64,
    /// What is not spent yet of the allowance, and of the room.
    left: f64,
    headroom: f64,
    /// When the host must stop.
    deadline: f64,
    /// How much later than usual a batch may still go. It doubles with each whole frame that a batch
    /// misses, since an allowance may be shorter than the time that it takes to submit at all.
    grace: f64,
    /// Its time counts from its first push, however long it prepares for that.
    asked: bool,
    /// Whether nothing is spent or owed. Any one batch may then go, or a quantum that is longer
    /// than the allowance would never run.
    fresh: bool,
    /// What batches have run beyond their estimates, and estimates beyond their allowances.
    debt: f64,
    marked: bool,
    /// How long the program's own work keeps the queue after a pump.
    foreign: f64,
}

impl Frame {
    pub(super) fn is_over(&self, now: f64) -> bool {
        now >= self.deadline
    }

    /// The time that another batch may take: as expected, and with its margin.
    pub(super) fn batch_limits(&mut self, now: f64) -> Option<(f64, f64)> {
        if !std::mem::replace(&mut self.asked, true) {
            self.deadline = now + self.allowance;
        }
        let room = self.left.min(self.deadline - now);
        (room.min(self.headroom) > NEGLIGIBLE * self.allowance).then_some((room, self.headroom))
    }

    /// Whether a batch with this cost may still go in this frame.
    pub(super) fn admits(&self, cost: Estimate, now: f64) -> bool {
        let fits = cost.mean <= self.left && cost.high().min(WORST * cost.mean) <= self.headroom;
        (self.fresh || fits) && now <= self.deadline + self.allowance / 2.0 + self.grace
    }

    pub(super) fn wants_marker(&self) -> bool {
        !self.marked
    }

    /// Gives the marker's load.
    pub(super) fn mark(&mut self) -> Load {
        self.marked = true;
        Load::Unknown(self.foreign)
    }

    pub(super) fn spend(&mut self, expected: f64) {
        self.debt += (expected - self.left).max(0.0);
        self.left = (self.left - expected).max(0.0);
        self.headroom -= expected;
        self.fresh = false;
    }

    pub(super) fn completed(&mut self, closed: &Closed, timing: &Timing) {
        if closed.role == Role::Marker {
            // Its completion is often late, since the batch behind it is running by then.
            let took = timing
                .ran
                .mean
                .min(2.0 * self.foreign + NEGLIGIBLE * self.allowance);
            self.foreign = ((7.0 * self.foreign + took) / 8.0).min((self.foreign + took) / 2.0);
            // A batch that waited for the marker has lost none of its time.
            self.deadline = self.deadline.max(timing.end + self.left);
        } else if let (Load::Predicted(cost), false) = (closed.load, closed.batch.runs_alone()) {
            self.debt = (self.debt + timing.ran.mean - cost.mean).max(0.0);
        }
    }
}

impl Machine {
    /// Begins a frame. From the first call on, the job gets nothing outside its allowances.
    pub(crate) fn allow(&mut self, job: JobId, now: Duration, allowance: Duration) {
        let (is_bounded, now) = (self.is_bounded(), now.as_secs_f64());
        let (queue, own) = (&self.controller.queue, &mut self.slots[job.slot].job);
        let in_flight = || {
            let closed = self.in_flight.buffers.iter().map(|buffer| &buffer.closed);
            closed.filter(|closed| closed.job == job)
        };
        let is_unmeasured = queue.delay.measured.is_none();
        let waits_for_marker =
            own.closed().is_some() && (is_unmeasured || in_flight().any(Closed::is_empty));
        let is_waiting = own.closed().is_some() && !own.is_paused();
        let frame = own.frame.get_or_insert_default();
        let grace = if frame.fresh && is_waiting {
            (2.0 * frame.grace + GRACE_STEP).min(1.0)
        } else {
            0.75 * frame.grace
        };
        // An hour is as good as for ever, and leaves room for arithmetic.
        let mut allowance = allowance.as_secs_f64().min(3600.0);
        let (mut owed, mut headroom) = (0.0, allowance);
        if is_bounded {
            let room = self.controller.span();
            headroom = (room - frame.foreign).max(LEAST_SHARE * room);
            allowance = allowance.min(headroom);
            if in_flight().any(Closed::is_batch) {
                let unfinished = (queue.end.mean - queue.delay.least() - now).max(0.0);
                owed = if queue.is_overdue() {
                    allowance
                } else {
                    unfinished
                };
            }
        }
        let headroom = headroom - owed;
        let debt = (frame.debt - frame.left)
            .min(MOST_DEBT * allowance)
            .max(0.0);
        let owed = owed.max(debt);
        *frame = Frame {
            allowance,
            left: (allowance - owed).max(0.0),
            deadline: now + allowance,
            grace,
            asked: false,
            fresh: owed < NEGLIGIBLE * allowance,
            headroom,
            debt: (debt - allowance).max(0.0),
            marked: waits_for_marker,
            foreign: frame.foreign,
        };
        own.suspend();
    }
}
