//! What the caller reports back, and what is learned from it.

use std::{ops::Range, time::Duration};

use super::{
    JobId, Machine,
    flight::{Closed, Landed, Probe},
    lane::{Lane, lane_of},
};
use crate::{Completion, Fault, Progress, Verdict};

/// How many batches get timestamps after a completion was noticed late. Timestamps cost tens
/// of microseconds a batch, and add nothing while the host sees completions on time.
const TIMED_AFTER_LATE: u32 = 64;
/// Without a bound to compare with, a completion counts as noticed late past this uncertainty.
const LATE_WITHOUT_BOUND: Duration = Duration::from_millis(1);

impl Machine {
    /// The buffer of [`Step::Submit`](super::Step::Submit) or [`Step::Probe`](super::Step::Probe)
    /// was submitted during `span`. A submit may block, so read the clock on both sides.
    pub fn submitted(&mut self, job: JobId, span: Range<Duration>) {
        let Some(lane) = lane_of(&mut self.lanes, job) else {
            return;
        };
        let state = &mut lane.job;
        let mut closed = if let Some(probe) = self.probing.take() {
            state.report.probes += 1;
            let mut closed = Closed::aside(job, state.submitted);
            closed.probe = Some(probe);
            if let (Probe::Marker, Some(frame)) = (probe, &mut state.frame) {
                closed.forecast = frame.mark();
            }
            closed
        } else {
            let Some(closed) = state.closed.take() else {
                return;
            };
            self.turns.take(&mut state.turn);
            closed
        };
        closed.idle = std::mem::take(&mut self.untraced_idle);
        if closed.is_batch() {
            state.report.command_buffers += 1;
            state.submitted = closed.positions.end;
            if let Some(frame) = &mut state.frame {
                frame.spend(closed.forecast);
            }
            lane.producer.began_at = span.end;
            if let Some(pacer) = &mut self.pacer {
                pacer.submitted(span.start);
            }
        }
        state.outstanding += 1;
        let timed = closed.is_batch() && !closed.batch.runs_alone();
        if closed.probe.is_none()
            && std::mem::take(&mut state.queued)
            && let Some(bound) = self
                .bound
                .as_mut()
                .filter(|_| timed && state.frame.is_none())
            && bound.overlapped(self.flight.is_empty())
        {
            self.refit();
        }
        // The submit may have waited for an earlier buffer, whose end a look would now catch.
        self.look_at = if self.flight.is_empty() {
            self.next_look(span.end)
        } else {
            Duration::ZERO
        };
        if self.watched {
            self.flight.unsent += 1;
        } else {
            self.flight
                .timed_submit(self.flight.buffers.len(), &span, &mut self.latency);
        }
        self.flight.push(closed, span, &self.latency);
    }

    /// A watched machine hears of a submit twice: when the buffer is handed over, which is when
    /// it takes its place, and here, once the driver has really made it.
    pub(crate) fn sent(&mut self, span: Range<Duration>) {
        self.flight.sent(span, &mut self.latency);
        if self.bound.is_some() {
            self.flight.replan(&self.latency, |closed| closed.forecast);
        }
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.broken.is_some()
    }

    /// The job of the oldest outstanding buffer.
    pub(crate) fn oldest(&self) -> Option<JobId> {
        Some(self.flight.buffers.front()?.closed.job)
    }

    /// The job's buffer could not be closed or submitted, so none of it ran.
    pub fn refused(&mut self, job: JobId, fault: Fault) {
        self.probing = None;
        let Some(lane) = lane_of(&mut self.lanes, job) else {
            return;
        };
        let closed = lane.job.closed.take();
        let closed = closed.unwrap_or_else(|| Closed::aside(job, lane.job.submitted));
        lane.fail(fault, &closed, false);
    }

    /// The oldest outstanding buffer was still running at `now`. Past the wait limit it fails.
    pub fn still_running(&mut self, now: Duration) {
        self.flight.still_running(now);
        let blocked = self.latency.submits_block();
        self.latency
            .settle(self.flight.buffers.len() - self.flight.unsent > 1);
        if blocked != self.latency.submits_block() {
            self.refit();
        }
        self.look_at = self.next_look(now);
        self.learn();
        if self.deadline().is_some_and(|deadline| now >= deadline) {
            self.failed(Fault::TimedOut(self.wait_limit));
        }
    }

    /// The oldest outstanding buffer failed.
    pub fn failed(&mut self, fault: Fault) {
        self.fail_oldest(fault, true);
    }

    /// If the queue never took that buffer, it took no later one of its job either.
    pub(crate) fn fail_oldest(&mut self, fault: Fault, mut taken: bool) {
        while let Some(buffer) = self.flight.pop() {
            if let Some(tracer) = &mut self.tracer {
                tracer.trace(&buffer.traced(None, buffer.submit.end));
            }
            if let Some(lane) = lane_of(&mut self.lanes, buffer.closed.job) {
                lane.job.outstanding -= 1;
                lane.fail(fault.clone(), &buffer.closed, taken);
            }
            taken = true;
            if !fault.is_fatal() {
                if let Some(pacer) = self.pacer.as_mut().filter(|_| self.flight.is_empty()) {
                    pacer.drained(buffer.submit.end);
                }
                return;
            }
        }
        self.broken = Some(fault).filter(Fault::is_fatal);
    }

