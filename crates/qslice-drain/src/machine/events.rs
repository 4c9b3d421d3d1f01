//! What the caller reports back, and what is learned from it.

use std::{ops::Range, time::Duration};

use qslice_coalesce::policy::{Load, Notice, Timing};

use super::{
    JobId, Machine,
    buffers::{Closed, Role, Submitted},
    duration,
    job::{State, slot_of},
};
use crate::{Completion, Fault, Progress, Verdict, log::event};

/// How many batches get timestamps after a completion was noticed late. Timestamps cost tens
/// of microseconds a batch, and add nothing while the host sees completions on time.
const TIMED_AFTER_LATE: u32 = 64;
/// Without a bound to compare with, a completion counts as noticed late past this uncertainty.
const LATE_WITHOUT_BOUND: Duration = Duration::from_millis(1);

impl Machine {
    /// The buffer of [`Step::Submit`](super::Step::Submit) or [`Step::Probe`](super::Step::Probe)
    /// was submitted during `span`. A submit may block, so read the clock on both sides.
    pub fn submitted(&mut self, job: JobId, span: Range<Duration>) {
        let Some(slot) = slot_of(&mut self.slots, job) else {
            return;
        };
        let own = &mut slot.job;
        let closed = if let Some(role) = self.probing.take() {
            own.report.probes += 1;
            let mut closed = Closed::without_quanta(job, role, own.submitted);
            if role == Role::Marker {
                closed.load = match &mut own.frame {
                    Some(frame) => frame.mark(),
                    None => self.frames.mark(),
                };
            }
            closed
        } else {
            let Some(closed) = own.take_closed() else {
                return;
            };
            if self.watched || self.slots.len() > 1 {
                self.take_turn(&closed, span.start);
            }
            closed
        };
        let slot = &mut self.slots[job.slot];
        let own = &mut slot.job;
        event!(TRACE, job = job.serial, role = ?closed.role, pieces = closed.batch.pieces(), "a submit");
        if self.in_flight.is_empty() {
            slot.coalescer
                .idled(span.start.saturating_sub(self.in_flight.last_completion));
        }
        if closed.is_sized() {
            slot.producer.began_at = span.end.as_secs_f64();
        }
        if closed.is_batch() {
            own.report.command_buffers += 1;
            own.submitted = closed.positions.end;
            if let Some(frame) = &mut own.frame {
                frame.spend(closed.load.estimate().mean);
            }
            if own.background.is_some() {
                self.frames.batch_submitted();
            }
            if let Some(pacer) = &mut self.pacer {
                pacer.submitted(span.start);
            }
        }
        own.outstanding += 1;
        // The submit may have waited for an earlier buffer, or as on OpenGL for its own, whose end a poll would now catch.
        self.poll_at = if self.in_flight.is_empty() && span.end < self.next_poll(span.start) {
            self.next_poll(span.end)
        } else {
            Duration::ZERO
        };
        self.controller
            .queue
            .push(closed.load, span.start.as_secs_f64());
        self.in_flight
            .push(closed, span.start, std::mem::take(&mut self.untraced_idle));
        if self.watched {
            self.predict();
        } else {
            self.sent(span);
        }
    }

    /// The oldest buffer that only had its place has now reached the queue. A watched machine
    /// hears of this apart from [`submitted`](Self::submitted), once the driver has done it.
    pub(crate) fn sent(&mut self, span: Range<Duration>) {
        let index = self.in_flight.sent();
        self.in_flight.unsent -= 1;
        let buffer = &mut self.in_flight.buffers[index];
        // A marker's submit may wait for the program's own work, of which nothing is known.
        let is_typical = buffer.closed.role != Role::Marker;
        let seconds = span.start.as_secs_f64()..span.end.as_secs_f64();
        self.controller
            .queue
            .timed_submit(index, seconds, is_typical);
        buffer.submit = span;
        self.predict();
    }

    /// Has the controller work out when the buffers in flight will end.
    pub(super) fn predict(&mut self) {
        if self.is_bounded() {
            let loads = self
                .in_flight
                .buffers
                .iter()
                .map(|buffer| buffer.closed.load);
            self.controller.queue.predict(loads);
        }
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.broken.is_some()
    }

    /// The job of the oldest outstanding buffer.
    pub(crate) fn oldest(&self) -> Option<JobId> {
        Some(self.in_flight.buffers.front()?.closed.job)
    }

    /// The job's buffer could not be closed or submitted, so none of it ran.
    pub fn refused(&mut self, job: JobId, fault: Fault) {
        self.probing = None;
        let Some(slot) = slot_of(&mut self.slots, job) else {
            return;
        };
        let closed = slot.job.take_closed();
        let closed =
            closed.unwrap_or_else(|| Closed::without_quanta(job, Role::Probe, slot.job.submitted));
        slot.fail(fault, &closed, false);
    }

