use std::{ops::Range, time::Duration};

use bytemuck::{NoUninit, Pod};
use futures_lite::future::block_on;
use qslice_drain::{
    Error, MaybeSend, PauseToken, Position, Priority, Progress, Quantum, Recording, Report, Slices,
};

use super::{AsyncJob, Bindings, Pipeline, RecordedPass, Refused, Slice, Transfer, wgpu};

/// A run of quanta with one order, one cancel token and one report. Its calls block.
///
/// Each push waits for room, calls its closure at once, and gives the position after its
/// quantum. `Ok` means accepted, not run. Once the job has stopped, every call gives the
/// [`Error`] that says why and how far it got.
///
/// End a job with [`finish`](Self::finish): dropping it waits for nothing, and drops the quanta
/// that are not submitted yet.
#[derive(Debug)]
#[must_use = "quanta are only certain to run once the job is finished"]
pub struct Job<'a>(pub(crate) AsyncJob<'a>);

impl<'a> Job<'a> {
    /// Goes on from where another job stopped. Push from the quantum with the index
    /// `position.quanta()`: if that one is divisible, its finished part is left out. Positions
    /// count on from there. It does nothing after the first push. If the offset lies past the end
    /// of that quantum's range, its push is refused.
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

    /// Pushes a quantum of dispatches. It shares a pass with its neighbours, so it must set
    /// its own pipeline and bindings.
    #[inline]
    pub fn compute(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::ComputePass<'_>),
    ) -> Result<Position, Error> {
        block_on(self.0.compute(quantum, encode))
    }

    /// Like [`compute`](Self::compute), with a closure that can fail. Its error is passed on,
    /// and stops the job as [`Error::Abandoned`] describes.
    #[inline]
    pub fn try_compute<E: From<Error>>(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::ComputePass<'_>) -> Result<(), E>,
    ) -> Result<Position, E> {
        block_on(self.0.try_compute(quantum, encode))
    }

