//! The parts that a job's calls are made of. None waits once it has encoded something, so a call
//! that is given up has either pushed its quantum or left no trace.

use std::{
    ops::Range,
    task::{Poll, Waker, ready},
};

use super::state::{AsyncJob, Link, Unfinished};
use crate::{Error, Position, Quantum, Report, Slices, WorkQueue, recording::Piece};

impl<Q: WorkQueue> AsyncJob<'_, Q> {
    /// Follows the machine's steps until it says to go on. Without a waker, only as far as that
    /// takes no wait. An inline job is never pending: it blocks.
    #[inline]
    pub(super) fn poll_steps(&mut self, waker: Option<&Waker>) -> Poll<Result<(), Error>> {
        let (link, local) = (&mut self.link, &mut self.local);
        local.record(|| link.queue().now(), |recorder, now| recorder.pause(now));
        let outcome = match link {
            Link::Inline(inline) => Poll::Ready(inline.run(local)),
            Link::Shared(job) => job.poll_steps(local, waker),
        };
        if outcome.is_ready() || waker.is_none() {
            local.record(|| link.queue().now(), |recorder, now| recorder.unpause(now));
        }
        if let Poll::Ready(Err(error)) = &outcome {
            self.stop(error);
        } else if !self.readbacks.is_empty() {
            self.settle_readbacks();
        }
        match &self.link {
            Link::Shared(job) if outcome.is_pending() && waker.is_some() => job.pending(),
            _ => outcome,
        }
    }

    /// The steps that are due and take no wait.
    #[inline]
    pub(super) fn step_on(&mut self) -> Result<(), Error> {
        match self.poll_steps(None) {
            Poll::Ready(result) => result,
            Poll::Pending => Ok(()),
        }
    }

    #[cold]
    pub(super) fn stop(&mut self, error: &Error) {
        (self.local.encoder, self.stopped) = (None, true);
        self.settle_readbacks();
        for readback in self.readbacks.drain(..) {
            readback.settle(Err(error.clone()));
        }
    }

    #[inline]
    pub(super) fn poll_check(&mut self, waker: &Waker) -> Poll<Result<(), Error>> {
        if self.local.encoding || self.local.cancel.is_cancelled() {
            ready!(self.poll_steps(Some(waker)))?;
        }
        match &mut self.link {
            Link::Shared(job) => job.poll_yield(waker).map(Ok),
            Link::Inline(_) => Poll::Ready(Ok(())),
        }
    }

    pub(super) fn is_half_pushed(&self) -> bool {
        matches!(self.unfinished, Some(Unfinished::Pushed(..)))
    }

    #[cold]
    pub(super) fn out_of_step(&self) -> Error {
        Error::Argument(format!(
            "the job stands after {}, so the next quantum must be divisible, and the one that was begun",
            self.position()
        ))
    }

    /// Gives the position after the quantum, which must then be encoded.
    #[inline]
    pub(super) fn poll_accept(
        &mut self,
        quantum: &Quantum<'_>,
        waker: &Waker,
    ) -> Poll<Result<Position, Error>> {
        ready!(self.poll_check(waker))?;
        if self.unfinished.is_some() && !self.stopped {
            return Poll::Ready(Err(self.out_of_step()));
        }
        let id = self.local.id;
        loop {
            let accepted = self
                .link
                .tell(|machine| machine.accept(id, quantum).then(|| machine.accepted(id))?);
            if let Some(position) = accepted {
                return Poll::Ready(Ok(position));
            }
            ready!(self.poll_steps(Some(waker)))?;
        }
    }

    /// Gives the next slice, which must then be encoded.
    pub(super) fn poll_slice(
        &mut self,
        quantum: &Quantum<'_>,
        slices: &mut Slices,
        waker: &Waker,
    ) -> Poll<Result<Range<u64>, Error>> {
        ready!(self.poll_check(waker))?;
        let this = Unfinished::Pushed(quantum.digest_after(0), slices.remaining().end);
        if matches!(self.unfinished, Some(other @ Unfinished::Pushed(..)) if other != this)
            && !self.stopped
        {
            return Poll::Ready(Err(self.out_of_step()));
        }
        if !self.stopped {
            self.check_offset(slices)?;
        }
        let id = self.local.id;
        loop {
            if let Some(slice) = self
                .link
                .tell(|machine| machine.accept_slice(id, quantum, slices))
            {
                self.unfinished = (!slices.remaining().is_empty()).then_some(this);
                self.skipping = None;
                return Poll::Ready(Ok(slice));
            }
            ready!(self.poll_steps(Some(waker)))?;
        }
    }

    /// Refuses a range that ends before the place to resume at, or has another order.
    fn check_offset(&self, slices: &Slices) -> Result<(), Error> {
        let resumed = self.unfinished == Some(Unfinished::Resumed);
        let accepted = || self.link.ask(|machine| machine.accepted(self.local.id));
        let position = resumed.then(accepted).flatten();
        let base = slices.base_offset();
        if position.is_some_and(|it| {
            it.offset() < base || (base == 0 && it.is_scattered() && it.offset() > slices.items())
        }) {
            return Err(Error::Argument(
                "can't resume: the position counts this quantum's items in another order. Run the quantum again from its start".into(),
            ));
        }
        let by_job = position.map(|it| it.offset() - base);
        match by_job.max(slices.offset_past_end()) {
            Some(offset) if offset > slices.items() => Err(Error::Argument(format!(
                "can't resume at item {offset} of a range that has {}",
                slices.items()
            ))),
            _ => Ok(()),
        }
    }

    #[inline]
    pub(super) fn encode<E: From<Error>>(
        &mut self,
        quantum: &Quantum<'_>,
        piece: impl FnOnce() -> Piece,
        encode: impl FnOnce(&mut Q::Encoder) -> Result<(), E>,
    ) -> Result<(), E> {
        let (id, link, local) = (self.local.id, &self.link, &mut self.local);
        local.encoding = true;
        let begin = || link.queue().begin(link.ask(|machine| machine.purpose(id)));
        let encoder = local.encoder.get_or_insert_with(begin);
        if let Err(error) = encode(encoder) {
            // This stops the job. Its own error is given to the next call.
            let _ = self.step_on();
            return Err(error);
        }
        let is_full = link.queue().is_full(encoder);
        local.encoding = false;
        local.record(
            || link.queue().now(),
            |recorder, now| recorder.encoded(quantum, piece(), now),
        );
        if is_full {
            self.link.tell(|machine| machine.flush(id));
        }
        if is_full || self.link.ask(|machine| machine.needs_step(id)) {
            self.step_on()?;
        }
        Ok(())
    }

    /// Closes the open batch and gives it its place in the queue, which a driver may have yet to
    /// fill.
    pub(super) fn poll_close(&mut self, waker: &Waker) -> Poll<Result<(), Error>> {
        self.link.tell(|machine| machine.flush(self.local.id));
        self.poll_steps(Some(waker))
    }

    pub(super) fn poll_drain(&mut self, waker: &Waker) -> Poll<Result<(), Error>> {
        self.local.record_wait();
        self.link.tell(|machine| machine.drain(self.local.id));
        self.poll_steps(Some(waker))
    }

    /// [`finish`](Self::finish) for a caller that can't give the job away, such as a frame loop.
    pub fn poll_finish(&mut self, waker: &Waker) -> Poll<Result<Report, Error>> {
        let was_stopped = self.stopped;
        let drained = ready!(self.poll_drain(waker));
        if let Some(pushed) = self.skipping {
            let target = self.with_report(|report| report.position);
            return Poll::Ready(drained.and(Err(Error::Argument(format!(
                "the job skips {target}, but it ends after {pushed}"
            )))));
        }
        if drained.is_ok() && self.is_half_pushed() {
            return Poll::Ready(Err(Error::Abandoned(Box::new(self.report()))));
        }
        Poll::Ready(
            self.ignore_cancel_after_last_submit(was_stopped, drained)
                .map(|()| Report {
                    cancel_time: None,
                    ..self.report()
                }),
        )
    }

    /// A cancel or a deadline that has dropped nothing and refused no call has not stopped the job yet.
    pub(super) fn ignore_cancel_after_last_submit(
        &mut self,
        was_stopped: bool,
        result: Result<(), Error>,
    ) -> Result<(), Error> {
        match result {
            Err(Error::Cancelled(report) | Error::DeadlineExceeded(report))
                if !was_stopped && report.position == self.position() && !self.is_half_pushed() =>
            {
                self.stopped = false;
                Ok(())
            }
            result => result,
        }
    }
}
