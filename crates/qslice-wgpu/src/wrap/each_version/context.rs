//! What all objects of one wrapped device share.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak, atomic::Ordering::Relaxed},
};

use parking_lot::Mutex;
use qslice_drain::{CancelToken, Error, Report};

use super::{
    backlog::Backlog,
    errors::{Errors, Foreign, invalid},
    lane::Waiter,
    loss::Loss,
    on_wgpu::SharedScheduler,
    wgpu,
};
use crate::wrap::{
    DiscardError, RealError,
    digest::Digest,
    resource::{PerQueue, QueueId, Resource},
    slicing::Slicing,
};

#[derive(Debug)]
pub(super) struct Context {
    pub(super) id: Digest,
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(super) limits: wgpu::Limits,
    pub(super) scheduler: SharedScheduler,
    pub(super) errors: Errors,
    pub(super) backlog: Backlog,
    pub(super) loss: Loss,
    pub(super) direct: Direct,
    /// Ends the jobs, and so all replay.
    pub(super) cancel: CancelToken,
    /// Each is set just before that queue's job ends.
    pub(super) endings: Arc<PerQueue<Mutex<Ending>>>,
    pub(super) slicing: Arc<Slicing>,
    /// Those whose real objects the program has been given. Its lock orders that against a discard.
    shared: Mutex<Vec<Weak<Resource>>>,
}

/// The submits that go straight to the real queue.
#[derive(Debug, Default)]
pub(super) struct Direct {
    /// The real index of each such submit that isn't known to be done, by its number.
    pub(super) running: Mutex<VecDeque<(u64, wgpu::SubmissionIndex)>>,
    /// The surfaces that have been drawn to in the present frame.
    pub(super) drawn: Mutex<Vec<Digest>>,
}

/// What a handle can still tell of a device whose job has ended.
#[derive(Clone, Debug, Default)]
pub(super) struct Ending {
    pub(super) report: Report,
    pub(super) error: Option<Error>,
}

/// An object that the queue's order matters to, and that therefore belongs to one wrapped device.
pub(super) trait Owned {
    fn context(&self) -> &Context;
}

impl Context {
    pub(super) fn new(scheduler: &SharedScheduler, slicing: &Arc<Slicing>) -> Arc<Self> {
        let (device, queue) = scheduler.inner.queue().handles();
        Arc::new(Self {
            id: Digest::unique(),
            device: device.clone(),
            queue: queue.clone(),
            limits: device.limits(),
            scheduler: scheduler.clone(),
            errors: Errors::default(),
            backlog: Backlog::new(scheduler),
            loss: Loss::default(),
            direct: Direct::default(),
            cancel: CancelToken::new(),
            endings: Arc::default(),
            slicing: slicing.clone(),
            shared: Mutex::default(),
        })
    }

    /// Takes the result of wgpu's `as_custom`.
    #[inline]
    pub(super) fn own<'a, T: Owned>(&self, object: Option<&'a T>) -> Result<&'a T, Foreign> {
        object
            .filter(|it| std::ptr::eq(it.context(), self))
            .ok_or(Foreign)
    }

    /// Makes a call to the real device, and raises its error on the wrapped one.
    pub(super) fn forward<T>(&self, call: impl FnOnce() -> T) -> T {
        self.create(call).0
    }

    /// The same, and says whether there was no error.
    pub(super) fn create<T>(&self, call: impl FnOnce() -> T) -> (T, bool) {
        self.errors.forward(&self.device, call)
    }

    /// Raises a validation error of the wrapped device's own.
    pub(super) fn refuse(&self, call: &str, cause: &str) {
        self.errors.raise(invalid(call, cause));
    }

    /// Whether this thread may wait for the backlog. Those that work it off would wait for themselves.
    pub(super) fn can_wait(&self) -> bool {
        !self.backlog.is_replay_thread() && !self.scheduler.inner.is_in_callback()
    }

    pub(super) fn report(&self, queue: QueueId) -> Report {
        let job = self.backlog.job(queue);
        let running = job.and_then(|(job, _)| self.scheduler.inner.report_of(job));
        running.unwrap_or_else(|| self.endings[queue].lock().report.clone())
    }

    /// Destroys the real object once its last use is done.
    pub(super) fn destroy(&self, resource: &Resource, destroy: impl FnOnce() + Send + 'static) {
        // wgpu can free an object under its pending write, if another thread submits just as it is destroyed.
        let scheduler = self.backlog.has_surface().then(|| self.scheduler.clone());
        let destroy = Box::new(move || match scheduler {
            Some(scheduler) => scheduler.inner.without_submits(|_| destroy()),
            None => destroy(),
        });
        self.backlog
            .after_last_use(resource, Waiter::Destroy(destroy));
    }

    pub(super) fn discard(&self) -> Result<(), DiscardError> {
        if self.backlog.has_surface() || self.backlog.job(QueueId::Background).is_some() {
            return Err(DiscardError::SeveralUsers);
        }
        let shared = self.shared.lock();
        let mut alive = shared.iter().filter_map(Weak::upgrade);
        if let Some(resource) = alive.find(|it| !it.is_destroyed()) {
            return Err(DiscardError::SharedMemory(resource.name()));
        }
        self.backlog.discard();
        Ok(())
    }

    /// Notes that the program gets the real object. It fails if work that should have written that didn't run.
    pub(super) fn share(&self, resource: &Arc<Resource>) -> Result<(), RealError> {
        let mut shared = self.shared.lock();
        self.check_complete(resource)?;
        if !resource.is_shared.swap(true, Relaxed) {
            if shared.len() == shared.capacity() {
                shared.retain(|it| it.strong_count() > 0);
                let len = shared.len();
                shared.reserve(len);
            }
            shared.push(Arc::downgrade(resource));
        }
        Ok(())
    }

    fn check_complete(&self, resource: &Resource) -> Result<(), RealError> {
        let outcome = match self.backlog.error() {
            Some(error) => Err(format!("the wrapped device has stopped: {error}")),
            None if self.backlog.may_drop_use_of(resource) => Err(
                "a discard is dropping work that uses it: ask again once a poll has waited for that"
                    .into(),
            ),
            None => resource.check_complete(&(0..u64::MAX)),
        };
        outcome.map_err(RealError::Incomplete)
    }
}
