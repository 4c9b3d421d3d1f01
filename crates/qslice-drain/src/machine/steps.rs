//! What the caller should do next.

use std::time::Duration;

use super::{
    JobId, Machine, UPLOADS_IN_FLIGHT,
    buffers::{Closed, Role},
    duration,
    job::{Activity, Cancel, Goal, State, slot_of},
};
use crate::Error;

/// How soon a job asks again when the queue is empty and it is another's turn.
const TURN_RETRY: Duration = Duration::from_millis(1);

/// What the caller of [`Machine::step`] should do next, before it asks again.
///
/// A caller must obey every step, so this list is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Step {
    /// Nothing: what was asked for is done. Go on with the job.
    Continue,
    /// Finish the encoder, and keep the command buffer. On an error, call [`Machine::refused`].
    Close,
    /// Submit that command buffer. Then call [`Machine::submitted`] or [`Machine::refused`].
    Submit,
    /// Submit an empty command buffer. Then call [`Machine::submitted`] or [`Machine::refused`].
    Probe,
    /// Wait for the oldest outstanding command buffer. Then call [`Machine::completed`],
    /// [`Machine::still_running`] or [`Machine::failed`].
    Wait {
        /// When to give up. A moment that has come asks for a poll without a wait.
        until: Duration,
    },
    /// Leave the queue empty. A cancel may cut this short.
    Idle {
        /// When to ask again.
        until: Duration,
    },
}

impl Machine {
    /// What to do next for this job.
    ///
    /// # Errors
    /// Once the job has stopped, and the queue holds none of its work.
    #[inline]
    pub fn step(&mut self, job: JobId, now: Duration) -> Result<Step, Error> {
        let Some(slot) = slot_of(&mut self.slots, job) else {
            return Err(Error::Argument("that job has ended".into()));
        };
        let activity = std::mem::take(&mut slot.job.activity);
        if activity == Activity::Producing {
            slot.producer.returned(now.as_secs_f64());
        }
        if self.controller.queue.awaits_failure_time() {
            let since = match activity {
                Activity::Blocked(since) => since,
                _ => now,
            };
            self.failure_seen(since..now);
        }
        let slot = &mut self.slots[job.slot];
        if slot.job.deadline.take_if(|moment| *moment <= now).is_some() {
            slot.job.expired = slot.job.cancel == Cancel::None && slot.job.stop().is_none();
            slot.cancel();
        }
        if slot.job.cancel != Cancel::None {
            slot.cancel();
            let since = match (slot.job.cancel, activity) {
                (Cancel::Since(since), _) | (_, Activity::Blocked(since)) => since,
                _ => now,
            };
            slot.job.cancel = Cancel::Since(since);
            slot.job.report.cancel_time = Some(now.saturating_sub(since));
        }
        if slot.job.stop().is_some() || self.broken.is_some() {
            return self.wind_down(job, now);
        }
        let step = self.next_step(job, now);
        let slot = &mut self.slots[job.slot];
        if step == Step::Continue {
            (slot.job.activity, slot.producer.resumed_at) =
                (Activity::Producing, now.as_secs_f64());
        } else if !self.watched && !matches!(step, Step::Idle { .. }) {
            slot.job.activity = Activity::Blocked(now);
        }
        Ok(step)
    }

    #[cold]
    fn wind_down(&mut self, job: JobId, now: Duration) -> Result<Step, Error> {
        if self.open_jobs() == 1 {
            self.pace(job, |pacer| pacer.end_idle(now));
        }
        let slot = &mut self.slots[job.slot];
        if let Some(fault) = self.broken.clone().filter(|_| slot.job.stop().is_none()) {
            let nothing = Closed::without_quanta(job, Role::Probe, slot.job.submitted);
            slot.fail(fault, &nothing, false);
        }
        match slot.error() {
            Some(error) if slot.job.outstanding == 0 => {
                // The cancel is over, so later calls must not add to its time.
                slot.job.cancel = Cancel::None;
                Err(error)
            }
            _ => Ok(self.wait(None)),
        }
    }

    #[inline]
    fn next_step(&mut self, job: JobId, now: Duration) -> Step {
        if now >= self.poll_at && !self.in_flight.is_empty() && !self.watched {
            return Step::Wait { until: now };
        }
        if self.slots[job.slot].job.closed().is_some() {
            return self.towards_submit(job, now);
        }
        if self.should_close(job, now.as_secs_f64()) {
            self.slots[job.slot].close(now);
            return Step::Close;
        }
        let own = &mut self.slots[job.slot].job;
        if own
            .frame
            .as_ref()
            .is_some_and(|frame| frame.is_over(now.as_secs_f64()))
        {
            own.suspend();
        }
        if let Some(role) = own.encoded_read.take() {
            own.state = State::Closed(Closed::without_quanta(job, role, own.accepted));
            self.line_up(job.slot);
            return Step::Close;
        }
        match own.goal {
            Goal::Room | Goal::RoomToRead => self.towards_room(job, now),
            Goal::Done(end) if own.outstanding > 0 && own.report.position < end => self.wait(None),
            goal => {
                own.goal = Goal::None;
                if goal != Goal::None && own.outstanding == 0 {
                    self.begin_burst(job);
                }
                Step::Continue
            }
        }
    }

