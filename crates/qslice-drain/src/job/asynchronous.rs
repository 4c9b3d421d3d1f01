use std::{
    fmt,
    future::poll_fn,
    ops::Range,
    task::{Poll, ready},
    time::Duration,
};

use super::state::{AsyncJob, Link, Unfinished};
use crate::{
    Error, Fault, JobId, MaybeSend, PauseToken, Policy, Position, Priority, Progress, Quantum,
    Recording, Report, Slices, WorkQueue,
    pause::PauseWatch,
    recording::{Piece, Recorder},
};

impl<'a, Q: WorkQueue> AsyncJob<'a, Q> {
    /// See [`Job::resume_at`](crate::Job::resume_at).
    pub fn resume_at(mut self, position: Position) -> Self {
        self.start_at(position, None);
        self
    }

    /// See [`Job::skip_to`](crate::Job::skip_to).
    pub fn skip_to(mut self, position: Position) -> Self {
        let start = Position::default();
        self.start_at(position, (position > start).then_some(start));
        self
    }

    fn start_at(&mut self, position: Position, skipping: Option<Position>) {
        if self
            .link
            .tell(|machine| machine.resume_at(self.local.id, position))
        {
            self.unfinished = (position.offset() > 0).then_some(Unfinished::Resumed);
            self.skipping = skipping;
        }
    }

    /// Passes over the next quantum if an earlier job has done it, and gives the position after it.
    pub(super) async fn skip(&mut self) -> Result<Option<Position>, Error> {
        poll_fn(|cx| self.poll_check(cx.waker())).await?;
        let next = Position::new(self.position().quanta().saturating_add(1), 0);
        let target = self.with_report(|report| report.position);
        if next > target {
            return Ok(None);
        }
        self.skipping = (next < target).then_some(next);
        Ok(Some(next))
    }

    /// See [`Job::on_progress`](crate::Job::on_progress).
    pub fn on_progress(mut self, observer: impl FnMut(&Progress) + MaybeSend + 'a) -> Self {
        self.local.observer = Some(Box::new(observer));
        self
    }

    /// See [`Job::with_recording`](crate::Job::with_recording).
    pub fn with_recording(mut self, recording: &'a mut Recording) -> Self {
        if self.link.tell(|machine| machine.measure(self.local.id)) {
            let priority = self.link.ask(|machine| machine.priority(self.local.id));
            self.local.recorder = Some(Recorder::new(recording, self.queue().now(), priority));
        }
        self
    }

    /// See [`Job::with_priority`](crate::Job::with_priority).
    pub fn with_priority(mut self, priority: Priority) -> Self {
        self.link
            .tell(|machine| machine.set_priority(self.local.id, priority));
        if let Some(recorder) = &mut self.local.recorder {
            recorder.recording.set_priority(priority);
        }
        self
    }

    /// See [`Job::with_pause`](crate::Job::with_pause).
    pub fn with_pause(mut self, token: &PauseToken) -> Self {
        let watch = PauseWatch::new(token);
        match &mut self.link {
            Link::Inline(inline) => inline.pause = Some(watch),
            Link::Shared(job) => job.watch(watch),
        }
        self
    }

    /// See [`Job::with_deadline`](crate::Job::with_deadline).
    pub fn with_deadline(mut self, from_now: Duration) -> Self {
        let moment = self.queue().now().saturating_add(from_now);
        self.link
            .tell(|machine| machine.set_deadline(self.local.id, moment));
        self
    }

    /// See [`Job::with_total`](crate::Job::with_total).
    pub fn with_total(mut self, quanta: u64) -> Self {
        self.link
            .tell(|machine| machine.set_total(self.local.id, quanta));
        self
    }

