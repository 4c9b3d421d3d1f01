use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    time::Duration,
};

use qslice_drain::{
    Error, MaybeSend, PauseToken, Position, Priority, Progress, Quantum, Recording, Report,
};

use super::{context::Context, escrow::Escrow, indirect::IndirectState, queue::WgpuQueue, wgpu};

/// A [`Job`](super::Job) whose calls wait as futures, under any executor or in a browser. Natively
/// they are `Send` if their closures are.
///
/// Any of its futures may be dropped. A push that didn't complete has pushed nothing, except that
/// one that is cut into slices keeps those that it had encoded: make the same call again,
/// with the same data, for the rest. Until then other pushes and reads are refused.
///
/// Under a bound it lets other tasks run a few times in each bound, even if it never has to wait.
#[derive(Debug)]
#[must_use = "quanta are only certain to run once the job is finished"]
pub struct AsyncJob<'a> {
    pub(crate) inner: qslice_drain::AsyncJob<'a, WgpuQueue>,
    pub(crate) context: Context,
    /// The index of the latest upload or dispatch, and a hash of its target.
    last_target: Option<(u64, u64)>,
    pub(crate) escrow: Escrow,
    /// That of the latest indirect dispatch, whose rest a later call may push.
    pub(crate) indirect: IndirectState,
}

impl<'a> AsyncJob<'a> {
    pub(crate) fn new(inner: qslice_drain::AsyncJob<'a, WgpuQueue>, context: &Context) -> Self {
        Self {
            inner,
            context: context.clone(),
            last_target: None,
            escrow: Escrow::default(),
            indirect: IndirectState::default(),
        }
    }

    /// Uploads or dispatches of one size may have one descriptor, so only the target tells the rest of
    /// an unfinished one from another.
    pub(crate) fn check_same_target(&mut self, target: impl Hash) -> Result<(), Error> {
        let (target, position) = (
            BuildHasherDefault::<DefaultHasher>::default().hash_one(target),
            self.position(),
        );
        let differs = |(index, other)| index == position.quanta() && other != target;
        if position.offset() > 0 && self.last_target.is_some_and(differs) {
            return Err(Error::Argument(
                "a quantum with another target is half pushed: make that call again first".into(),
            ));
        }
        self.last_target = Some((position.quanta(), target));
        Ok(())
    }

    /// See [`Job::resume_at`](super::Job::resume_at).
    pub fn resume_at(self, position: Position) -> Self {
        let inner = self.inner.resume_at(position);
        Self { inner, ..self }
    }

    /// See [`Job::skip_to`](super::Job::skip_to).
    pub fn skip_to(self, position: Position) -> Self {
        let inner = self.inner.skip_to(position);
        Self { inner, ..self }
    }

    /// See [`Job::on_progress`](super::Job::on_progress).
    pub fn on_progress(self, observer: impl FnMut(&Progress) + MaybeSend + 'a) -> Self {
        let inner = self.inner.on_progress(observer);
        Self { inner, ..self }
    }

    /// See [`Job::with_recording`](super::Job::with_recording).
    pub fn with_recording(self, recording: &'a mut Recording) -> Self {
        let inner = self.inner.with_recording(recording);
        Self { inner, ..self }
    }

    /// See [`Job::with_total`](super::Job::with_total).
    pub fn with_total(self, quanta: u64) -> Self {
        let inner = self.inner.with_total(quanta);
        Self { inner, ..self }
    }

    /// See [`Job::with_priority`](super::Job::with_priority).
    pub fn with_priority(self, priority: Priority) -> Self {
        let inner = self.inner.with_priority(priority);
        Self { inner, ..self }
    }

    /// See [`Job::with_pause`](super::Job::with_pause).
    pub fn with_pause(self, token: &PauseToken) -> Self {
        let inner = self.inner.with_pause(token);
        Self { inner, ..self }
    }

    /// See [`Job::with_deadline`](super::Job::with_deadline).
    pub fn with_deadline(self, from_now: Duration) -> Self {
        let inner = self.inner.with_deadline(from_now);
        Self { inner, ..self }
    }

    /// See [`Job::compute`](super::Job::compute).
    #[inline]
    pub async fn compute(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::ComputePass<'_>),
    ) -> Result<Position, Error> {
        let isolating = self.context.isolating;
        self.inner
            .push(quantum, |batch| {
                encode(batch.pass(quantum.kind(), isolating))
            })
            .await
    }

    /// See [`Job::try_compute`](super::Job::try_compute).
    #[inline]
    pub async fn try_compute<E: From<Error>>(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::ComputePass<'_>) -> Result<(), E>,
    ) -> Result<Position, E> {
        let isolating = self.context.isolating;
        self.inner
            .try_push(quantum, |batch| {
                encode(batch.pass(quantum.kind(), isolating))
            })
            .await
    }

    /// See [`Job::encode`](super::Job::encode).
    pub async fn encode(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::CommandEncoder),
    ) -> Result<Position, Error> {
        self.inner
            .push(quantum, |batch| {
                encode(batch.commands_for_quantum(quantum.kind()))
            })
            .await
    }

    /// See [`Job::try_encode`](super::Job::try_encode).
    pub async fn try_encode<E: From<Error>>(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::CommandEncoder) -> Result<(), E>,
    ) -> Result<Position, E> {
        self.inner
            .try_push(quantum, |batch| {
                encode(batch.commands_for_quantum(quantum.kind()))
            })
            .await
    }

    /// See [`Job::stop_point`](super::Job::stop_point).
    pub async fn stop_point(&mut self) -> Result<(), Error> {
        self.inner.stop_point().await
    }

    /// See [`Job::flush`](super::Job::flush).
    pub async fn flush(&mut self) -> Result<(), Error> {
        self.inner.flush().await
    }

    /// See [`Job::drain`](super::Job::drain).
    pub async fn drain(&mut self) -> Result<(), Error> {
        self.inner.drain().await
    }

    /// See [`Job::wait_for`](super::Job::wait_for).
    pub async fn wait_for(&mut self, position: Position) -> Result<(), Error> {
        self.inner.wait_for(position).await
    }

    /// See [`Job::wait_timeout`](super::Job::wait_timeout).
    pub async fn wait_timeout(
        &mut self,
        position: Position,
        timeout: Duration,
    ) -> Result<bool, Error> {
        self.inner.wait_timeout(position, timeout).await
    }

    /// See [`Job::finish`](super::Job::finish).
    pub async fn finish(self) -> Result<Report, Error> {
        self.inner.finish().await
    }

    /// See [`Job::position`](super::Job::position).
    pub fn position(&self) -> Position {
        self.inner.position()
    }

    /// See [`Job::is_submitted`](super::Job::is_submitted).
    pub fn is_submitted(&self, position: Position) -> bool {
        self.inner.is_submitted(position)
    }

    /// See [`Job::is_done`](super::Job::is_done).
    pub fn is_done(&self, position: Position) -> bool {
        self.inner.is_done(position)
    }

    /// See [`Job::report`](super::Job::report).
    pub fn report(&self) -> Report {
        self.inner.report()
    }
}
