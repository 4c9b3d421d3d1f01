use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use atomic_waker::AtomicWaker;
use parking_lot::{Condvar, Mutex};

/// Stops the jobs that hold it, on any scheduler and from any thread.
///
/// Clones share one state, which never resets.
#[derive(Clone, Debug, Default)]
pub struct CancelToken(Arc<State>);

#[derive(Debug, Default)]
struct State {
    cancelled: AtomicBool,
    /// The jobs to wake. Threads that sleep on the token take this lock too.
    sleepers: Mutex<Vec<Weak<AtomicWaker>>>,
    wake: Condvar,
}

impl CancelToken {
    /// A token that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks the jobs to stop, and returns at once. It takes a lock, so call it from a thread
    /// (as the `ctrlc` crate does) and not inside a raw signal handler.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Ordering::SeqCst);
        // Without the lock a sleeper could miss this between its check and its wait.
        let jobs = std::mem::take(&mut *self.0.sleepers.lock());
        self.0.wake.notify_all();
        jobs.iter()
            .filter_map(Weak::upgrade)
            .for_each(|job| job.wake());
    }

    /// Has a cancel wake `job`, for as long as that lives.
    pub(crate) fn wake_on_cancel(&self, job: &Arc<AtomicWaker>) {
        let mut jobs = self.0.sleepers.lock();
        // Sweeping only when the list must grow keeps the cost of each job constant.
        if jobs.len() == jobs.capacity() {
            jobs.retain(|job| job.strong_count() > 0);
            let live = jobs.len();
            jobs.reserve(live);
        }
        jobs.push(Arc::downgrade(job));
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Ordering::SeqCst)
    }

    /// Sleeps for `length`, or until the token is cancelled.
    pub fn sleep(&self, length: Duration) {
        let wait = |time| {
            let mut sleepers = self.0.sleepers.lock();
            self.0
                .wake
                .wait_while_for(&mut sleepers, |_| !self.is_cancelled(), time);
        };
        crate::sleep::sleep(length, || self.is_cancelled(), wait);
    }
}