    #[inline]
    fn should_close(&self, job: JobId, now: f64) -> bool {
        let slot = &self.slots[job.slot];
        let open = (
            slot.coalescer.open().pieces(),
            slot.coalescer.expected_of_open(),
        );
        let closes_early = || match &slot.job.frame {
            Some(frame) => frame.is_over(now + open.1),
            None => self.controller.closes_early(now, open, &slot.producer),
        };
        matches!(slot.job.state, State::Full)
            || slot.coalescer.is_full()
            || (open.0 > 0 && self.is_bounded() && closes_early())
    }

    /// The steps before a batch is encoded: wait for room, then idle.
    fn towards_room(&mut self, job: JobId, now: Duration) -> Step {
        // A pipelined batch is encoded ahead, and takes its place only when it is submitted.
        let encodes_ahead = self.is_bounded() && self.depth > 1;
        let own = &self.slots[job.slot].job;
        // The next batch is sized by what a first run teaches, and by when the driver really makes
        // the last submit. A frame has no time to wait for that, and a browser has no driver thread.
        let unsent = self.in_flight.unsent > 0
            && encodes_ahead
            && own.frame.is_none()
            && !cfg!(target_family = "wasm");
        let awaits_newest = self.in_flight.buffers.back().is_some_and(|newest| {
            newest.closed.job.slot == job.slot
                && (unsent || (newest.closed.batch.runs_alone() && !self.controller.is_starved()))
        });
        if awaits_newest || (!encodes_ahead && own.outstanding >= self.depth) {
            return self.wait(None);
        }
        // Among others a job must have a closed batch to get a turn, so it idles with that.
        let reads = own.goal == Goal::RoomToRead;
        if self.pacer.is_some()
            && !reads
            && self.open_jobs() == 1
            && let Some(step) = self.rest(job, now)
        {
            return step;
        }
        if let Some(until) = self.rests_until(job, now) {
            return Step::Idle { until };
        }
        let slot = &mut self.slots[job.slot];
        if slot.coalescer.rule() != self.rule {
            slot.coalescer.set_rule(self.rule);
        }
        let mut limits = self.controller.batch_limits();
        if slot.job.background.is_some() {
            self.frames.limit(&mut limits, now.as_secs_f64());
        }
        if let Some(frame) = &mut slot.job.frame {
            let Some((typical, worst)) = frame.batch_limits(now.as_secs_f64()) else {
                return Step::Idle {
                    until: Duration::MAX,
                };
            };
            (limits.typical, limits.worst, limits.tail) = (typical, worst, 0.0);
            (limits.longest, limits.may_sample) = (worst, false);
        }
        slot.coalescer.set_limits(limits);
        (slot.job.goal, slot.job.state) = (Goal::None, State::Encoding);
        Step::Continue
    }

    fn towards_submit(&mut self, job: JobId, now: Duration) -> Step {
        let slot = &mut self.slots[job.slot];
        if let State::Closing(_, since) = slot.job.state
            && let Some(closed) = slot.job.take_closed()
        {
            let took = now.saturating_sub(since).as_secs_f64();
            slot.producer
                .closed(took, closed.batch.pieces(), closed.load.estimate().mean);
            slot.job.state = State::Closed(closed);
        }
        let is_batch = slot.job.closed().is_some_and(Closed::is_batch);
        let is_sized = slot.job.closed().is_some_and(Closed::is_sized);
        if slot.job.is_paused() && slot.job.outstanding > 0 {
            return self.wait(None);
        }
        if slot.job.is_held(now) {
            return Step::Idle {
                until: Duration::MAX,
            };
        }
        if self.watched || self.slots.len() > 1 {
            self.line_up(job.slot);
        }
        if self.slots.len() > 1 {
            let until = if self.next_turn(now) == Some(job) {
                self.yields_until(job, now)
            } else {
                Some(now + TURN_RETRY)
            };
            match until {
                Some(until) if self.in_flight.is_empty() => return Step::Idle { until },
                Some(_) => return self.wait(None),
                None => {}
            }
        }
        if is_batch && let Some(step) = self.rest(job, now) {
            return step;
        }
        match self.yields_to_frame(job, now) {
            Some(until) if self.in_flight.is_empty() => return Step::Idle { until },
            Some(until) => return self.wait(Some(until)),
            None => {}
        }
        if is_sized && let Some(role) = self.probe_for(job) {
            return self.towards_probe(role);
        }
        match self.submit_at(job) {
            Some(moment) if moment <= now => Step::Submit,
            moment => self.wait(moment),
        }
    }

