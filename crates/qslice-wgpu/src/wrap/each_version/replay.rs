//! Pushes the backlog of one queue to its job.

use crate::panics::caught;
use std::{
    collections::VecDeque,
    pin::pin,
    sync::Arc,
    task::{self, Poll, Wake, Waker},
    thread::{self, Thread},
};

use parking_lot::Mutex;
use qslice_drain::{Error, Position, Quantum};

use super::{
    backlog::Next,
    command::{Command, Render, Work},
    context::{Context, Ending},
    on_wgpu::{job::WgpuJob, transfer::texture_from},
    wgpu,
};
use crate::wrap::{
    resource::QueueId,
    uses::{Use, copy_marks, pass_on_marks},
};

/// Turns the job's progress into that of the backlog.
#[derive(Default)]
struct Ends {
    /// The job's position after each entry that isn't done, with the entry's number.
    pending: VecDeque<(Position, u64)>,
    reached: Position,
}

impl Ends {
    fn update(this: &Mutex<Self>, context: &Context, change: impl FnOnce(&mut Self)) {
        let mut this = this.lock();
        change(&mut this);
        let done = this
            .pending
            .partition_point(|(position, _)| *position <= this.reached);
        let latest = this.pending.drain(..done).next_back();
        drop(this);
        if let Some((_, number)) = latest {
            context.backlog.set_done(number);
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Blocks on a future, or drops it once it has to wait and `gives_up` says so.
#[inline]
pub(super) fn block_on<T>(
    waker: &Waker,
    future: impl Future<Output = T>,
    gives_up: impl Fn() -> bool,
) -> Option<T> {
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut task::Context::from_waker(waker)) {
            Poll::Ready(value) => return Some(value),
            Poll::Pending if gives_up() => return None,
            Poll::Pending => thread::park(),
        }
    }
}

pub(super) struct Replay<'a> {
    pub(super) context: &'a Context,
    pub(super) job: WgpuJob<'a>,
    pub(super) waker: Waker,
    ends: Arc<Mutex<Ends>>,
    /// The job's position after its latest push.
    pub(super) position: Position,
    /// The number of the entry that is being replayed.
    pub(super) number: u64,
    /// A bit for each index at which the batch's open pass may have a bind group.
    pub(super) bound_groups: u8,
    /// One that does nothing. Metal skips a pass without a dispatch, and so its timestamps.
    pub(super) filler: Option<wgpu::ComputePipeline>,
}

impl<'a> Replay<'a> {
    pub(super) fn new(context: &'a Context, mut job: WgpuJob<'a>) -> Self {
        let ends = Arc::new(Mutex::default());
        job.inner = job.inner.on_progress({
            let ends = ends.clone();
            move |progress| {
                Ends::update(&ends, context, |ends| ends.reached = progress.positions.end)
            }
        });
        Self {
            context,
            job,
            waker: Arc::new(Unpark(thread::current())).into(),
            ends,
            position: Position::default(),
            number: 0,
            bound_groups: 0,
            filler: None,
        }
    }

    pub(super) fn run(mut self, queue: QueueId) {
        let outcome = caught(|| self.work_off_backlog(queue));
        let outcome = outcome.unwrap_or_else(|message| {
            Err(Error::Argument(format!(
                "the thread that replays its work panicked: {message}"
            )))
        });
        let context = self.context;
        // The other queue's failure cancels this job.
        let earlier = context.backlog.error();
        *context.endings[queue].lock() = Ending {
            report: self.job.inner.report(),
            error: earlier.clone().or(outcome.clone().err()),
        };
        if let (Err(error), None) = (outcome, earlier) {
            context.loss.failed(&error);
            context.backlog.fail(error);
            context.cancel.cancel();
        }
    }

    fn work_off_backlog(&mut self, queue: QueueId) -> Result<(), Error> {
        let (backlog, mut replayed, mut is_drained) = (&self.context.backlog, 0, true);
        loop {
            match backlog.next(queue, std::mem::take(&mut replayed)) {
                Next::Entry(entry) => {
                    (self.number, replayed, is_drained) = (entry.number, entry.bytes, false);
                    self.replay(&entry.work)?;
                    let end = (self.position, entry.number);
                    Ends::update(&self.ends, self.context, |ends| ends.pending.push_back(end));
                }
                Next::Failed(error) => return Err(error),
                Next::Nothing if is_drained => thread::park(),
                Next::Closed if is_drained && !backlog.is_destroyed() => return Ok(()),
                next => {
                    let has_news = || matches!(next, Next::Nothing) && backlog.has_news(queue);
                    is_drained = block_on(&self.waker, self.job.inner.drain(), has_news)
                        .transpose()?
                        .is_some();
                }
            }
        }
    }

    /// Makes a push that a discard doesn't drop.
    pub(super) fn push(
        &mut self,
        push: impl AsyncFnOnce(&mut WgpuJob<'a>) -> Result<Position, Error>,
    ) -> Result<(), Error> {
        self.position =
            block_on(&self.waker, push(&mut self.job), || false).unwrap_or(Ok(self.position))?;
        Ok(())
    }

    /// There are no marks until the first discard.
    fn pass_on_marks(&self, uses: &[Use]) {
        if self.context.backlog.discarded() > 0 {
            pass_on_marks(uses, false);
        }
    }

    /// A copy's uses are its target and its source, and a clear has only a target.
    fn copy_marks(&self, uses: &[Use]) {
        match uses {
            [target, source] if self.context.backlog.discarded() > 0 => copy_marks(source, target),
            _ => self.pass_on_marks(uses),
        }
    }

    fn replay(&mut self, work: &Work) -> Result<(), Error> {
        match work {
            Work::Submit(commands) => commands
                .iter()
                .try_for_each(|command| self.replay_command(command)),
            Work::WriteBuffer {
                buffer,
                target,
                data,
            } => {
                self.pass_on_marks(std::slice::from_ref(target));
                self.push(async |job| job.write_buffer(buffer, target.range.start, data).await)
            }
            Work::WriteTexture {
                corner,
                target,
                data,
                layout,
                size,
            } => {
                self.pass_on_marks(std::slice::from_ref(target));
                self.push(async |job| {
                    job.write_texture(texture_from(corner, 0, 0), data, *layout, *size)
                        .await
                })
            }
        }
    }

    fn replay_command(&mut self, command: &Command) -> Result<(), Error> {
        match command {
            Command::Compute(pass) => self.replay_pass(pass),
            Command::Render(render) => self.replay_render(render),
            Command::Transfer(transfer) => {
                self.copy_marks(&transfer.uses);
                self.push(async |job| job.transfer(&transfer.real).await)
            }
            Command::Whole(whole) => {
                self.pass_on_marks(&whole.uses);
                let quantum = Quantum::new(&whole.kind).work(whole.work);
                self.push(async |job| job.encode(quantum, &whole.encode).await)
            }
        }
    }

    fn replay_render(&mut self, render: &Render) -> Result<(), Error> {
        self.pass_on_marks(&render.uses);
        let mut plan = render.pass.plan();
        if let Some(cause) = render.refusal
            && plan.take().is_some()
        {
            self.context.slicing.warn_of_pass(&render.label, cause);
        }
        self.push(async |job| {
            job.render_by(Quantum::new(&render.kind), &render.pass, plan)
                .await
        })
    }
}
