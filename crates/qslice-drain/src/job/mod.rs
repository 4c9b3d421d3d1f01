//! Jobs. There is one implementation, written as polls, which either kind of scheduler backs.

mod asynchronous;
mod blocking;
mod inline;
mod polls;
mod pump;
mod readback;

use std::time::Duration;

pub(crate) use self::inline::Inline;
pub use self::{asynchronous::AsyncJob, blocking::Job, readback::Readback};
use crate::{
    CancelToken, JobId, Machine, Progress, WorkQueue, recording::Recorder, shared::Member,
};

/// `Send`, except on WebAssembly, where nothing leaves its thread.
#[cfg(not(target_family = "wasm"))]
pub trait MaybeSend: Send {}
#[cfg(not(target_family = "wasm"))]
impl<T: Send> MaybeSend for T {}

/// `Send`, except on WebAssembly, where nothing leaves its thread.
#[cfg(target_family = "wasm")]
pub trait MaybeSend {}
#[cfg(target_family = "wasm")]
impl<T> MaybeSend for T {}

trait Observer: FnMut(&Progress) + MaybeSend {}
impl<T: FnMut(&Progress) + MaybeSend> Observer for T {}

/// How a job reaches its machine and its queue.
pub(crate) enum Link<'a, Q: WorkQueue> {
    Inline(Inline<'a, Q>),
    Shared(Member<Q>),
}

impl<Q: WorkQueue> Link<'_, Q> {
    #[inline]
    fn queue(&self) -> &Q {
        match self {
            Self::Inline(inline) => inline.queue,
            Self::Shared(member) => member.queue(),
        }
    }

    #[inline]
    fn tell<T>(&mut self, call: impl FnOnce(&mut Machine) -> T) -> T {
        match self {
            Self::Inline(inline) => call(inline.machine),
            Self::Shared(member) => member.machine(call),
        }
    }

    #[inline]
    fn ask<T>(&self, call: impl FnOnce(&Machine) -> T) -> T {
        match self {
            Self::Inline(inline) => call(inline.machine),
            Self::Shared(member) => member.machine(|machine| call(machine)),
        }
    }
}

/// What stays with the thread or task that feeds a job.
pub(crate) struct JobLocal<'a, Q: WorkQueue> {
    pub(crate) id: JobId,
    pub(crate) cancel: CancelToken,
    pub(crate) encoder: Option<Q::Encoder>,
    /// Set while a closure runs, so it is found set after one that panicked.
    encoding: bool,
    /// When the wait that is being polled times out.
    pub(crate) timeout_at: Duration,
    observer: Option<Box<dyn Observer + 'a>>,
    recorder: Option<Recorder<'a>>,
}

impl<Q: WorkQueue> JobLocal<'_, Q> {
    /// Passes on any reason to stop. It comes before each step.
    #[inline]
    pub(crate) fn forward_cancel(&self, machine: &mut Machine) {
        if self.encoding {
            machine.abandon(self.id);
        }
        if self.cancel.is_cancelled() {
            machine.cancel(self.id);
        }
    }

    /// When a wait must end, whatever it is for.
    pub(crate) fn wake_at(&self, machine: &Machine) -> Duration {
        self.timeout_at.min(machine.deadline_of(self.id))
    }

    /// Says whether that ran the program's own code.
    pub(crate) fn drained(&mut self, progress: &Progress) -> bool {
        if let Some(recorder) = &mut self.recorder {
            recorder.recording.drained_batch(progress);
        }
        self.observer
            .as_mut()
            .map(|observer| observer(progress))
            .is_some()
    }

    /// The program waits for all that it has pushed.
    fn record_wait(&mut self) {
        if let Some(recorder) = &mut self.recorder {
            recorder.recording.mark_wait();
        }
    }

    #[inline]
    fn record(
        &mut self,
        now: impl FnOnce() -> Duration,
        event: impl FnOnce(&mut Recorder<'_>, Duration),
    ) {
        if let Some(recorder) = &mut self.recorder {
            event(recorder, now());
        }
    }
}