    /// The oldest outstanding buffer was still running at `now`. Past the wait limit it fails.
    pub fn still_running(&mut self, now: Duration) {
        self.was_running(now);
        self.poll_at = self.next_poll(now);
        if self.deadline().is_some_and(|deadline| now >= deadline) {
            self.failed(Fault::TimedOut(self.wait_limit));
        }
    }

    /// The oldest outstanding buffer's completion had not come at `moment`.
    pub(crate) fn was_running(&mut self, moment: Duration) {
        self.controller
            .queue
            .still_running(moment.as_secs_f64(), self.in_flight.sent());
    }

    /// Other tasks had the host's thread during `span`, so it could see no completion and make no submit.
    pub(crate) fn was_absent(&mut self, span: Range<Duration>) {
        self.controller
            .queue
            .delay
            .was_absent(span.start.as_secs_f64()..span.end.as_secs_f64());
    }

    /// The oldest outstanding buffer failed.
    pub fn failed(&mut self, fault: Fault) {
        self.fail_oldest(fault, true);
    }

    /// If the queue never took that buffer, it took no later one of its job either.
    pub(crate) fn fail_oldest(&mut self, fault: Fault, mut taken: bool) {
        while let Some(buffer) = self.in_flight.pop() {
            self.controller.queue.discard(taken);
            self.sample.clear();
            if let Some(tracer) = &mut self.tracer {
                tracer.trace(&buffer.traced(None, buffer.submit.end));
            }
            if let Some(slot) = slot_of(&mut self.slots, buffer.closed.job) {
                slot.job.outstanding -= 1;
                slot.fail(fault.clone(), &buffer.closed, taken);
            }
            taken = true;
            if !fault.is_fatal() {
                if let Some(pacer) = self.pacer.as_mut().filter(|_| self.in_flight.is_empty()) {
                    pacer.drained(buffer.submit.end);
                }
                return;
            }
        }
        self.broken = Some(fault).filter(Fault::is_fatal);
    }

    /// The last failure was found by a wait that took `span`. The next buffer's time counts from there.
    #[cold]
    pub(crate) fn failure_seen(&mut self, span: Range<Duration>) {
        if self.controller.queue.awaits_failure_time() {
            let seconds = span.start.as_secs_f64()..span.end.as_secs_f64();
            self.controller.queue.failure_seen(seconds);
            self.in_flight.last_completion = span.end;
            self.predict();
        }
    }

    /// The oldest outstanding buffer is complete. If it was a batch, this gives its record.
    pub fn completed(&mut self, completion: Completion) -> Option<Progress> {
        self.failure_seen(completion.moment..completion.moment);
        let timing = self.controller.queue.complete(Notice {
            moment: completion.moment.as_secs_f64(),
            exact: completion.exact,
            gpu_time: completion.gpu_time().map(|time| time.as_secs_f64()),
        })?;
        let buffer = self.in_flight.pop()?;
        let now = completion.moment.max(buffer.submit.start);
        self.in_flight.last_completion = now;
        if let Some(tracer) = &mut self.tracer {
            tracer.trace(&buffer.traced(completion.gpu, completion.moment));
        }
        if buffer.closed.is_batch() && completion.exact {
            self.usual_stop_time = now - buffer.submit.start;
        }
        if let Some(pacer) = self.pacer.as_mut().filter(|_| self.in_flight.is_empty()) {
            // A duty cycle must not take the time that the host was away for time on the GPU.
            let longest = duration(buffer.closed.load.estimate().high());
            let likely = buffer.submit.start + self.usual_stop_time.max(longest);
            pacer.drained(now);
            pacer.was_empty_for(now.saturating_sub(likely.max(duration(timing.earliest_notice))));
        }
        let progress = self.record(&buffer, &timing, now);
        // Others may be complete too, and nothing is decided until that is known.
        self.poll_at = Duration::ZERO;
        let slot = buffer.closed.job.slot;
        self.learn(buffer.closed, &timing);
        // What was learned may free a batch that its frame had held back.
        self.line_up(slot);
        progress
    }

    fn next_poll(&self, now: Duration) -> Duration {
        if self.is_bounded() {
            // This is how often a producer looks for completions while it encodes.
            let interval = duration(self.controller.bound() / 64.0);
            now + interval.clamp(Duration::from_micros(50), Duration::from_millis(1))
        } else {
            Duration::MAX
        }
    }

