//! A job in a frame loop.

use std::{
    ops::Range,
    task::{Poll, Waker},
    time::Duration,
};

use bytemuck::{NoUninit, Pod};
use futures_lite::future::{block_on, poll_once};
use qslice_drain::{
    Error, MaybeSend, PauseToken, Position, Priority, Progress, Quantum, Report, Slices,
};

use super::{AsyncJob, Bindings, Pipeline, RecordedPass, Slice, Ticket, Transfer, wgpu};

/// A job that runs beside a renderer on one queue. None of its calls waits for the GPU.
///
/// Call [`pump`](Self::pump) once a frame, after the frame's own submit. Dropping the job drops
/// the quanta that are not submitted yet.
#[derive(Debug)]
#[must_use = "it runs only when it is pumped"]
pub struct FrameJob<'a>(pub(crate) AsyncJob<'a>);

impl<'a> FrameJob<'a> {
    /// See [`Job::resume_at`](super::Job::resume_at).
    pub fn resume_at(self, position: Position) -> Self {
        Self(self.0.resume_at(position))
    }

    /// See [`Job::on_progress`](super::Job::on_progress).
    pub fn on_progress(self, observer: impl FnMut(&Progress) + MaybeSend + 'a) -> Self {
        Self(self.0.on_progress(observer))
    }

    /// See [`Job::with_total`](super::Job::with_total).
    pub fn with_total(self, quanta: u64) -> Self {
        Self(self.0.with_total(quanta))
    }

    /// See [`Job::with_priority`](super::Job::with_priority).
    pub fn with_priority(self, priority: Priority) -> Self {
        Self(self.0.with_priority(priority))
    }

    /// See [`Job::with_pause`](super::Job::with_pause).
    pub fn with_pause(self, token: &PauseToken) -> Self {
        Self(self.0.with_pause(token))
    }

    /// See [`Job::with_deadline`](super::Job::with_deadline).
    pub fn with_deadline(self, from_now: Duration) -> Self {
        Self(self.0.with_deadline(from_now))
    }

    /// Gives the job `allowance` of the queue's time, after the work that is there. `feed` pushes
    /// until the [`Frame`] says no more, and its result is passed on.
    ///
    /// The policy needs a bound, which caps the allowance: one frame's length is a good one.
    /// Without a bound nothing predicts costs, and the allowance only limits the time spent encoding.
    ///
    /// # Errors
    /// If `feed` fails, or the job has stopped. After a cancel, pumps succeed until the job has
    /// reached a stop point, if it marks any, and the queue holds none of its work.
    pub fn pump<T>(
        &mut self,
        allowance: Duration,
        feed: impl FnOnce(&mut Frame<'_, 'a>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.0.inner.begin_frame(allowance)?;
        let fed = feed(&mut Frame {
            job: &mut self.0,
            spent: false,
        });
        let ended = self.0.inner.end_frame();
        fed.and_then(|value| ended.map(|()| value))
    }

    /// See [`Job::take_unsubmitted`](super::Job::take_unsubmitted).
    pub fn take_unsubmitted(&mut self) -> Vec<wgpu::CommandBuffer> {
        self.0.take_unsubmitted()
    }

    /// The position after the last accepted quantum.
    pub fn position(&self) -> Position {
        self.0.position()
    }

    /// Whether all before `position` is submitted, so that the next frame comes after it.
    pub fn is_submitted(&self, position: Position) -> bool {
        self.0.is_submitted(position)
    }

    /// Whether all before `position` is known to be done.
    pub fn is_done(&self, position: Position) -> bool {
        self.0.is_done(position)
    }

    /// The report so far.
    pub fn report(&self) -> Report {
        self.0.report()
    }
}

/// One frame's share of a [`FrameJob`].
///
/// A call that gives `None` found no more room in this frame: make the same call in the next.
/// So do all calls after it. Its closure was not called, except that an upload or a
/// divisible quantum may have had some of its slices taken, and goes on from there.
#[derive(Debug)]
pub struct Frame<'f, 'a> {
    job: &'f mut AsyncJob<'a>,
    /// Whether a call has given `None`, so that no later one may overtake it.
    spent: bool,
}

impl Frame<'_, '_> {
    /// See [`Job::compute`](super::Job::compute).
    pub fn compute(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::ComputePass<'_>),
    ) -> Result<Option<Position>, Error> {
        attempt(&mut self.spent, self.job.compute(quantum, encode))
    }

    /// See [`Job::encode`](super::Job::encode).
    pub fn encode(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::CommandEncoder),
    ) -> Result<Option<Position>, Error> {
        attempt(&mut self.spent, self.job.encode(quantum, encode))
    }

    /// See [`Job::try_compute`](super::Job::try_compute).
    pub fn try_compute<E: From<Error>>(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::ComputePass<'_>) -> Result<(), E>,
    ) -> Result<Option<Position>, E> {
        attempt(&mut self.spent, self.job.try_compute(quantum, encode))
    }

