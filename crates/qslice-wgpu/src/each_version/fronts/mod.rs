//! The public types of job. They differ only in how they wait: a thread blocks, a task awaits, and a frame tries once.

mod calls;

use std::{
    ops::Range,
    task::{Poll, Waker},
    time::Duration,
};

use bytemuck::{NoUninit, Pod};
#[cfg(not(target_family = "wasm"))]
use futures_lite::future::block_on;
use qslice_drain::{Error, Position, Quantum, Report, Slices, job_methods};

use self::calls::{pushes, settings, waiting_calls};
use super::{
    Bindings, Pipeline, RecordedPass, Refused, Slice, Ticket, Transfer, job::WgpuJob,
    scopes::now_or_never, wgpu,
};

/// A run of quanta with one order, one cancel token and one report. Its calls block.
///
/// Each push waits for room, calls its closure at once, and gives the position after its
/// quantum. `Ok` means accepted, not run. Once the job has stopped, every call gives the
/// [`Error`] that says why and how far it got.
///
/// End a job with [`finish`](Self::finish): dropping it waits for nothing, and drops the quanta
/// that are not submitted yet.
#[cfg(not(target_family = "wasm"))]
#[derive(Debug)]
#[must_use = "quanta are only certain to run once the job is finished"]
pub struct Job<'a> {
    pub(crate) job: WgpuJob<'a>,
}

#[cfg(not(target_family = "wasm"))]
macro_rules! blocking {
    ($front:ident, $($call:tt)*) => { block_on($front.job.$($call)*) };
}

#[cfg(not(target_family = "wasm"))]
impl<'a> Job<'a> {
    pushes!(blocking, Position);
    waiting_calls!(blocking);
    job_methods!(blocking with block_on: job.inner);
    settings!();
}

/// A [`Job`] whose calls wait as futures, under any executor or in a browser. Natively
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
    pub(super) job: WgpuJob<'a>,
}

macro_rules! awaiting {
    ($front:ident, $($call:tt)*) => { $front.job.$($call)*.await };
}

impl<'a> AsyncJob<'a> {
    pushes!(awaiting, Position, async);
    waiting_calls!(awaiting, async);
    job_methods!(async: job.inner);
    settings!();
}

/// A job that runs beside a renderer on one queue. None of its calls waits for the GPU.
///
/// Call [`pump`](Self::pump) once a frame, after the frame's own submit. Dropping the job drops
/// the quanta that are not submitted yet.
#[derive(Debug)]
#[must_use = "it runs only when it is pumped"]
pub struct FrameJob<'a> {
    pub(super) job: WgpuJob<'a>,
}

impl<'a> FrameJob<'a> {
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
        self.job.inner.begin_frame(allowance)?;
        let fed = feed(&mut Frame {
            job: &mut self.job,
            spent: false,
        });
        let ended = self.job.inner.end_frame();
        fed.and_then(|value| ended.map(|()| value))
    }

    settings!();
}

/// One frame's share of a [`FrameJob`].
///
/// A call that gives `None` found no more room in this frame: make the same call in the next.
/// So do all calls after it. Its closure was not called, except that an upload or a
/// divisible quantum may have had some of its slices taken, and goes on from there.
///
/// Frames are rendered between the slices of a dispatch, a pass or a copy. So keep its inputs as they are, and
/// don't use its outputs, until [`FrameJob::is_submitted`] holds for its position.
#[derive(Debug)]
pub struct Frame<'f, 'a> {
    job: &'f mut WgpuJob<'a>,
    /// Whether a call has given `None`, so that no later one may overtake it.
    spent: bool,
}

macro_rules! attempting {
    ($front:ident, $($call:tt)*) => { attempt(&mut $front.spent, $front.job.$($call)*) };
}

impl Frame<'_, '_> {
    pushes!(attempting, Option<Position>);

    /// See [`AsyncJob::push_finished`]. The buffer is asked for only once there is room.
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

    /// See [`AsyncJob::stop_point`]. It needs no room.
    pub fn stop_point(&mut self) -> Result<(), Error> {
        if self.spent {
            return Ok(());
        }
        now_or_never(self.job.inner.stop_point()).unwrap_or(Ok(()))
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
        self.job.inner.position()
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
