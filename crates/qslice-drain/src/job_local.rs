//! The part of a job that is never behind a lock.

use std::time::Duration;

use crate::{CancelToken, JobId, Machine, Progress, WorkQueue, recording::Recorder};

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

pub(crate) trait Observer: FnMut(&Progress) + MaybeSend {}
impl<T: FnMut(&Progress) + MaybeSend> Observer for T {}

/// What stays with the thread or task that feeds a job.
pub(crate) struct JobLocal<'a, Q: WorkQueue> {
    pub(crate) id: JobId,
    pub(crate) cancel: CancelToken,
    pub(crate) encoder: Option<Q::Encoder>,
    /// Set while a closure runs, so it is found set after one that panicked.
    pub(crate) encoding: bool,
    /// When the wait that is being polled times out.
    pub(crate) timeout_at: Duration,
    pub(crate) observer: Option<Box<dyn Observer + 'a>>,
    pub(crate) recorder: Option<Recorder<'a>>,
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
    pub(crate) fn record_wait(&mut self) {
        if let Some(recorder) = &mut self.recorder {
            recorder.recording.mark_wait();
        }
    }

    #[inline]
    pub(crate) fn record(
        &mut self,
        now: impl FnOnce() -> Duration,
        event: impl FnOnce(&mut Recorder<'_>, Duration),
    ) {
        if let Some(recorder) = &mut self.recorder {
            event(recorder, now());
        }
    }
}