    /// The oldest outstanding buffer is complete. If it was a batch, this gives its record.
    pub fn completed(&mut self, completion: Completion) -> Option<Progress> {
        let (oldest, now) = (self.flight.buffers.front()?, completion.moment);
        if !self
            .bound
            .as_ref()
            .is_some_and(|bound| bound.hidden_by_latency)
        {
            self.latency.ticks = false;
        } else if oldest.closed.is_batch() {
            let (submit, news) = (oldest.submit.start, self.flight.last_news);
            self.latency
                .look_for_ticks(now.saturating_sub(submit), now.saturating_sub(news));
        }
        let landed = self
            .flight
            .land(&completion, self.unlearned.as_mut(), &self.latency)?;
        if let Some(tracer) = &mut self.tracer {
            tracer.trace(&landed.buffer.traced(completion.gpu, now));
        }
        let (now, buffer) = (landed.end.most, &landed.buffer);
        let stop_time = now - buffer.submit.start;
        match buffer.closed.probe {
            Some(Probe::Latency) => {
                self.latency.probed(stop_time);
                self.refit();
            }
            Some(Probe::Marker) => {}
            None => self.latency.worked(stop_time),
        }
        if buffer.closed.is_batch() && landed.end.width().is_zero() {
            self.usual_stop_time = stop_time;
        }
        if let Some(pacer) = self.pacer.as_mut().filter(|_| self.flight.is_empty()) {
            // A duty cycle must not take the time that the host was away for time on the GPU.
            let likely =
                buffer.submit.start + self.usual_stop_time.max(buffer.closed.forecast.high);
            pacer.drained(now);
            pacer.was_empty_for(now.saturating_sub(likely.max(landed.end.least)));
        }
        let progress = self.book(&landed, stop_time);
        // Others may be complete too, and nothing is decided until that is known.
        self.look_at = Duration::ZERO;
        if self.bound.is_some() {
            self.learn();
            self.unlearned = Some(landed);
            if self.flight.is_empty() {
                self.learn();
            }
        } else if landed.buffer.closed.is_batch() {
            let closed = landed.buffer.closed;
            self.lanes[closed.job.lane].coalescer.recycle(closed.batch);
        }
        progress
    }

    fn next_look(&self, now: Duration) -> Duration {
        self.bound
            .as_ref()
            .map_or(Duration::MAX, |bound| now + bound.look_every)
    }

    fn book(&mut self, landed: &Landed, stop_time: Duration) -> Option<Progress> {
        let closed = &landed.buffer.closed;
        let lane = lane_of(&mut self.lanes, closed.job)?;
        lane.job.outstanding -= 1;
        if !lane.trusts(closed) {
            return None;
        }
        lane.job.report.readbacks += u64::from(closed.is_readback());
        if let Some(frame) = &mut lane.job.frame {
            frame.landed(landed);
        }
        if !closed.is_batch() {
            return None;
        }
        let took = landed.took();
        let progress = Progress {
            job: closed.job,
            batch: closed.index,
            positions: closed.positions.clone(),
            total: lane.job.total,
            tally: closed.batch.tally(),
            pieces: closed.batch.pieces(),
            ran: took.least..=took.most,
            submit: landed.buffer.submit.clone(),
            stop_time,
            verdict: match &self.bound {
                Some(bound) => bound.judge(landed),
                None if landed.end.width() > LATE_WITHOUT_BOUND => Verdict::Unconfirmed,
                None => Verdict::Kept,
            },
        };
        let report = &mut lane.job.report;
        report.book(&progress, closed.batch.kinds().next().unwrap_or_default());
        report.digest = closed.digest;
        report.wall = landed.end.most.saturating_sub(lane.job.began_at);
        if let Some(bound) = self.bound.as_ref().filter(|_| self.latency.is_measured()) {
            report.latency = Some(self.latency.round_trip);
            report.latency_hides_bound |= bound.hidden_by_latency;
        }
        Some(progress)
    }

    /// Teaches the cost model the latest completion, and forecasts all the rest again.
    fn learn(&mut self) {
        let (Some(landed), Some(bound)) = (self.unlearned.take(), &self.bound) else {
            return;
        };
        let (took, buffer) = (landed.took(), landed.buffer);
        let closed = buffer.closed;
        if closed.is_batch() {
            self.timed_batches = if bound.is_blind(landed.end.width()) {
                TIMED_AFTER_LATE
            } else {
                self.timed_batches.saturating_sub(1)
            };
            if took.least > closed.forecast.high + 3 * self.latency.jitter() {
                self.latency.suspect();
            }
            let coalescer = &mut self.lanes[closed.job.lane].coalescer;
            coalescer.observe(&closed.batch, took.least..=took.most);
            coalescer.recycle(closed.batch);
            let stop_time = landed.end.most - buffer.submit.start;
            if stop_time < self.latency.round_trip && !self.latency.ticks {
                self.latency.cap(stop_time);
                self.refit();
            }
        }
        for Lane { job, coalescer, .. } in &mut self.lanes {
            if let Some(closed) = &mut job.closed {
                closed.forecast = coalescer.forecast(&closed.batch);
            }
        }
        let lanes = &self.lanes;
        let forecast = |closed: &Closed| match closed.probe {
            Some(_) => closed.forecast,
            None => lanes[closed.job.lane].coalescer.forecast(&closed.batch),
        };
        self.flight.replan(&self.latency, forecast);
    }
}
