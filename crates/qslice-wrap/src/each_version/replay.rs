//! The thread that pushes a wrapped device's backlog to its job.

use std::{
    collections::VecDeque,
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    sync::Arc,
    task::{self, Poll, Wake, Waker},
    thread::{self, JoinHandle, Thread},
};

use parking_lot::Mutex;
use qslice_drain::{CancelToken, Error, Fault, PauseToken, Position, Quantum};

use super::{
    backlog::Next,
    command::{Command, Render, Work},
    context::{Context, Ending},
    on_wgpu::{AsyncJob, SharedScheduler},
    wgpu,
    wrapper::Wrapping,
};
use crate::uses::{Use, copy_marks, pass_on_marks};

/// The wrapped device and queue hold it, and their other objects don't.
#[derive(Debug)]
pub(super) struct ReplayThread {
    pub(super) context: Arc<Context>,
    pause: PauseToken,
    thread: Option<JoinHandle<()>>,
}

impl ReplayThread {
    pub(super) fn spawn(scheduler: &SharedScheduler, wrapping: &Wrapping) -> io::Result<Self> {
        let Wrapping {
            priority,
            pause,
            slicing,
            ..
        } = wrapping;
        let cancel = CancelToken::new();
        let (job, id) = scheduler.thread_job(&cancel);
        let (job, context) = (
            job.with_priority(*priority).with_pause(pause),
            Context::new(scheduler, id, cancel, slicing),
        );
        let thread = thread::Builder::new().name("qslice replay".into()).spawn({
            let (context, pause) = (context.clone(), pause.clone());
            move || Replay::new(&context, job).run(&pause)
        })?;
        context
            .backlog
            .replay_thread
            .get_or_init(|| thread.thread().clone());
        Ok(Self {
            context,
            pause: pause.clone(),
            thread: Some(thread),
        })
    }
}

impl Drop for ReplayThread {
    fn drop(&mut self) {
        if self.pause.is_paused() || thread::panicking() {
            self.context.cancel.cancel();
        }
        self.context.backlog.close();
        if let Some(thread) = self.thread.take().filter(|_| self.context.can_wait()) {
            // It catches its own panics, and all is done once it has ended.
            let _ = thread.join();
            if !thread::panicking() {
                let _ = self.context.poll(wgpu::wgt::PollType::wait_indefinitely());
            }
        }
    }
}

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
    pub(super) job: AsyncJob<'a>,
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
    fn new(context: &'a Context, job: AsyncJob<'a>) -> Self {
        let ends = Arc::new(Mutex::default());
        let job = job.on_progress({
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

    fn run(mut self, pause: &PauseToken) {
        let outcome = catch_unwind(AssertUnwindSafe(|| self.work_off_backlog(pause)));
        let outcome = outcome.unwrap_or_else(|panic| {
            let message = Fault::panic_message(&*panic);
            Err(Error::Argument(format!(
                "the thread that replays its work panicked: {message}"
            )))
        });
        *self.context.ending.lock() = Ending {
            report: self.job.report(),
            error: outcome.clone().err(),
        };
        if let Err(error) = outcome {
            self.context.loss.failed(&error);
            self.context.backlog.fail(error);
        }
    }

    fn work_off_backlog(&mut self, pause: &PauseToken) -> Result<(), Error> {
        let (backlog, mut replayed, mut is_drained) = (&self.context.backlog, 0, true);
        loop {
            match backlog.next(std::mem::take(&mut replayed), pause) {
                Next::Entry {
                    number,
                    bytes,
                    work,
                } => {
                    (self.number, replayed, is_drained) = (number, bytes, false);
                    self.replay(&work)?;
                    let end = (self.position, number);
                    Ends::update(&self.ends, self.context, |ends| ends.pending.push_back(end));
                }
                Next::Nothing if is_drained => thread::park(),
                Next::Closed if is_drained && !backlog.is_destroyed() => return Ok(()),
                next => {
                    let has_news = || matches!(next, Next::Nothing) && backlog.has_news();
                    is_drained = block_on(&self.waker, self.job.drain(), has_news)
                        .transpose()?
                        .is_some();
                }
            }
        }
    }

    /// Makes a push that a discard doesn't drop.
    pub(super) fn push(
        &mut self,
        push: impl AsyncFnOnce(&mut AsyncJob<'a>) -> Result<Position, Error>,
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
                self.push(async |job| job.write_texture(corner.info(), data, *layout, *size).await)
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