    /// See [`Job::try_encode`](super::Job::try_encode).
    pub fn try_encode<E: From<Error>>(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::CommandEncoder) -> Result<(), E>,
    ) -> Result<Option<Position>, E> {
        attempt(&mut self.spent, self.job.try_encode(quantum, encode))
    }

    /// See [`Job::dispatch`](super::Job::dispatch).
    ///
    /// Frames are rendered between its slices. So keep its inputs as they are, and don't use its
    /// outputs, until [`FrameJob::is_submitted`] holds for its position.
    pub fn dispatch(
        &mut self,
        quantum: Quantum<'_>,
        pipeline: &Pipeline,
        groups: &[&Bindings],
        workgroups: [u32; 3],
    ) -> Result<Option<Position>, Error> {
        attempt(
            &mut self.spent,
            self.job.dispatch(quantum, pipeline, groups, workgroups),
        )
    }

    /// See [`Job::dispatch_indirect`](super::Job::dispatch_indirect), and [`dispatch`](Self::dispatch) for what frames may use meanwhile.
    pub fn dispatch_indirect(
        &mut self,
        quantum: Quantum<'_>,
        pipeline: &Pipeline,
        groups: &[&Bindings],
        buffer: &wgpu::Buffer,
        offset: u64,
    ) -> Result<Option<Position>, Error> {
        attempt(
            &mut self.spent,
            self.job
                .dispatch_indirect(quantum, pipeline, groups, buffer, offset),
        )
    }

    /// See [`Job::render`](super::Job::render), and [`dispatch`](Self::dispatch) for what frames may use meanwhile.
    pub fn render(
        &mut self,
        quantum: Quantum<'_>,
        pass: &RecordedPass,
    ) -> Result<Option<Position>, Error> {
        attempt(&mut self.spent, self.job.render(quantum, pass))
    }

    /// See [`Job::transfer`](super::Job::transfer), and [`dispatch`](Self::dispatch) for what frames may use meanwhile.
    pub fn transfer(&mut self, transfer: &Transfer) -> Result<Option<Position>, Error> {
        attempt(&mut self.spent, self.job.transfer(transfer))
    }

    /// See [`Job::compute_divisible`](super::Job::compute_divisible).
    pub fn compute_divisible(
        &mut self,
        quantum: Quantum<'_>,
        slices: Slices,
        encode: impl FnMut(&mut wgpu::ComputePass<'_>, &Slice<'_>),
    ) -> Result<Option<Position>, Error> {
        attempt(
            &mut self.spent,
            self.job.compute_divisible(quantum, slices, encode),
        )
    }

    /// See [`Job::write_buffer`](super::Job::write_buffer).
    pub fn write_buffer<T: NoUninit>(
        &mut self,
        buffer: &wgpu::Buffer,
        offset: u64,
        data: &[T],
    ) -> Result<Option<Position>, Error> {
        attempt(&mut self.spent, self.job.write_buffer(buffer, offset, data))
    }

    /// See [`Job::write_texture`](super::Job::write_texture).
    pub fn write_texture(
        &mut self,
        texture: wgpu::TexelCopyTextureInfo<'_>,
        data: &[u8],
        layout: wgpu::TexelCopyBufferLayout,
        size: wgpu::Extent3d,
    ) -> Result<Option<Position>, Error> {
        attempt(
            &mut self.spent,
            self.job.write_texture(texture, data, layout, size),
        )
    }

    /// See [`Job::push_finished`](super::Job::push_finished). The buffer is asked for only once there is room.
    pub fn push_finished(
        &mut self,
        quantum: Quantum<'_>,
        buffer: impl FnOnce() -> wgpu::CommandBuffer,
    ) -> Result<Option<Position>, Error> {
        attempt(
            &mut self.spent,
            self.job.push_finished_with(quantum, || Some(buffer())),
        )
    }

    /// Begins to read a whole buffer, after all that was pushed. It needs `COPY_SRC`.
    ///
    /// It is one copy, so that no frame's rendering comes in the middle of it. Read a buffer that
    /// would take longer than a frame in ranges.
    pub fn read<T: Pod>(&mut self, buffer: &wgpu::Buffer) -> Result<Option<Ticket<T>>, Error> {
        self.read_range(buffer, 0..buffer.size())
    }

    /// Like [`read`](Self::read), for a range of bytes whose ends are multiples of 4.
    pub fn read_range<T: Pod>(
        &mut self,
        buffer: &wgpu::Buffer,
        bytes: Range<u64>,
    ) -> Result<Option<Ticket<T>>, Error> {
        attempt(&mut self.spent, self.job.begin_read(buffer, bytes))
    }

    /// See [`Job::stop_point`](super::Job::stop_point). It needs no room.
    pub fn stop_point(&mut self) -> Result<(), Error> {
        if self.spent {
            return Ok(());
        }
        now_or_never(self.job.stop_point()).unwrap_or(Ok(()))
    }

    /// Submits the open batch, and gives the report once all that was pushed is done.
    pub fn finish(&mut self) -> Result<Option<Report>, Error> {
        if self.spent {
            return Ok(None);
        }
        match self.job.inner.poll_finish(Waker::noop()) {
            Poll::Ready(result) => result.map(Some),
            Poll::Pending => Ok(None),
        }
    }

    /// The position after the last accepted quantum. Its `quanta()` is the index of the next.
    pub fn position(&self) -> Position {
        self.job.position()
    }
}

fn attempt<T, E>(
    spent: &mut bool,
    call: impl Future<Output = Result<T, E>>,
) -> Result<Option<T>, E> {
    let outcome = if *spent { None } else { now_or_never(call) };
    *spent = outcome.is_none();
    outcome.transpose()
}

pub(crate) fn now_or_never<T>(future: impl Future<Output = T>) -> Option<T> {
    block_on(poll_once(future))
}