    /// See [`Job::push`](crate::Job::push).
    pub async fn push(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut Q::Encoder),
    ) -> Result<Position, Error> {
        self.try_push(quantum, |encoder| {
            encode(encoder);
            Ok(())
        })
        .await
    }

    /// See [`Job::try_push`](crate::Job::try_push).
    pub async fn try_push<E: From<Error>>(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut Q::Encoder) -> Result<(), E>,
    ) -> Result<Position, E> {
        if self.skipping.is_some()
            && let Some(position) = self.skip().await?
        {
            return Ok(position);
        }
        let position = poll_fn(|cx| self.poll_accept(&quantum, cx.waker())).await?;
        self.encode(&quantum, || Piece::whole(&quantum), encode)?;
        Ok(position)
    }

    /// See [`Job::push_divisible`](crate::Job::push_divisible).
    pub async fn push_divisible(
        &mut self,
        quantum: Quantum<'_>,
        mut slices: Slices,
        mut encode: impl FnMut(&mut Q::Encoder, Range<u64>),
    ) -> Result<Position, Error> {
        if self.skipping.is_some()
            && let Some(position) = self.skip().await?
        {
            return Ok(position);
        }
        loop {
            let slice = poll_fn(|cx| self.poll_slice(&quantum, &mut slices, cx.waker())).await?;
            let len = slice.end - slice.start;
            let piece = || Piece::slice(&quantum, &slices, len);
            self.encode(&quantum, piece, |encoder| {
                encode(encoder, slice);
                Ok::<_, Error>(())
            })?;
            if slices.remaining().is_empty() {
                return Ok(self.position());
            }
        }
    }

    /// Whether the next quantum has been begun, with its items in their own order and not a scattered one.
    pub fn resumes_in_order(&self) -> bool {
        let begun = || self.link.ask(|machine| machine.accepted(self.local.id));
        self.unfinished
            .and_then(|_| begun())
            .is_some_and(|it| !it.is_scattered())
    }

    /// Whether this divisible quantum would be cut if it began a batch now. Ask where it costs something to be ready for a cut.
    pub fn would_cut(&self, quantum: Quantum<'_>, slices: &Slices) -> bool {
        self.link
            .ask(|machine| machine.would_cut(self.local.id, &quantum, slices))
    }

    /// Gives up the rest of a half-pushed quantum, so that the next can be pushed.
    pub fn drop_remaining_slices(&mut self) {
        self.unfinished = None;
        self.link
            .tell(|machine| machine.drop_remaining_slices(self.local.id));
    }

    /// See [`Job::stop_point`](crate::Job::stop_point).
    pub async fn stop_point(&mut self) -> Result<(), Error> {
        self.link
            .tell(|machine| machine.mark_stop_point(self.local.id));
        poll_fn(|cx| self.poll_check(cx.waker())).await
    }

    /// See [`Job::flush`](crate::Job::flush).
    pub async fn flush(&mut self) -> Result<(), Error> {
        poll_fn(|cx| {
            ready!(self.poll_close(cx.waker()))?;
            match &self.link {
                Link::Shared(job) => job.poll_sent(),
                Link::Inline(_) => Poll::Ready(Ok(())),
            }
        })
        .await
    }

    /// See [`Job::drain`](crate::Job::drain).
    pub async fn drain(&mut self) -> Result<(), Error> {
        poll_fn(|cx| self.poll_drain(cx.waker())).await
    }

    /// See [`Job::wait_for`](crate::Job::wait_for).
    pub async fn wait_for(&mut self, position: Position) -> Result<(), Error> {
        self.wait_timeout(position, Duration::MAX).await.map(drop)
    }

    /// See [`Job::wait_timeout`](crate::Job::wait_timeout).
    pub async fn wait_timeout(
        &mut self,
        position: Position,
        timeout: Duration,
    ) -> Result<bool, Error> {
        let id = self.local.id;
        let accepted = self.link.ask(|machine| machine.accepted(id));
        if let Some(accepted) = accepted.filter(|accepted| position > *accepted && !self.stopped) {
            return Err(Error::Argument(format!(
                "can't wait for {position}, since the job has only pushed {accepted}"
            )));
        }
        if accepted == Some(position) {
            self.local.record_wait();
        }
        let timeout_at = self.queue().now().saturating_add(timeout);
        self.link.tell(|machine| {
            machine.wait_for(id, position);
            if timeout < Duration::MAX {
                machine.poll_first();
            }
        });
        poll_fn(|cx| {
            self.local.timeout_at = timeout_at;
            let outcome = self.poll_steps(Some(cx.waker()));
            self.local.timeout_at = Duration::MAX;
            outcome
        })
        .await?;
        self.link.tell(|machine| machine.stop_waiting(id));
        Ok(self.is_done(position))
    }

    /// See [`Job::read_back`](crate::Job::read_back).
    pub async fn read_back<T>(
        &mut self,
        encode: impl FnOnce(&mut Q::Encoder) -> T,
    ) -> Result<T, Error> {
        let (result, _) = self.begin_read_back(encode).await?;
        self.drain().await.map(|()| result)
    }

    /// Stops the job for a fault that its queue met outside a command buffer, such as a failed
    /// map after a readback. It drains the job, and gives the error.
    pub async fn fail(&mut self, fault: Fault) -> Error {
        self.link
            .tell(|machine| machine.refused(self.local.id, fault));
        let drained = self.drain().await;
        drained.expect_err("a job that has failed ends in an error")
    }

    /// See [`Job::finish`](crate::Job::finish).
    pub async fn finish(mut self) -> Result<Report, Error> {
        poll_fn(|cx| self.poll_finish(cx.waker())).await
    }

    /// See [`Job::position`](crate::Job::position).
    pub fn position(&self) -> Position {
        let accepted = || self.link.ask(|machine| machine.accepted(self.local.id));
        self.skipping.or_else(accepted).unwrap_or_default()
    }

    /// See [`Job::is_submitted`](crate::Job::is_submitted).
    pub fn is_submitted(&self, position: Position) -> bool {
        Some(position)
            <= match &self.link {
                Link::Shared(job) => job.sent_to(),
                Link::Inline(inline) => inline.machine.submitted_to(self.local.id),
            }
    }

    /// See [`Job::is_done`](crate::Job::is_done).
    pub fn is_done(&self, position: Position) -> bool {
        position <= self.with_report(|report| report.position)
    }

    /// Whether a call has given the error that stopped it. The queue then holds none of its work.
    pub fn has_stopped(&self) -> bool {
        self.stopped
    }

    /// The report so far.
    pub fn report(&self) -> Report {
        self.with_report(Report::clone)
    }

    pub(super) fn with_report<T: Default>(&self, read: impl FnOnce(&Report) -> T) -> T {
        self.link
            .ask(|machine| machine.report(self.local.id).map(read))
            .unwrap_or_default()
    }

    /// What its scheduler knows it by.
    pub fn id(&self) -> JobId {
        self.local.id
    }

    /// Its scheduler's policy.
    pub fn policy(&self) -> Policy {
        self.link.ask(|machine| machine.policy())
    }

    /// The queue that it runs on.
    pub fn queue(&self) -> &Q {
        self.link.queue()
    }
}

impl<Q: WorkQueue> Drop for AsyncJob<'_, Q> {
    fn drop(&mut self) {
        if !self.readbacks.is_empty() {
            self.stop(&Error::Abandoned(Box::new(self.report())));
        }
        match &mut self.link {
            Link::Inline(inline) => drop(inline.machine.end(self.local.id)),
            Link::Shared(job) => job.leave(),
        }
    }
}

impl<Q: WorkQueue> fmt::Debug for AsyncJob<'_, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncJob")
            .field("position", &self.position())
            .field("report", &self.report())
            .finish_non_exhaustive()
    }
}