    /// Pushes a quantum that takes the encoder: copies, or passes of its own. It counts as one of
    /// the 256 passes that a batch may hold, so on Metal give it no more than two.
    pub fn encode(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::CommandEncoder),
    ) -> Result<Position, Error> {
        block_on(self.0.encode(quantum, encode))
    }

    /// Like [`encode`](Self::encode), with a closure that can fail. Its error is passed on,
    /// and stops the job as [`Error::Abandoned`] describes.
    pub fn try_encode<E: From<Error>>(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::CommandEncoder) -> Result<(), E>,
    ) -> Result<Position, E> {
        block_on(self.0.try_encode(quantum, encode))
    }

    /// Pushes one dispatch of `workgroups`, and cuts it into slices if it is too long for the policy.
    ///
    /// `groups` come from [`Pipeline::bind_group`], in any order. A dispatch that is known to fit
    /// runs whole, with the original shader, and the first of each kind starts with small slices.
    /// Each slice has workgroups from all over the grid, so uneven cost doesn't matter.
    /// Its cost is taken to follow the quantum's work figure or, without one, its number of
    /// workgroups. It is a divisible quantum, unless its pipeline has a [refusal](Pipeline::refusal).
    ///
    /// # Errors
    /// [`Error::Argument`] if the device allows fewer workgroups in one dimension, or a group can't
    /// serve the rewritten shader.
    pub fn dispatch(
        &mut self,
        quantum: Quantum<'_>,
        pipeline: &Pipeline,
        groups: &[&Bindings],
        workgroups: [u32; 3],
    ) -> Result<Position, Error> {
        block_on(self.0.dispatch(quantum, pipeline, groups, workgroups))
    }

    /// Like [`dispatch`](Self::dispatch), with the workgroups that `buffer` holds at `offset` when it runs.
    ///
    /// Nothing is read back, and the buffer needs only `INDIRECT`. To resume, it must hold the same numbers.
    pub fn dispatch_indirect(
        &mut self,
        quantum: Quantum<'_>,
        pipeline: &Pipeline,
        groups: &[&Bindings],
        buffer: &wgpu::Buffer,
        offset: u64,
    ) -> Result<Position, Error> {
        block_on(
            self.0
                .dispatch_indirect(quantum, pipeline, groups, buffer, offset),
        )
    }

    /// Pushes one render pass, and cuts it into slices if it is too long for the policy.
    ///
    /// Each pixel gets the same fragments in the same order. Only the last slice resolves. The first pass of each
    /// kind starts with small slices, and one that is known to fit runs whole. So does one with a
    /// [refusal](RecordedPass::refusal), and any on a device whose vertex shaders may write to storage.
    pub fn render(&mut self, quantum: Quantum<'_>, pass: &RecordedPass) -> Result<Position, Error> {
        block_on(self.0.render(quantum, pass))
    }

    /// Pushes a copy or a clear as one quantum, and cuts it into slices if it is too long for the policy.
    pub fn transfer(&mut self, transfer: &Transfer) -> Result<Position, Error> {
        block_on(self.0.transfer(transfer))
    }

    /// Pushes a divisible quantum, for a shader that is written to run in slices. For any other, see
    /// [`dispatch`](Self::dispatch).
    ///
    /// `encode` is called for slices that fit the policy, starting small. They come in order
    /// and cover the range exactly once. An item's result must not depend on where the cuts
    /// fall. See [`SliceUniform`](super::SliceUniform) for the shader's side.
    ///
    /// # Errors
    /// [`Error::Argument`] if the range ends past `u32::MAX`, which a shader couldn't count to.
    pub fn compute_divisible(
        &mut self,
        quantum: Quantum<'_>,
        slices: Slices,
        encode: impl FnMut(&mut wgpu::ComputePass<'_>, &Slice<'_>),
    ) -> Result<Position, Error> {
        block_on(self.0.compute_divisible(quantum, slices, encode))
    }

    /// Pushes an upload that runs after all earlier quanta and before all later ones, unlike
    /// [`wgpu::Queue::write_buffer`]. It counts as one quantum of the kind `"write_buffer"`.
    ///
    /// # Errors
    /// [`Error::Argument`] unless the buffer has `COPY_DST` and room, and the offset and the
    /// data's size in bytes are multiples of 4.
    pub fn write_buffer<T: NoUninit>(
        &mut self,
        buffer: &wgpu::Buffer,
        offset: u64,
        data: &[T],
    ) -> Result<Position, Error> {
        block_on(self.0.write_buffer(buffer, offset, data))
    }

    /// Pushes an ordered upload to a texture. The arguments are those of
    /// [`wgpu::Queue::write_texture`], so rows need no alignment. It counts as one quantum of
    /// the kind `"write_texture"`.
    ///
    /// # Errors
    /// [`Error::Argument`] unless the texture has `COPY_DST` and room, and the layout
    /// describes `size` texels within `data`.
    pub fn write_texture(
        &mut self,
        texture: wgpu::TexelCopyTextureInfo<'_>,
        data: &[u8],
        layout: wgpu::TexelCopyBufferLayout,
        size: wgpu::Extent3d,
    ) -> Result<Position, Error> {
        block_on(self.0.write_texture(texture, data, layout, size))
    }

    /// Waits for all that was pushed, and reads a whole buffer. It needs `COPY_SRC`.
    ///
    /// A read is not a quantum, and has command buffers of its own. One of over 256 KiB is cut into
    /// slices that keep the bound, so a cancel can stop it. Other work on the queue may run between
    /// them. For a buffer that such work writes, copy it in one [`encode`](Self::encode) and read the copy.
    pub fn read<T: Pod>(&mut self, buffer: &wgpu::Buffer) -> Result<Vec<T>, Error> {
        block_on(self.0.read(buffer))
    }

    /// Like [`read`](Self::read), for a range of bytes whose ends are multiples of 4.
    pub fn read_range<T: Pod>(
        &mut self,
        buffer: &wgpu::Buffer,
        bytes: Range<u64>,
    ) -> Result<Vec<T>, Error> {
        block_on(self.0.read_range(buffer, bytes))
    }

    /// Pushes a command buffer that was finished elsewhere, as one quantum. It shares a submit
    /// with its neighbours.
    ///
    /// # Errors
    /// If the job has stopped. The error gives back this buffer, and any earlier ones that were
    /// accepted and never submitted. After a failure, those within the batch that failed may be gone.
    pub fn push_finished(
        &mut self,
        quantum: Quantum<'_>,
        buffer: wgpu::CommandBuffer,
    ) -> Result<Position, Refused> {
        block_on(self.0.push_finished(quantum, buffer))
    }

    /// Once another call has said that the job stopped, this gives back the finished command
    /// buffers that it never submitted, in order. To be able to ask, [`drain`](Self::drain) before
    /// [`finish`](Self::finish).
    pub fn take_unsubmitted(&mut self) -> Vec<wgpu::CommandBuffer> {
        self.0.take_unsubmitted()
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
    /// Call this before the thread goes off to other work, and before any direct submit, write,
    /// map or destroy, which would overtake the open batch.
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
}