    /// The empty buffer that should go ahead of the job's next batch.
    fn probe_for(&self, job: JobId) -> Option<Role> {
        let follows_frame = self.follows_frame(job);
        let (job, delay) = (&self.slots[job.slot].job, &self.controller.queue.delay);
        let newest = self
            .in_flight
            .buffers
            .back()
            .map(|buffer| buffer.closed.role);
        let has_room = self.in_flight.buffers.len() < self.depth;
        let wanted = match &job.frame {
            _ if !self.is_bounded() && !job.measured => false,
            Some(frame) if frame.wants_marker() && has_room => {
                return Some(Role::Marker);
            }
            // A frame has no time to spare for routine ones, but a long delay may have been a start-up's.
            Some(_) => {
                let is_free = self.in_flight.is_empty();
                delay.measured.is_none()
                    || (is_free && delay.hides_bound() && delay.wants_probe(true))
            }
            None if job.background.is_some() && self.frames.wants_marker() && has_room => {
                return Some(Role::Marker);
            }
            // It would measure the frame, and might never find the queue empty.
            None if follows_frame => false,
            // Once the delay is settled, a batch need not wait for the probe ahead of it.
            None if delay.is_settled() && newest == Some(Role::Probe) => false,
            None => {
                let alone = job.closed().is_some_and(|closed| closed.batch.runs_alone());
                delay.wants_probe(self.in_flight.is_empty() && !alone)
            }
        };
        wanted.then_some(Role::Probe)
    }

    /// A probe needs an empty queue.
    fn towards_probe(&mut self, role: Role) -> Step {
        if role == Role::Probe && !self.in_flight.is_empty() {
            return self.wait(None);
        }
        self.probing = Some(role);
        Step::Probe
    }

    /// When the job's closed buffer may be submitted. `None` means after a completion.
    fn submit_at(&self, job: JobId) -> Option<Duration> {
        let slot = &self.slots[job.slot];
        let closed = slot.job.closed()?;
        let Some(newest) = self.in_flight.buffers.back() else {
            return Some(Duration::ZERO);
        };
        let uploads = u128::from(closed.batch.tally().upload_bytes);
        let upload_room = UPLOADS_IN_FLIGHT * u128::from(self.rule.upload_bytes()?);
        if self.in_flight.buffers.len() >= self.depth
            || (uploads > 0 && self.in_flight.upload_bytes + uploads > upload_room)
        {
            return None;
        }
        let alone = closed.batch.runs_alone() || newest.closed.batch.runs_alone();
        // A frame's allowance has room for the batch, and its pump is about to return.
        let in_allowance = slot.job.frame.is_some() && !alone && self.open_jobs() == 1;
        if !self.is_bounded() || !closed.is_sized() || in_allowance || self.follows_frame(job) {
            return Some(Duration::ZERO);
        }
        self.controller
            .submit_at(closed.load.estimate(), alone, &slot.producer)
            .map(duration)
    }

    /// Whether the job's closed buffer waits for an idle that the pace asks for.
    pub(crate) fn owes_idle(&self, job: JobId, now: Duration) -> bool {
        let closed = self.slots[job.slot].job.closed();
        closed.is_some_and(Closed::is_batch)
            && self.pacer.as_ref().is_some_and(|pacer| pacer.is_due(now))
    }

    /// The next step of an idle that is due: drain the queue, then leave it empty.
    fn rest(&mut self, job: JobId, now: Duration) -> Option<Step> {
        if !self.pacer.as_ref()?.is_due(now) {
            return None;
        }
        if self.slots[job.slot].job.cancel != Cancel::None {
            // It is running on to a stop point, and somebody is waiting for that.
            self.pace(job, |pacer| pacer.end_idle(now));
            return None;
        }
        if !self.in_flight.is_empty() {
            return Some(self.wait(None));
        }
        let until = self.pace(job, |pacer| pacer.idle_until(now))??;
        Some(Step::Idle { until })
    }

    /// Calls the pacer, and counts the idle that this adds in the job's report.
    fn pace<T>(
        &mut self,
        job: JobId,
        call: impl FnOnce(&mut qslice_pace::Pacer) -> T,
    ) -> Option<T> {
        let pacer = self.pacer.as_mut()?;
        let before = pacer.idle();
        let result = call(pacer);
        let (after, idle) = (pacer.idle(), &mut self.slots[job.slot].job.report.idle);
        self.untraced_idle = self
            .untraced_idle
            .saturating_add(after.requested - before.requested);
        idle.count += after.count - before.count;
        idle.requested = idle
            .requested
            .saturating_add(after.requested - before.requested);
        idle.observed += after.observed - before.observed;
        Some(result)
    }

    /// Waits for a completion, until `moment` at the latest, and never past the wait limit.
    fn wait(&self, moment: Option<Duration>) -> Step {
        let deadline = self.deadline().unwrap_or_default();
        Step::Wait {
            until: moment.map_or(deadline, |moment| moment.min(deadline)),
        }
    }

    pub(crate) fn deadline(&self) -> Option<Duration> {
        Some(
            self.in_flight
                .oldest_since()?
                .saturating_add(self.wait_limit),
        )
    }
}
