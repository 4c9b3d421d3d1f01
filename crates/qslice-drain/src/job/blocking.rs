use std::{
    fmt,
    future::poll_fn,
    ops::Range,
    task::{Poll, Waker},
};

use futures_lite::future::block_on;

use super::AsyncJob;
use crate::{Error, Position, Quantum, Slices, WorkQueue, recording::Piece};

/// A run of quanta with one order, one cancel token and one report. Its calls block.
///
/// `Ok` from a push means accepted, not run. End a job with [`finish`](Self::finish): dropping
/// it waits for nothing, and drops the quanta that are not submitted yet.
#[must_use = "quanta are only certain to run once the job is finished"]
pub struct Job<'a, Q: WorkQueue>(pub(super) AsyncJob<'a, Q>);

impl<'a, Q: WorkQueue> Job<'a, Q> {
    crate::job_methods!(settings: 0);
    crate::job_methods!(blocking with block_on: 0);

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

    /// Runs what `encode` records after all that was pushed, in a command buffer of its own,
    /// and waits for it. Queues build their reads on this.
    pub fn read_back<T>(&mut self, encode: impl FnOnce(&mut Q::Encoder) -> T) -> Result<T, Error> {
        block_on(self.0.read_back(encode))
    }

    /// The queue that it runs on.
    pub fn queue(&self) -> &Q {
        self.0.queue()
    }

    /// For a queue's own job type, which builds each call once, as a future. The futures of a
    /// [`Scheduler`](crate::Scheduler)'s job block when they are polled.
    pub fn into_async(self) -> AsyncJob<'a, Q> {
        self.0
    }
}

impl<Q: WorkQueue> fmt::Debug for Job<'_, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Job").field(&self.0).finish()
    }
}
