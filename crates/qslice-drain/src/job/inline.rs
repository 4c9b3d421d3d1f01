//! The loop of a job that has the scheduler to itself, and does its own submits and waits.

use std::time::Duration;

use crate::{
    CancelToken, Error, Fault, JobId, Machine, Purpose, Step, WorkQueue, job_local::JobLocal,
    pause::PauseWatch,
};

pub(super) struct Inline<'a, Q: WorkQueue> {
    pub(super) queue: &'a Q,
    pub(super) machine: &'a mut Machine,
    buffer: Option<Q::Buffer>,
    pub(super) pause: Option<PauseWatch>,
}

impl<'a, Q: WorkQueue> Inline<'a, Q> {
    pub(super) fn new(queue: &'a Q, machine: &'a mut Machine) -> Self {
        Self {
            queue,
            machine,
            buffer: None,
            pause: None,
        }
    }

    /// Does what the machine says, until it says to go on.
    pub(super) fn run(&mut self, local: &mut JobLocal<'_, Q>) -> Result<(), Error> {
        let mut fresh = None;
        loop {
            let now = fresh.take().unwrap_or_else(|| self.queue.now());
            local.forward_cancel(self.machine);
            let step = match &mut self.pause {
                None => self.machine.step(local.id, now),
                Some(watch) => watch.step(self.machine, local.id, now, |_| {}),
            };
            match step {
                Ok(Step::Continue) => return Ok(()),
                Ok(Step::Wait { until } | Step::Idle { until })
                    if until > now && now >= local.timeout_at =>
                {
                    return Ok(());
                }
                Ok(step) => fresh = self.obey(local, step, now),
                Err(error) => {
                    self.buffer = None;
                    return Err(error);
                }
            }
        }
    }

    /// Takes one step. If it ended with a reading of the clock, it gives that, to spare another.
    #[inline(never)]
    fn obey(&mut self, local: &mut JobLocal<'_, Q>, step: Step, now: Duration) -> Option<Duration> {
        let queue = self.queue;
        let result = match step {
            Step::Continue => Ok(None),
            Step::Close => queue.close(local.encoder.take()?).map(|buffer| {
                self.buffer = Some(buffer);
                None
            }),
            Step::Submit => {
                let buffer = self.buffer.take()?;
                self.submit(local.id, buffer, now)
            }
            Step::Probe => queue
                .close(queue.begin(Purpose::Probe))
                .and_then(|buffer| self.submit(local.id, buffer, queue.now())),
            Step::Idle { until } => {
                self.idle(until.min(local.wake_at(self.machine)), &local.cancel);
                Ok(None)
            }
            Step::Wait { until } => {
                Ok(self.wait(local, until.min(local.wake_at(self.machine)), now))
            }
        };
        result
            .map_err(|fault| self.machine.refused(local.id, fault))
            .ok()?
    }

    /// A cancel cuts an idle short, and so does the end of a pause.
    fn idle(&self, until: Duration, cancel: &CancelToken) {
        let Some(pause) = self.pause.as_ref().and_then(PauseWatch::pause) else {
            return self.queue.idle(until, cancel);
        };
        let either = cancel.child();
        pause.adopt(&either);
        self.queue.idle(until, &either);
    }

    fn submit(
        &mut self,
        job: JobId,
        buffer: Q::Buffer,
        start: Duration,
    ) -> Result<Option<Duration>, Fault> {
        self.queue.submit(buffer)?;
        let end = self.queue.now();
        self.machine.submitted(job, start..end);
        Ok(Some(end))
    }

    fn wait(
        &mut self,
        local: &mut JobLocal<'_, Q>,
        until: Duration,
        now: Duration,
    ) -> Option<Duration> {
        match self.queue.wait(until) {
            // A thread can be held up after it polled, so the clock isn't read again.
            Ok(None) => self.machine.still_running(until.max(now)),
            Ok(Some(completion)) => {
                let moment = completion.moment;
                if !local.drained(&self.machine.completed(completion)?) {
                    return Some(moment.max(now));
                }
            }
            Err(fault) => self.machine.failed(fault),
        }
        None
    }
}
