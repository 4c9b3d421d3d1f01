use qslice_drain::{Error, MaybeSend, Policy, Position, Progress, Quantum, Recording, Report};

use crate::{context::Context, escrow::Escrow, queue::WgpuQueue};

/// A [`Job`](crate::Job) whose calls wait as futures, under any executor or in a browser. Natively
/// they are `Send` if their closures are.
///
/// Any of its futures may be dropped. A push that didn't complete has pushed nothing, except that
/// an upload or a divisible quantum keeps the slices that it had encoded: make the same call again,
/// with the same data, for the rest. Until then other pushes and reads are refused.
///
/// Under a bound it lets other tasks run a few times in each bound, even if it never has to wait.
#[derive(Debug)]
#[must_use = "quanta are only certain to run once the job is finished"]
pub struct AsyncJob<'a> {
    pub(crate) inner: qslice_drain::AsyncJob<'a, WgpuQueue>,
    pub(crate) context: Context,
    pub(crate) upload_cap: Option<u64>,
    /// Its index in the job, and a hash of its target.
    pub(crate) last_upload: Option<(u64, u64)>,
    pub(crate) escrow: Escrow,
}

impl<'a> AsyncJob<'a> {
    pub(crate) fn new(
        inner: qslice_drain::AsyncJob<'a, WgpuQueue>,
        context: &Context,
        policy: Policy,
    ) -> Self {
        Self {
            inner,
            context: context.clone(),
            upload_cap: policy.rule().upload_bytes(),
            last_upload: None,
            escrow: Escrow::default(),
        }
    }

    /// See [`Job::resume_at`](crate::Job::resume_at).
    pub fn resume_at(self, position: Position) -> Self {
        let inner = self.inner.resume_at(position);
        Self { inner, ..self }
    }

    /// See [`Job::on_progress`](crate::Job::on_progress).
    pub fn on_progress(self, observer: impl FnMut(&Progress) + MaybeSend + 'a) -> Self {
        let inner = self.inner.on_progress(observer);
        Self { inner, ..self }
    }

    /// See [`Job::record`](crate::Job::record).
    pub fn record(self, recording: &'a mut Recording) -> Self {
        let inner = self.inner.record(recording);
        Self { inner, ..self }
    }

    /// See [`Job::with_total`](crate::Job::with_total).
    pub fn with_total(self, quanta: u64) -> Self {
        let inner = self.inner.with_total(quanta);
        Self { inner, ..self }
    }

    /// See [`Job::compute`](crate::Job::compute).
    #[inline]
    pub async fn compute(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::ComputePass<'_>),
    ) -> Result<Position, Error> {
        let isolating = self.context.isolating;
        self.inner
            .push(quantum, |batch| encode(batch.pass(isolating)))
            .await
    }

    /// See [`Job::try_compute`](crate::Job::try_compute).
    #[inline]
    pub async fn try_compute<E: From<Error>>(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::ComputePass<'_>) -> Result<(), E>,
    ) -> Result<Position, E> {
        let isolating = self.context.isolating;
        self.inner
            .try_push(quantum, |batch| encode(batch.pass(isolating)))
            .await
    }

    /// See [`Job::encode`](crate::Job::encode).
    pub async fn encode(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::CommandEncoder),
    ) -> Result<Position, Error> {
        self.inner
            .push(quantum, |batch| encode(batch.commands()))
            .await
    }

    /// See [`Job::try_encode`](crate::Job::try_encode).
    pub async fn try_encode<E: From<Error>>(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::CommandEncoder) -> Result<(), E>,
    ) -> Result<Position, E> {
        self.inner
            .try_push(quantum, |batch| encode(batch.commands()))
            .await
    }

    /// See [`Job::stop_point`](crate::Job::stop_point).
    pub async fn stop_point(&mut self) -> Result<(), Error> {
        self.inner.stop_point().await
    }

    /// See [`Job::flush`](crate::Job::flush).
    pub async fn flush(&mut self) -> Result<(), Error> {
        self.inner.flush().await
    }

    /// See [`Job::drain`](crate::Job::drain).
    pub async fn drain(&mut self) -> Result<(), Error> {
        self.inner.drain().await
    }

    /// See [`Job::wait_for`](crate::Job::wait_for).
    pub async fn wait_for(&mut self, position: Position) -> Result<(), Error> {
        self.inner.wait_for(position).await
    }

    /// See [`Job::finish`](crate::Job::finish).
    pub async fn finish(self) -> Result<Report, Error> {
        self.inner.finish().await
    }

    /// See [`Job::position`](crate::Job::position).
    pub fn position(&self) -> Position {
        self.inner.position()
    }

    /// See [`Job::is_submitted`](crate::Job::is_submitted).
    pub fn is_submitted(&self, position: Position) -> bool {
        self.inner.is_submitted(position)
    }

    /// See [`Job::is_done`](crate::Job::is_done).
    pub fn is_done(&self, position: Position) -> bool {
        self.inner.is_done(position)
    }

    /// See [`Job::report`](crate::Job::report).
    pub fn report(&self) -> Report {
        self.inner.report()
    }
}
