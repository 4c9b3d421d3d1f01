//! What the caller should do next.

use std::time::Duration;

use super::{
    JobId, Machine, UPLOADS_IN_FLIGHT,
    flight::{Closed, Probe},
    lane::lane_of,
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
        /// When to give up. A moment that has come asks for a look without a wait.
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
        let Some(lane) = lane_of(&mut self.lanes, job) else {
            return Err(Error::Argument("that job has ended".into()));
        };
        if std::mem::take(&mut lane.job.producing) {
            lane.producer.returned(now);
        }
        if lane.job.cancelled {
            lane.cancel();
            let since = lane.job.blocked_since.unwrap_or(now);
            let since = *lane.job.cancelled_since.get_or_insert(since);
            lane.job.report.cancel_time = Some(now.saturating_sub(since));
        }
        if lane.job.stop.is_some() || self.broken.is_some() {
            return self.wind_down(job, now);
        }
        let step = self.next_step(job, now);
        let lane = &mut self.lanes[job.lane];
        let blocks = !self.watched && !matches!(step, Step::Continue | Step::Idle { .. });
        lane.job.blocked_since = blocks.then_some(now);
        if step == Step::Continue {
            (lane.job.producing, lane.producer.resumed_at) = (true, now);
        }
        Ok(step)
    }

    #[cold]
    fn wind_down(&mut self, job: JobId, now: Duration) -> Result<Step, Error> {
        if self.open_jobs() == 1 {
            self.pace(job, |pacer| pacer.end_idle(now));
        }
        let lane = &mut self.lanes[job.lane];
        if let Some(fault) = self.broken.clone().filter(|_| lane.job.stop.is_none()) {
            let nothing = Closed::aside(job, lane.job.submitted);
            lane.fail(fault, &nothing, false);
        }
        match lane.error() {
            Some(error) if lane.job.outstanding == 0 => {
                // The cancel is over, so later calls must not add to its time.
                lane.job.cancelled = false;
                Err(error)
            }
            _ => Ok(self.wait(None)),
        }
    }

    #[inline]
    fn next_step(&mut self, job: JobId, now: Duration) -> Step {
        if now >= self.look_at && !self.flight.is_empty() && !self.watched {
            return Step::Wait { until: now };
        }
        if self.lanes[job.lane].job.closed.is_some() {
            return self.towards_submit(job, now);
        }
        if self.should_close(job, now) {
            self.lanes[job.lane].close(now);
            return Step::Close;
        }
        let state = &mut self.lanes[job.lane].job;
        state.wants_close = false;
        if state.frame.as_ref().is_some_and(|frame| frame.is_over(now)) {
            state.has_room = false;
        }
        if std::mem::take(&mut state.wants_readback) {
            state.closed = Some(Closed::aside(job, state.accepted));
            state.has_room = false;
            return Step::Close;
        }
        if state.outstanding > 0
            && state
                .wants_done
                .is_some_and(|end| state.report.position < end)
        {
            return self.wait(None);
        }
        state.wants_done = None;
        if state.wants_room {
            return self.towards_room(job, now);
        }
        Step::Continue
    }

    #[inline]
    fn should_close(&self, job: JobId, now: Duration) -> bool {
        let lane = &self.lanes[job.lane];
        let (coalescer, open) = (&lane.coalescer, lane.coalescer.open());
        !open.is_empty()
            && (lane.job.wants_close
                || coalescer.is_full()
                || self.bound.as_ref().is_some_and(|bound| {
                    let open = (open.pieces(), coalescer.expected_of_open());
                    match &lane.job.frame {
                        Some(frame) => frame.is_over(now + open.1),
                        None => bound.closes_early(
                            now,
                            open,
                            &self.flight,
                            &self.latency,
                            &lane.producer,
                        ),
                    }
                }))
    }

    /// The steps before a batch is encoded: wait for room, then idle.
    fn towards_room(&mut self, job: JobId, now: Duration) -> Step {
        // A pipelined batch is encoded ahead, and takes its place only when it is submitted.
        let encodes_ahead = self.bound.is_some() && self.depth > 1;
        // What a first run teaches decides the size of the next batch.
        let learning = self.flight.buffers.back().is_some_and(|newest| {
            newest.closed.batch.runs_alone() && newest.closed.job.lane == job.lane
        });
        if learning || (!encodes_ahead && self.lanes[job.lane].job.outstanding >= self.depth) {
            return self.wait(None);
        }
        // Among others a job must have a closed batch to get a turn, so it idles with that.
        if self.pacer.is_some()
            && self.open_jobs() == 1
            && let Some(step) = self.rest(job, now)
        {
            return step;
        }
        let lane = &mut self.lanes[job.lane];
        if let Some(frame) = &mut lane.job.frame {
            let Some((typical, worst)) = frame.room(now) else {
                return Step::Idle {
                    until: Duration::MAX,
                };
            };
            lane.coalescer.set_time_limits(typical, worst);
        }
        (lane.job.wants_room, lane.job.has_room) = (false, true);
        if let Some(bound) = &self.bound {
            bound.open_batch(&mut lane.producer, &self.latency);
        }
        Step::Continue
    }

    fn towards_submit(&mut self, job: JobId, now: Duration) -> Step {
        let lane = &mut self.lanes[job.lane];
        let Some(closed) = &lane.job.closed else {
            return Step::Continue;
        };
        let is_batch = closed.is_batch();
        let measured = is_batch && (self.bound.is_some() || lane.job.measured);
        if let Some(since) = lane.job.closing_since.take()
            && self.bound.is_some()
        {
            let (pieces, expected) = (closed.batch.pieces(), closed.forecast.expected);
            lane.producer
                .closed(now.saturating_sub(since), pieces, expected);
        }
        if lane.job.is_held(now) {
            return Step::Idle {
                until: Duration::MAX,
            };
        }

        if self.lanes.len() > 1 && self.next_turn(now) != Some(job) {
            return if self.flight.is_empty() {
                Step::Idle {
                    until: now + TURN_RETRY,
                }
            } else {
                self.wait(None)
            };
        }
        if is_batch && let Some(step) = self.rest(job, now) {
            return step;
        }
        self.probing = self.probe_for(job).filter(|_| measured);
        if self.probing.is_some() {
            return Step::Probe;
        }
        if self.flight.is_empty() {
            let idle = self.aim(job).filter(|&until| now < until);
            return idle.map_or(Step::Submit, |until| Step::Idle { until });
        }
        match self.submit_at(job) {
            Some(moment) if moment <= now => Step::Submit,
            moment => {
                self.lanes[job.lane].job.queued = true;
                self.wait(moment)
            }
        }
    }

    /// The empty buffer that should go ahead of a timed batch.
    fn probe_for(&self, job: JobId) -> Option<Probe> {
        let wanted = match &self.lanes[job.lane].job.frame {
            Some(frame) if frame.wants_marker() && self.flight.buffers.len() < self.depth => {
                return Some(Probe::Marker);
            }
            // A frame has no time to spare for routine ones.
            Some(_) => !self.latency.is_settled(),
            None => self.latency.wants_probe(),
        };
        (wanted && self.flight.is_empty()).then_some(Probe::Latency)
    }

    /// When the closed buffer should meet the empty queue, if not at once.
    fn aim(&self, job: JobId) -> Option<Duration> {
        let job = &self.lanes[job.lane].job;
        let closed = job.closed.as_ref().filter(|_| job.frame.is_none())?;
        self.bound
            .as_ref()?
            .aim(closed, self.flight.last_news, &self.latency)
    }

    /// When the closed buffer may go in behind those in flight. `None`: after a completion.
    fn submit_at(&self, job: JobId) -> Option<Duration> {
        let lane = &self.lanes[job.lane];
        let (closed, newest) = (
            lane.job.closed.as_ref()?,
            &self.flight.buffers.back()?.closed,
        );
        let uploads = u128::from(closed.batch.tally().upload_bytes);
        let upload_room = UPLOADS_IN_FLIGHT * u128::from(self.rule.upload_bytes()?);
        if self.flight.buffers.len() >= self.depth
            || newest.probe == Some(Probe::Latency)
            || (newest.probe.is_some() && !self.latency.is_settled())
            || (uploads > 0 && self.flight.upload_bytes + uploads > upload_room)
        {
            return None;
        }
        let Some(bound) = self.bound.as_ref().filter(|_| closed.is_batch()) else {
            return Some(Duration::ZERO);
        };
        if closed.batch.runs_alone() || newest.batch.runs_alone() {
            return None;
        }
        if lane.job.frame.is_some() && self.open_jobs() == 1 {
            // Its allowance has room for the batch, and its pump is about to return.
            return Some(Duration::ZERO);
        }
        let allowed = bound.allowed_at(closed.forecast, &self.flight, &self.latency)?;
        Some(allowed.max(bound.needed_at(&self.flight, &self.latency, &lane.producer)))
    }

    /// The next step of an idle that is due: drain the queue, then leave it empty.
    fn rest(&mut self, job: JobId, now: Duration) -> Option<Step> {
        if !self.pacer.as_ref()?.is_due(now) {
            return None;
        }
        if self.lanes[job.lane].job.cancelled {
            // It is running on to a stop point, and somebody is waiting for that.
            self.pace(job, |pacer| pacer.end_idle(now));
            return None;
        }
        if !self.flight.is_empty() {
            return Some(self.wait(None));
        }
        let until = self.pace(job, |pacer| pacer.idle_until(now))??;
        Some(Step::Idle { until })
    }

    /// Calls the pacer, and books the idle that this adds to the job.
    fn pace<T>(
        &mut self,
        job: JobId,
        call: impl FnOnce(&mut qslice_pace::Pacer) -> T,
    ) -> Option<T> {
        let pacer = self.pacer.as_mut()?;
        let before = pacer.idle();
        let result = call(pacer);
        let (after, idle) = (pacer.idle(), &mut self.lanes[job.lane].job.report.idle);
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
        Some(self.flight.oldest_since()?.saturating_add(self.wait_limit))
    }
}
