use qslice_drain::{Error, Position, Progress, Quantum, Recording, Report};

use crate::queue::WgpuQueue;

/// A run of quanta with one order, one cancel token and one report.
///
/// Each push waits for room, calls its closure at once, and gives the position after its
/// quantum. `Ok` means accepted, not run. Once the job has stopped, every call gives the
/// [`Error`] that says why and how far it got.
///
/// End a job with [`finish`](Self::finish): dropping it waits for nothing, and drops the quanta
/// that are not submitted yet.
#[derive(Debug)]
#[must_use = "quanta are only certain to run once the job is finished"]
pub struct Job<'a> {
    pub(crate) inner: qslice_drain::Job<'a, WgpuQueue>,
    pub(crate) isolating: bool,
    pub(crate) upload_cap: Option<u64>,
}

impl<'a> Job<'a> {
    /// Calls `observer` for each drained batch, in order, from inside the job's own calls.
    pub fn on_progress(self, observer: impl FnMut(&Progress) + 'a) -> Self {
        let inner = self.inner.on_progress(observer);
        Self { inner, ..self }
    }

    /// Adds this job's quanta and their measured costs to `recording`, so that the simulator can
    /// replay them under other policies. It does nothing after the first push.
    pub fn record(self, recording: &'a mut Recording) -> Self {
        let inner = self.inner.record(recording);
        Self { inner, ..self }
    }

    /// Says how many quanta the job has in all. That only feeds [`Progress::total`].
    pub fn with_total(self, quanta: u64) -> Self {
        let inner = self.inner.with_total(quanta);
        Self { inner, ..self }
    }

    /// Pushes a quantum of dispatches. It shares a pass with its neighbours, so it must set
    /// its own pipeline and bindings.
    #[inline]
    pub fn compute(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::ComputePass<'_>),
    ) -> Result<Position, Error> {
        let isolating = self.isolating;
        self.inner
            .push(quantum, |batch| encode(batch.pass(isolating)))
    }

    /// Like [`compute`](Self::compute), with a closure that can fail. Its error is passed on,
    /// and stops the job as [`Error::Abandoned`] describes.
    #[inline]
    pub fn try_compute<E: From<Error>>(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::ComputePass<'_>) -> Result<(), E>,
    ) -> Result<Position, E> {
        let isolating = self.isolating;
        self.inner
            .try_push(quantum, |batch| encode(batch.pass(isolating)))
    }

    /// Pushes a quantum that takes the encoder: copies, or passes of its own.
    pub fn encode(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::CommandEncoder),
    ) -> Result<Position, Error> {
        self.inner.push(quantum, |batch| encode(batch.commands()))
    }

    /// Like [`encode`](Self::encode), with a closure that can fail. Its error is passed on,
    /// and stops the job as [`Error::Abandoned`] describes.
    pub fn try_encode<E: From<Error>>(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::CommandEncoder) -> Result<(), E>,
    ) -> Result<Position, E> {
        self.inner
            .try_push(quantum, |batch| encode(batch.commands()))
    }

    /// Marks a place where the job may stop, for work that must not be left half done, such as
    /// a token of a model that updates its state in place. Mark one before the first push too.
    ///
    /// From the first one on, a cancel runs on to the next stop point, which may take longer than
    /// the bound: see [`Report::cancel_time`]. A failure still stops the job where it happens.
    pub fn stop_point(&mut self) -> Result<(), Error> {
        self.inner.stop_point()
    }

    /// Submits the open batch, and doesn't wait for it to run. It may wait for room.
    ///
    /// Call this before the thread goes off to other work, and before any direct submit, write,
    /// map or destroy, which would overtake the open batch.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.inner.flush()
    }

    /// Submits the open batch, and waits until all that was pushed is done.
    pub fn drain(&mut self) -> Result<(), Error> {
        self.inner.drain()
    }

    /// Waits until all before `position` is done, so that its buffers can be reused.
    pub fn wait_for(&mut self, position: Position) -> Result<(), Error> {
        self.inner.wait_for(position)
    }

    /// Runs the job to its end, and gives its books.
    ///
    /// # Errors
    /// If the job stops first. A cancel that comes after the last submit stops nothing.
    pub fn finish(self) -> Result<Report, Error> {
        self.inner.finish()
    }

    /// The position after the last accepted quantum.
    pub fn position(&self) -> Position {
        self.inner.position()
    }

    /// Whether all before `position` is submitted.
    pub fn is_submitted(&self, position: Position) -> bool {
        self.inner.is_submitted(position)
    }

    /// Whether all before `position` is known to be done, so that its buffers can be reused.
    /// The job learns of completions inside its other calls, and always in a flush.
    pub fn is_done(&self, position: Position) -> bool {
        self.inner.is_done(position)
    }

    /// The books so far.
    pub fn report(&self) -> &Report {
        self.inner.report()
    }
}
