use std::{fmt, ops::Range, time::Duration};

use crate::{
    CancelToken, Error, Fault, JobId, Machine, Position, Progress, Purpose, Quantum, Recording,
    Report, Scheduler, Slices, Step, WorkQueue, recording::Recorder,
};

type Observer<'a> = Box<dyn FnMut(&Progress) + 'a>;

/// A run of quanta with one order, one cancel token and one report.
///
/// `Ok` from a push means accepted, not run. End a job with [`finish`](Self::finish): dropping
/// it waits for nothing, and drops the quanta that are not submitted yet.
#[must_use = "quanta are only certain to run once the job is finished"]
pub struct Job<'a, Q: WorkQueue> {
    queue: &'a Q,
    machine: &'a mut Machine,
    id: JobId,
    cancel: CancelToken,
    encoder: Option<Q::Encoder>,
    buffer: Option<Q::Buffer>,
    observer: Option<Observer<'a>>,
    recorder: Option<Recorder<'a>>,
    /// Set while a closure runs, so it is found set after one that panicked.
    encoding: bool,
}

impl<'a, Q: WorkQueue> Job<'a, Q> {
    pub(crate) fn new(
        scheduler: &'a mut Scheduler<Q>,
        cancel: CancelToken,
        from: Position,
    ) -> Self {
        let Scheduler { queue, machine } = scheduler;
        Self {
            id: machine.resume(queue.now(), from),
            queue,
            machine,
            cancel,
            encoder: None,
            buffer: None,
            observer: None,
            recorder: None,
            encoding: false,
        }
    }

    /// Calls `observer` for each drained batch, in order, from inside the job's own calls.
    pub fn on_progress(mut self, observer: impl FnMut(&Progress) + 'a) -> Self {
        self.observer = Some(Box::new(observer));
        self
    }

    /// Adds this job's quanta and their measured costs to `recording`, so that the simulator can
    /// replay them under other policies. It does nothing after the first push.
    pub fn record(mut self, recording: &'a mut Recording) -> Self {
        if self.encoder.is_none() && self.report().command_buffers == 0 {
            self.machine.measure(self.id);
            self.recorder = Some(Recorder::new(recording, self.queue.now()));
        }
        self
    }

    /// Says how many quanta the job has in all. That only feeds [`Progress::total`].
    pub fn with_total(self, quanta: u64) -> Self {
        self.machine.set_total(self.id, quanta);
        self
    }

