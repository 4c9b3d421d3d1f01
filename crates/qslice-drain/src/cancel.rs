use std::{
    fmt,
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
#[derive(Clone, Default)]
pub struct CancelToken(Arc<State>);

impl fmt::Debug for CancelToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelToken")
            .field("cancelled", &self.is_cancelled())
            .finish()
    }
}

#[derive(Default)]
struct State {
    cancelled: AtomicBool,
    /// Threads that sleep on the token take this lock too.
    listeners: Mutex<Listeners>,
    wake: Condvar,
}

#[derive(Default)]
struct Listeners {
    jobs: Vec<Weak<AtomicWaker>>,
    /// They are held strongly, so that a cancel reaches a token whose own parent was dropped.
    children: Vec<Arc<State>>,
}

impl Drop for Listeners {
    /// A long chain of children would overflow the stack if each dropped the next.
    fn drop(&mut self) {
        while let Some(child) = self.children.pop() {
            if let Some(mut child) = Arc::into_inner(child) {
                self.children
                    .append(&mut child.listeners.get_mut().children);
            }
        }
    }
}

/// Sweeping only when the list must grow keeps the cost of each item constant.
fn push_and_sweep<T>(list: &mut Vec<T>, item: T, is_live: impl FnMut(&T) -> bool) {
    if list.len() == list.capacity() {
        list.retain(is_live);
        list.reserve(list.len());
    }
    list.push(item);
}

impl CancelToken {
    /// A token that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// A token that is cancelled whenever this one is. Cancelling the child spares this one.
    ///
    /// ```
    /// # use qslice_drain::CancelToken;
    /// let program = CancelToken::new();
    /// let (first, second) = (program.child(), program.child());
    /// first.cancel();
    /// assert!(!program.is_cancelled() && !second.is_cancelled());
    /// program.cancel();
    /// assert!(second.is_cancelled());
    /// ```
    #[must_use]
    pub fn child(&self) -> Self {
        let child = Self::new();
        self.adopt(&child);
        child
    }

    /// Has a cancel of this token cancel `child` too, which must be newer than it.
    pub(crate) fn adopt(&self, child: &Self) {
        let is_live = |child: &Arc<State>| {
            Arc::strong_count(child) > 1 || !child.listeners.lock().children.is_empty()
        };
        let mut listeners = self.0.listeners.lock();
        push_and_sweep(&mut listeners.children, child.0.clone(), is_live);
        drop(listeners);
        if self.is_cancelled() {
            child.cancel();
        }
    }

    /// Asks the jobs to stop, and returns at once. It takes a lock, so call it from a thread
    /// (as the `ctrlc` crate does) and not inside a raw signal handler.
    pub fn cancel(&self) {
        let mut tokens = vec![self.0.clone()];
        while let Some(token) = tokens.pop() {
            token.cancelled.store(true, Ordering::SeqCst);
            // Without the lock a sleeper could miss this between its check and its wait.
            let mut listeners = std::mem::take(&mut *token.listeners.lock());
            token.wake.notify_all();
            let jobs = listeners.jobs.iter().filter_map(Weak::upgrade);
            jobs.for_each(|job| job.wake());
            tokens.append(&mut listeners.children);
        }
    }

    /// Has a cancel wake `job`, for as long as that lives.
    pub(crate) fn wake_on_cancel(&self, job: &Arc<AtomicWaker>) {
        let jobs = &mut self.0.listeners.lock().jobs;
        push_and_sweep(jobs, Arc::downgrade(job), |job| job.strong_count() > 0);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Ordering::SeqCst)
    }

    /// Sleeps for `length`, or until the token is cancelled.
    pub fn sleep(&self, length: Duration) {
        let wait = |time| {
            let mut listeners = self.0.listeners.lock();
            self.0
                .wake
                .wait_while_for(&mut listeners, |_| !self.is_cancelled(), time);
        };
        crate::sleep::sleep(length, || self.is_cancelled(), wait);
    }
}
