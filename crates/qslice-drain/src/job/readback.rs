//! Reads that a job doesn't wait for.

use std::{
    future::poll_fn,
    ops::Range,
    task::{Poll, ready},
};

use super::state::{AsyncJob, Readback};
use crate::{Error, Purpose, Slices, WorkQueue};

impl<Q: WorkQueue> AsyncJob<'_, Q> {
    /// Like [`read_back`](Self::read_back), but it waits only for room.
    pub async fn begin_read_back<T>(
        &mut self,
        encode: impl FnOnce(&mut Q::Encoder) -> T,
    ) -> Result<(T, Readback), Error> {
        poll_fn(|cx| self.poll_close(cx.waker())).await?;
        self.check_readable()?;
        self.encode_readback(encode)
    }

    /// Like [`begin_read_back`](Self::begin_read_back), for the next slice of a long read. Its
    /// length is chosen like that of a divisible quantum's slice.
    pub async fn begin_read_slice<T>(
        &mut self,
        slices: &mut Slices,
        encode: impl FnOnce(&mut Q::Encoder, Range<u64>) -> T,
    ) -> Result<(T, Readback), Error> {
        poll_fn(|cx| self.poll_close(cx.waker())).await?;
        self.check_readable()?;
        let id = self.local.id;
        let slice = poll_fn(|cx| {
            loop {
                if let Some(slice) = self.link.tell(|machine| machine.accept_read(id, slices)) {
                    return Poll::Ready(Ok::<_, Error>(slice));
                }
                ready!(self.poll_steps(Some(cx.waker())))?;
            }
        });
        let slice = slice.await?;
        self.encode_readback(|encoder| encode(encoder, slice))
    }

    /// Between two parts of long work on the host: takes the steps that are due, stops if the job
    /// is cancelled, and lets other tasks run.
    pub async fn check_in(&mut self) -> Result<(), Error> {
        self.step_on()?;
        poll_fn(|cx| self.poll_check(cx.waker())).await
    }

    fn check_readable(&self) -> Result<(), Error> {
        if self.is_half_pushed() {
            return Err(self.out_of_step());
        }
        if self.skipping.is_some() {
            return Err(Error::Argument(
                "a read among skipped quanta would see later work: end the job after each read"
                    .into(),
            ));
        }
        Ok(())
    }

    fn encode_readback<T>(
        &mut self,
        encode: impl FnOnce(&mut Q::Encoder) -> T,
    ) -> Result<(T, Readback), Error> {
        let mut encoder = self.link.queue().begin(Purpose::Readback);
        let (result, readback) = (encode(&mut encoder), Readback::default());
        self.local.encoder = Some(encoder);
        self.readbacks.push_back(readback.clone());
        self.readbacks_begun += 1;
        self.link.tell(|machine| machine.read_back(self.local.id));
        self.step_on().map(|()| (result, readback))
    }

    pub(super) fn settle_readbacks(&mut self) {
        let done = self.link.ask(|machine| machine.read_buffers(self.local.id));
        let waiting = (self.readbacks_begun - done) as usize;
        for readback in self
            .readbacks
            .drain(..self.readbacks.len().saturating_sub(waiting))
        {
            readback.settle(Ok(()));
        }
    }
}
