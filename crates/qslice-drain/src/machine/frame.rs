//! A job that takes only what each frame allows it.
//!
//! A frame's batches are expected to fit the allowance, and with their margin they fit the bound.
//! Whatever they take beyond the allowance, later frames pay back.

use std::time::Duration;

use qslice_coalesce::Forecast;

use super::{
    JobId, Machine,
    flight::{Landed, Probe},
    lane::JobState,
};

/// Less than this part of an allowance is not worth another batch.
const CRUMB: u32 = 8;
/// On an erratic machine a margin can be ten times the cost. A frame's last batch is taken to run at
/// most this many times its forecast, or each frame would hold one quantum.
const WORST: u32 = 2;
/// A stall of the driver would otherwise stop the job for hundreds of frames.
const MOST_DEBT: u32 = 12;
/// However long the rendering takes, the job may have this part of the bound.
const LEAST_SHARE: u32 = 4;

#[derive(Debug, Default)]
pub(super) struct Frame {
    allowance: Duration,
    /// What is not spent yet of the allowance, and of the bound.
    left: Duration,
    headroom: Duration,
    /// When the host must stop.
    deadline: Duration,
    /// Its time counts from its first push, however long it prepares for that.
    asked: bool,
    /// Whether nothing is spent or owed. Any one batch may then go, or a quantum that is longer
    /// than the allowance would never run.
    fresh: bool,
    /// What batches have run beyond their forecasts, and forecasts beyond their allowances.
    debt: Duration,
    marked: bool,
    /// How long the program's own work keeps the queue after a pump.
    foreign: Duration,
}

impl Frame {
    pub(super) fn is_over(&self, now: Duration) -> bool {
        now >= self.deadline
    }

    /// The time that another batch may take: as expected, and with its margin.
    pub(super) fn room(&mut self, now: Duration) -> Option<(Duration, Duration)> {
        if !std::mem::replace(&mut self.asked, true) {
            self.deadline = now + self.allowance;
        }
        let room = self.left.min(self.deadline.saturating_sub(now));
        (room.min(self.headroom) > self.allowance / CRUMB).then_some((room, self.headroom))
    }

    pub(super) fn wants_marker(&self) -> bool {
        !self.marked
    }

    /// Gives the marker's forecast.
    pub(super) fn mark(&mut self) -> Forecast {
        self.marked = true;
        let mut forecast = Forecast::default();
        (forecast.expected, forecast.high) = (self.foreign, self.foreign);
        forecast
    }

    pub(super) fn spend(&mut self, batch: Forecast) {
        self.debt += batch.expected.saturating_sub(self.left);
        self.left = self.left.saturating_sub(batch.expected);
        self.headroom = self.headroom.saturating_sub(batch.expected);
        self.fresh = false;
    }

    pub(super) fn landed(&mut self, landed: &Landed) {
        let (closed, took) = (&landed.buffer.closed, landed.took().least);
        if closed.probe == Some(Probe::Marker) {
            // Its news is often late, since the batch behind it is running by then.
            let took = landed
                .took()
                .most
                .min(2 * self.foreign + self.allowance / CRUMB);
            self.foreign = ((7 * self.foreign + took) / 8).min((self.foreign + took) / 2);
            // A batch that waited for the marker has lost none of its time.
            self.deadline = self.deadline.max(landed.end.most + self.left);
        } else if !closed.forecast.high.is_zero() && !closed.batch.runs_alone() {
            self.debt = (self.debt + took).saturating_sub(closed.forecast.expected);
        }
    }
}

impl JobState {
    /// Whether its closed batch must wait for the next frame.
    pub(super) fn is_held(&self, now: Duration) -> bool {
        let (Some(frame), Some(closed)) = (&self.frame, &self.closed) else {
            return false;
        };
        let timed = closed.is_batch() && self.report.bound.is_some();
        let Forecast { expected, high, .. } = closed.forecast;
        let fits =
            frame.fresh || (expected <= frame.left && high.min(WORST * expected) <= frame.headroom);
        timed && (!fits || now > frame.deadline + frame.allowance / 2)
    }
}

impl Machine {
    /// Begins a frame. From the first call on, the job gets nothing outside its allowances.
    pub(crate) fn allow(&mut self, job: JobId, now: Duration, allowance: Duration) {
        let (flight, lane) = (&self.flight, &mut self.lanes[job.lane]);
        let own = || {
            flight
                .buffers
                .iter()
                .filter(|buffer| buffer.closed.job == job)
        };
        let waits_for_marker =
            lane.job.closed.is_some() && own().any(|buffer| buffer.closed.probe.is_some());
        let frame = lane.job.frame.get_or_insert_default();
        // An hour is as good as for ever, and leaves room for arithmetic.
        let mut allowance = allowance.min(Duration::from_secs(3600));
        let (mut owed, mut headroom) = (Duration::ZERO, allowance);
        if let Some(bound) = &self.bound {
            let room = bound.room().saturating_sub(frame.foreign);
            headroom = room.max(bound.room() / LEAST_SHARE);
            allowance = allowance.min(headroom);
            if own().any(|buffer| buffer.closed.is_batch()) {
                owed = if flight.is_overdue() {
                    allowance
                } else {
                    flight
                        .end
                        .expected
                        .saturating_sub(now + self.latency.round_trip)
                };
            }
        }
        let headroom = headroom.saturating_sub(owed);
        let debt = frame
            .debt
            .saturating_sub(frame.left)
            .min(allowance * MOST_DEBT);
        let owed = owed.max(debt);
        *frame = Frame {
            allowance,
            left: allowance.saturating_sub(owed),
            deadline: now + allowance,
            asked: false,
            fresh: owed < allowance / CRUMB,
            headroom,
            debt: debt.saturating_sub(allowance),
            marked: waits_for_marker,
            foreign: frame.foreign,
        };
        lane.job.has_room = false;
    }

    /// Ends a frame's pushes. Under a bound, the next steps submit what they have encoded.
    pub(crate) fn end_frame(&mut self, job: JobId) {
        let state = &mut self.lanes[job.lane].job;
        state.wants_close |= self.bound.is_some();
        state.wants_room = false;
    }
}
