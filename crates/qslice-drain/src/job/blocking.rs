use std::{
    fmt,
    future::poll_fn,
    ops::Range,
    task::{Poll, Waker},
    time::Duration,
};

use futures_lite::future::block_on;

use super::{AsyncJob, MaybeSend};
use crate::{
    Error, PauseToken, Position, Priority, Progress, Quantum, Recording, Report, Slices, WorkQueue,
    recording::Piece,
};

/// A run of quanta with one order, one cancel token and one report. Its calls block.
///
/// `Ok` from a push means accepted, not run. End a job with [`finish`](Self::finish): dropping
/// it waits for nothing, and drops the quanta that are not submitted yet.
#[must_use = "quanta are only certain to run once the job is finished"]
pub struct Job<'a, Q: WorkQueue>(pub(super) AsyncJob<'a, Q>);

impl<'a, Q: WorkQueue> Job<'a, Q> {
    /// Goes on from where another job stopped. Push from the quantum with the index
    /// `position.quanta()`: if that one is divisible, its finished part is left out. Positions
    /// count on from there. It does nothing after the first push.
    pub fn resume_at(self, position: Position) -> Self {
        Self(self.0.resume_at(position))
    }

    /// Like [`resume_at`](Self::resume_at), for code that can't start in the middle. Push from the
    /// job's first quantum again: those before `position` return at once, and their closures are
    /// not called. A read among them is refused, since the data that it saw is gone, and so is
    /// a finish.
    pub fn skip_to(self, position: Position) -> Self {
        Self(self.0.skip_to(position))
    }

    /// Calls `observer` for each drained batch, in order, from inside the job's own calls.
    pub fn on_progress(self, observer: impl FnMut(&Progress) + MaybeSend + 'a) -> Self {
        Self(self.0.on_progress(observer))
    }

    /// Adds this job's quanta and their measured costs to `recording`, so that the simulator can
    /// replay them under other policies. It does nothing after the first push.
    pub fn with_recording(self, recording: &'a mut Recording) -> Self {
        Self(self.0.with_recording(recording))
    }

    /// Says how many quanta the job has in all. That only feeds [`Progress::total`] and
    /// [`Progress::time_left`].
    pub fn with_total(self, quanta: u64) -> Self {
        Self(self.0.with_total(quanta))
    }

    /// Sets which other jobs of its scheduler this one goes ahead of.
    pub fn with_priority(self, priority: Priority) -> Self {
        Self(self.0.with_priority(priority))
    }

    /// Lets `token` pause and resume the job. It replaces any earlier one.
    pub fn with_pause(self, token: &PauseToken) -> Self {
        Self(self.0.with_pause(token))
    }

    /// Stops the job once this much time has passed, as a cancel would, with
    /// [`Error::DeadlineExceeded`]. The time runs on during a pause.
    pub fn with_deadline(self, from_now: Duration) -> Self {
        Self(self.0.with_deadline(from_now))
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
        if self.0.skipping.is_some()
            && let Some(position) = block_on(self.0.skip())?
        {
            return Ok(position);
        }
        // There is nearly always room, and then no waker is worth making.
        let position = match self.0.poll_accept(&quantum, Waker::noop()) {
            Poll::Ready(accepted) => accepted,
            Poll::Pending => block_on(poll_fn(|cx| self.0.poll_accept(&quantum, cx.waker()))),
        }?;
        self.0.encode(&quantum, || Piece::whole(&quantum), encode)?;
        Ok(position)
    }

    /// Pushes a divisible quantum: `encode` is called for slices that fit the policy, in
    /// order, and they cover the range exactly once.
    pub fn push_divisible(
        &mut self,
        quantum: Quantum<'_>,
        slices: Slices,
        encode: impl FnMut(&mut Q::Encoder, Range<u64>),
    ) -> Result<Position, Error> {
        block_on(self.0.push_divisible(quantum, slices, encode))
    }

    /// Like [`push_divisible`](Self::push_divisible), with a closure that can fail.
    pub fn try_push_divisible<E: From<Error>>(
        &mut self,
        quantum: Quantum<'_>,
        slices: Slices,
        encode: impl FnMut(&mut Q::Encoder, Range<u64>) -> Result<(), E>,
    ) -> Result<Position, E> {
        block_on(self.0.try_push_divisible(quantum, slices, encode))
    }

    /// Marks a place where the job may stop, for work that must not be left half done, such as
    /// a token of a model that updates its state in place. Mark one before the first push too.
    ///
    /// From the first one on, a cancel stops the job only at a stop point. If what is submitted ends
    /// at one, it stops there and drops later quanta. If not it runs on, which may take longer than
    /// the bound: see [`Report::cancel_time`]. A failure still stops the job where it happens.
    pub fn stop_point(&mut self) -> Result<(), Error> {
        block_on(self.0.stop_point())
    }

    /// Submits the open batch, and doesn't wait for it to run. It may wait for room.
    ///
    /// Call this before the thread goes off to other work, and before anything that reaches
    /// the queue directly, which would overtake the open batch.
    pub fn flush(&mut self) -> Result<(), Error> {
        block_on(self.0.flush())
    }

    /// Submits the open batch, and waits until all that was pushed is done.
    pub fn drain(&mut self) -> Result<(), Error> {
        block_on(self.0.drain())
    }

    /// Waits until all before `position` is done, so that its buffers can be reused.
    ///
    /// # Errors
    /// [`Error::Argument`] if `position` lies past the last push.
    pub fn wait_for(&mut self, position: Position) -> Result<(), Error> {
        block_on(self.0.wait_for(position))
    }

    /// Like [`wait_for`](Self::wait_for), for at most `timeout`. It says whether all before
    /// `position` is done. Either way the job goes on.
    pub fn wait_timeout(&mut self, position: Position, timeout: Duration) -> Result<bool, Error> {
        block_on(self.0.wait_timeout(position, timeout))
    }

    /// Runs what `encode` records after all that was pushed, in a command buffer of its own,
    /// and waits for it. Queues build their reads on this.
    pub fn read_back<T>(&mut self, encode: impl FnOnce(&mut Q::Encoder) -> T) -> Result<T, Error> {
        block_on(self.0.read_back(encode))
    }

    /// Runs the job to its end, and gives its report.
    ///
    /// # Errors
    /// If the job stops first. A cancel that comes after the last submit stops nothing.
    pub fn finish(self) -> Result<Report, Error> {
        block_on(self.0.finish())
    }

    /// The position after the last accepted quantum.
    pub fn position(&self) -> Position {
        self.0.position()
    }

    /// Whether all before `position` is submitted.
    pub fn is_submitted(&self, position: Position) -> bool {
        self.0.is_submitted(position)
    }

    /// Whether all before `position` is known to be done, so that its buffers can be reused.
    /// The job learns of completions inside its other calls, and always in a flush.
    pub fn is_done(&self, position: Position) -> bool {
        self.0.is_done(position)
    }

    /// The report so far.
    pub fn report(&self) -> Report {
        self.0.report()
    }

    /// The queue that it runs on.
    pub fn queue(&self) -> &Q {
        self.0.queue()
    }

    /// For a queue's own job type, which builds each call once, as a future. The futures of a
    /// [`Scheduler`](crate::Scheduler)'s job block when they are polled.
    #[doc(hidden)]
    pub fn into_async(self) -> AsyncJob<'a, Q> {
        self.0
    }
}

impl<Q: WorkQueue> fmt::Debug for Job<'_, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Job").field(&self.0).finish()
    }
}