    /// Enters a buffer whose completion was known at `now` in its job's report.
    fn record(&mut self, buffer: &Submitted, timing: &Timing, now: Duration) -> Option<Progress> {
        let (closed, is_bounded) = (&buffer.closed, self.is_bounded());
        let slot = slot_of(&mut self.slots, closed.job)?;
        slot.job.outstanding -= 1;
        if !slot.trusts(closed) {
            return None;
        }
        slot.job.report.readbacks += u64::from(closed.role == Role::Readback);
        slot.job.read_buffers += u64::from(matches!(closed.role, Role::Readback | Role::ReadSlice));
        if let Some(frame) = &mut slot.job.frame {
            frame.completed(closed, timing);
        }
        if let Some(background) = &mut slot.job.background {
            background.completed(&mut self.frames, closed, timing);
        }
        let verdict = if is_bounded {
            let lone = buffer.met_empty_queue && closed.batch.is_minimal();
            self.judge(
                timing,
                buffer.submit.start.as_secs_f64()..now.as_secs_f64(),
                lone,
            )
        } else if now.saturating_sub(duration(timing.earliest_notice)) > LATE_WITHOUT_BOUND {
            Verdict::Unconfirmed
        } else {
            Verdict::Kept
        };
        let slot = &mut self.slots[closed.job.slot];
        if !closed.is_batch() {
            slot.job.report.overruns += u64::from(closed.is_sized() && verdict == Verdict::Overrun);
            return None;
        }
        let stop_time = now - buffer.submit.start;
        let longest = duration(timing.ran.mean + 2.0 * timing.ran.deviation()).min(stop_time);
        let own = &mut slot.job;
        let time_left = |total| own.time_left.estimate(now, closed.quanta_done(), total);
        let time_left = own.total.and_then(time_left);
        let kind = closed.batch.kinds().next().unwrap_or_default();
        event!(
            DEBUG,
            job = closed.job.serial,
            batch = closed.index,
            kind,
            ?stop_time,
            ?verdict,
            "a batch is done"
        );
        let progress = Progress {
            job: closed.job,
            batch: closed.index,
            positions: closed.positions.clone(),
            total: slot.job.total,
            time_left,
            tally: closed.batch.tally(),
            pieces: closed.batch.pieces(),
            ran: duration(timing.ran.low()).min(longest)..=longest,
            submit: buffer.submit.clone(),
            stop_time,
            verdict,
        };
        let report = &mut slot.job.report;
        report.record(&progress, kind);
        report.digest = closed.digest;
        report.wall = now.saturating_sub(slot.job.began_at);
        if is_bounded {
            let measured = self.controller.queue.delay.measured;
            (report.latency, report.latency_p99) = measured
                .map(|(median, p99)| (duration(median), duration(p99)))
                .unzip();
            report.achievable_stop_time = self.controller.achievable_stop_time().map(duration);
            report.latency_hides_bound = self.controller.queue.delay.hides_bound();
        }
        Some(progress)
    }

    /// Teaches the cost model a completion, and estimates the batches that follow again.
    fn learn(&mut self, closed: Closed, timing: &Timing) {
        let is_bounded = self.is_bounded();
        let slot = closed.job.slot;
        match self
            .sample
            .iter_mut()
            .find(|earlier| earlier.job.slot == slot)
        {
            _ if !closed.is_sized() => {}
            None => self.sample.push(closed),
            Some(earlier) => {
                earlier.batch.absorb(&closed.batch);
                earlier.load = Load::Predicted(earlier.load.estimate() + closed.load.estimate());
                self.slots[slot].coalescer.recycle(closed.batch);
            }
        }
        // A completion that is this uncertain is worth what timestamps cost.
        self.timed_batches = if timing.uncertainty > self.controller.bound() / 4.0 && is_bounded {
            TIMED_AFTER_LATE
        } else {
            self.timed_batches.saturating_sub(1)
        };
        if let Some(observation) = timing.sample {
            let weight = |closed: &Closed| closed.load.estimate().high() + f64::MIN_POSITIVE;
            let total: f64 = self.sample.iter().map(weight).sum();
            for closed in self.sample.drain(..) {
                let slot = &mut self.slots[closed.job.slot];
                slot.coalescer
                    .learn(&closed.batch, &observation.share(weight(&closed) / total));
                slot.coalescer.recycle(closed.batch);
                if let State::Closing(closed, _) | State::Closed(closed) = &mut slot.job.state {
                    closed.estimate(&slot.coalescer);
                }
            }
        }
        if !is_bounded {
            return;
        }
        for Submitted { closed, .. } in &mut self.in_flight.buffers {
            closed.estimate(&self.slots[closed.job.slot].coalescer);
        }
        self.predict();
    }
}