    /// Waits for room, has `encode` add one quantum to the open batch, and gives the position
    /// after it.
    ///
    /// # Errors
    /// If the job has stopped. `encode` may or may not have been called: the error's report
    /// says what ran.
    #[inline]
    pub fn push(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut Q::Encoder),
    ) -> Result<Position, Error> {
        self.try_push(quantum, |encoder| {
            encode(encoder);
            Ok(())
        })
    }

    /// Like [`push`](Self::push), with a closure that can fail. Its error is passed on, and
    /// stops the job as [`Error::Abandoned`] describes.
    #[inline]
    pub fn try_push<E: From<Error>>(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut Q::Encoder) -> Result<(), E>,
    ) -> Result<Position, E> {
        self.check()?;
        while !self.machine.accept(self.id, &quantum) {
            self.run()?;
            if self.position().offset() > 0 {
                let message = format!(
                    "the job resumes after {}, so that quantum must be divisible",
                    self.position()
                );
                return Err(Error::Argument(message).into());
            }
        }
        self.encode(&quantum, quantum.tally().work as u64, encode)
    }

    /// Pushes a divisible quantum: `encode` is called for slices that fit the policy, in
    /// order, and they cover the range exactly once.
    pub fn push_divisible(
        &mut self,
        quantum: Quantum<'_>,
        slices: Slices,
        mut encode: impl FnMut(&mut Q::Encoder, Range<u64>),
    ) -> Result<Position, Error> {
        self.try_push_divisible(quantum, slices, |encoder, slice| {
            encode(encoder, slice);
            Ok(())
        })
    }

    /// Like [`push_divisible`](Self::push_divisible), with a closure that can fail.
    pub fn try_push_divisible<E: From<Error>>(
        &mut self,
        quantum: Quantum<'_>,
        mut slices: Slices,
        mut encode: impl FnMut(&mut Q::Encoder, Range<u64>) -> Result<(), E>,
    ) -> Result<Position, E> {
        let items = slices.offset() + (slices.remaining().end - slices.remaining().start);
        loop {
            self.check()?;
            let Some(slice) = self.machine.accept_slice(self.id, &quantum, &mut slices) else {
                self.run()?;
                continue;
            };
            let work = match (quantum.tally().work, slice.end - slice.start) {
                (0, len) => len,
                (work, len) => (work * u128::from(len) / u128::from(items.max(1))) as u64,
            };
            let position = self.encode(&quantum, work, |encoder| encode(encoder, slice))?;
            if slices.remaining().is_empty() {
                return Ok(position);
            }
        }
    }

    /// Marks a place where the job may stop, for work that must not be left half done, such as
    /// a token of a model that updates its state in place. Mark one before the first push too.
    ///
    /// From the first one on, a cancel runs on to the next stop point, which may take longer than
    /// the bound: see [`Report::cancel_time`]. A failure still stops the job where it happens.
    pub fn stop_point(&mut self) -> Result<(), Error> {
        self.machine.mark_stop_point(self.id);
        self.check()
    }

    /// Submits the open batch, and doesn't wait for it to run. It may wait for room.
    ///
    /// Call this before the thread goes off to other work, and before anything that reaches
    /// the queue directly, which would overtake the open batch.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.machine.flush(self.id);
        self.run()
    }

    /// Submits the open batch, and waits until all that was pushed is done.
    pub fn drain(&mut self) -> Result<(), Error> {
        self.machine.drain(self.id);
        self.run()
    }

    /// Waits until all before `position` is done, so that its buffers can be reused.
    pub fn wait_for(&mut self, position: Position) -> Result<(), Error> {
        self.machine.wait_for(self.id, position);
        self.run()
    }

    /// Runs what `encode` records after all that was pushed, in a command buffer of its own,
    /// and waits for it. Queues build their reads on this.
    pub fn read_back<T>(&mut self, encode: impl FnOnce(&mut Q::Encoder) -> T) -> Result<T, Error> {
        self.flush()?;
        let mut encoder = self.queue.begin(Purpose::Readback);
        let result = encode(&mut encoder);
        self.encoder = Some(encoder);
        self.machine.read_back(self.id);
        self.run().map(|()| result)
    }

    /// Stops the job for a fault that its queue met outside a command buffer, such as a failed
    /// map after a readback. It drains the job, and gives the error.
    pub fn fail(&mut self, fault: Fault) -> Error {
        self.machine.refused(self.id, fault);
        self.run()
            .expect_err("a job that has failed ends in an error")
    }

    /// Runs the job to its end, and gives its books.
    ///
    /// # Errors
    /// If the job stops first. A cancel that comes after the last submit stops nothing.
    pub fn finish(mut self) -> Result<Report, Error> {
        if !self.is_submitted(self.position()) {
            match self.flush() {
                Err(Error::Cancelled(report)) if report.position == self.position() => {
                    return Ok(*report);
                }
                result => result?,
            }
        }
        self.cancel = CancelToken::new();
        self.drain()?;
        Ok(self.report().clone())
    }

    /// The position after the last accepted quantum.
    pub fn position(&self) -> Position {
        self.machine.accepted(self.id)
    }

    /// Whether all before `position` is submitted.
    pub fn is_submitted(&self, position: Position) -> bool {
        position <= self.machine.submitted_to(self.id)
    }

    /// Whether all before `position` is known to be done, so that its buffers can be reused.
    /// The job learns of completions inside its other calls, and always in a flush.
    pub fn is_done(&self, position: Position) -> bool {
        position <= self.report().position
    }

    /// The books so far.
    pub fn report(&self) -> &Report {
        self.machine.report(self.id)
    }

    /// The queue that it runs on.
    pub fn queue(&self) -> &'a Q {
        self.queue
    }

    #[inline]
    fn check(&mut self) -> Result<(), Error> {
        if self.encoding || self.cancel.is_cancelled() {
            self.run()?;
        }
        Ok(())
    }

    #[inline]
    fn encode<E: From<Error>>(
        &mut self,
        quantum: &Quantum<'_>,
        work: u64,
        encode: impl FnOnce(&mut Q::Encoder) -> Result<(), E>,
    ) -> Result<Position, E> {
        let begin = || self.queue.begin(self.machine.purpose(self.id));
        let encoder = self.encoder.get_or_insert_with(begin);
        self.encoding = true;
        if let Err(error) = encode(encoder) {
            // This drains the job. Its own error is given to the next call.
            let _ = self.run();
            return Err(error);
        }
        self.encoding = false;
        if let Some(recorder) = &mut self.recorder {
            recorder.encoded(quantum, work, self.queue.now());
        }
        if self.machine.needs_step(self.id) {
            self.run()?;
        }
        Ok(self.position())
    }

    /// Does what the machine says, until it says to go on.
    fn run(&mut self) -> Result<(), Error> {
        if let Some(recorder) = &mut self.recorder {
            recorder.pause(self.queue.now());
        }
        let mut fresh = None;
        loop {
            if self.encoding {
                self.machine.abandon(self.id);
            }
            let now = fresh.take().unwrap_or_else(|| self.queue.now());
            if self.cancel.is_cancelled() {
                self.machine.cancel(self.id);
            }
            match self.machine.step(self.id, now) {
                Ok(Step::Continue) => {
                    if let Some(recorder) = &mut self.recorder {
                        recorder.unpause(now);
                    }
                    return Ok(());
                }
                Ok(step) => fresh = self.obey(step, now),
                Err(error) => {
                    (self.encoder, self.buffer) = (None, None);
                    return Err(error);
                }
            }
        }
    }

    /// Takes one step. If it ended with a reading of the clock, it gives that, to spare another.
    #[inline(never)]
    fn obey(&mut self, step: Step, now: Duration) -> Option<Duration> {
        let queue = self.queue;
        let result = match step {
            Step::Continue => Ok(None),
            Step::Close => queue.close(self.encoder.take()?).map(|buffer| {
                self.buffer = Some(buffer);
                None
            }),
            Step::Submit => {
                let buffer = self.buffer.take()?;
                self.submit(buffer, now)
            }
            Step::Probe => queue
                .close(queue.begin(Purpose::Probe))
                .and_then(|buffer| self.submit(buffer, queue.now())),
            Step::Idle { until } => {
                queue.idle(until, &self.cancel);
                Ok(None)
            }
            Step::Wait { until } => Ok(self.wait(until, now)),
        };
        result
            .map_err(|fault| self.machine.refused(self.id, fault))
            .ok()?
    }

    fn submit(&mut self, buffer: Q::Buffer, start: Duration) -> Result<Option<Duration>, Fault> {
        self.queue.submit(buffer)?;
        let end = self.queue.now();
        self.machine.submitted(self.id, start..end);
        Ok(Some(end))
    }

    fn wait(&mut self, until: Duration, now: Duration) -> Option<Duration> {
        match self.queue.wait(until) {
            // A thread can be held up after it looked, so the clock isn't read again.
            Ok(None) => self.machine.still_running(until.max(now)),
            Ok(Some(completion)) => {
                let progress = self.machine.completed(completion)?;
                if let Some(recorder) = &mut self.recorder {
                    recorder.recording.drained_batch(&progress);
                }
                match &mut self.observer {
                    Some(observer) => observer(&progress),
                    None => return Some(completion.moment.max(now)),
                }
            }
            Err(fault) => self.machine.failed(fault),
        }
        None
    }
}

impl<Q: WorkQueue> Drop for Job<'_, Q> {
    fn drop(&mut self) {
        self.machine.end(self.id);
    }
}

impl<Q: WorkQueue> fmt::Debug for Job<'_, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job")
            .field("position", &self.position())
            .field("report", self.report())
            .finish_non_exhaustive()
    }
}
