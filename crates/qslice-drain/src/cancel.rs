use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::{Condvar, Mutex};

/// Stops the jobs that hold it, from any thread. Clones share one state, which never resets.
#[derive(Clone, Debug, Default)]
pub struct CancelToken(Arc<State>);

#[derive(Debug, Default)]
struct State {
    cancelled: AtomicBool,
    sleepers: Mutex<()>,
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
        let _sleepers = self.0.sleepers.lock();
        self.0.wake.notify_all();
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Ordering::SeqCst)
    }

    /// Sleeps for `length`, or until the token is cancelled.
    pub fn sleep(&self, length: Duration) {
        let mut sleepers = self.0.sleepers.lock();
        self.0
            .wake
            .wait_while_for(&mut sleepers, |()| !self.is_cancelled(), length);
    }
}
