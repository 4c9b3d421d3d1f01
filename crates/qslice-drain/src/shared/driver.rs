//! The submits, the waits and the timers of a shared machine.

use std::{
    cell::Cell,
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Wake, Waker},
    thread::{self, Thread},
    time::Duration,
};

use super::Shared;
use crate::{Fault, Purpose, WorkQueue, sleep::sleep};

/// Nothing can interrupt a wait on a queue, so the thread checks its outbox this often. Work is
/// running all that time, and a batch is handed over well before the GPU needs it.
const WAIT_SLICE: Duration = Duration::from_micros(500);

thread_local! {
    /// The address of the shared whose queue this thread is calling while its driver can't go on, or zero.
    static CALLING: Cell<usize> = const { Cell::new(0) };
}

/// Makes a [`SharedScheduler`](crate::SharedScheduler)'s submits, watches its queue and keeps its
/// timers. Call [`turn`](Self::turn) and [`wait`](Self::wait) alternately. If it is dropped while
/// there are jobs, they fail.
pub struct Driver<Q: WorkQueue>(pub(super) Arc<Shared<Q>>);

impl<Q: WorkQueue> Driver<Q> {
    /// Does all that is due, and gives the moment for the next turn, which may be
    /// [`Duration::MAX`]. `waker` asks for one sooner. `None` means that the work is over.
    pub fn turn(&mut self, waker: &Waker) -> Option<Duration> {
        // The submit may have waited for an earlier buffer, whose end a poll now catches.
        self.turn_with(waker, |driver| _ = driver.wait(Duration::ZERO))
    }

    pub(super) fn turn_with(
        &mut self,
        waker: &Waker,
        after_submit: fn(&mut Self),
    ) -> Option<Duration> {
        // What the turn itself hands over needs no wake.
        self.0.driver.take();
        loop {
            self.0.with(|state| state.advance(self.0.queue.now()));
            if !self.0.send() {
                break;
            }
            after_submit(self);
        }
        self.0.driver.register(waker);
        self.0.with(|state| {
            let next = state.fire_alarms(self.0.queue.now());
            if state.outbox.is_empty() {
                (!state.unused).then_some(next)
            } else {
                Some(Duration::ZERO)
            }
        })
    }

    /// Waits for a completion until `until`, and takes in all that there are. A moment in the
    /// past asks for a poll. It gives `false` at once if nothing is outstanding.
    pub fn wait(&mut self, mut until: Duration) -> bool {
        let (shared, mut waited) = (&self.0, false);
        while let Some(submit) = shared.with(|state| state.sent.front().cloned()) {
            let now = shared.queue.now();
            let outcome = submit.and_then(|()| shared.call(|queue| queue.wait(until)));
            let running = matches!(outcome, Ok(None));
            // A thread can be held up after it polled, so only a failure reads the clock again.
            let end = if outcome.is_err() {
                shared.queue.now()
            } else {
                until.max(now)
            };
            shared.with(|state| state.wait_ended(outcome, now..end));
            (until, waited) = (Duration::ZERO, true);
            if running {
                break;
            }
        }
        waited
    }

    pub(super) fn run(mut self) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| self.run_until_unused())) {
            let fault = Fault::from_panic(&*panic);
            self.0.with(|state| state.break_down(fault));
        }
    }

    fn run_until_unused(&mut self) {
        let unpark = Arc::new(Unpark {
            thread: thread::current(),
            woken: false.into(),
        });
        let waker = Waker::from(unpark.clone());
        let is_woken = || unpark.woken.swap(false, Ordering::Acquire);
        while let Some(next) = self.turn(&waker) {
            let now = self.0.queue.now();
            if !self.wait(next.min(now + WAIT_SLICE)) && next > now {
                let length = (next - now).min(Duration::from_secs(3600));
                sleep(length, is_woken, thread::park_timeout);
            }
        }
    }
}

impl<Q: WorkQueue> Shared<Q> {
    /// Whether this thread is the driver or holds it up, inside a call to the queue, which may run
    /// the program's callbacks. A job that waited there would wait for this very thread.
    pub(super) fn is_in_callback(&self) -> bool {
        CALLING.get() == std::ptr::from_ref(self).addr()
    }

    pub(super) fn call<T>(&self, call: impl FnOnce(&Q) -> T) -> T {
        struct Restore(usize);
        impl Drop for Restore {
            fn drop(&mut self) {
                CALLING.set(self.0);
            }
        }
        let _restore = Restore(CALLING.replace(std::ptr::from_ref(self).addr()));
        call(&self.queue)
    }

    /// Submits the oldest pending submit, if there is one.
    fn send(&self) -> bool {
        let Some(pending) = self.with(|state| state.outbox.pop_front()) else {
            return false;
        };
        let probe = || self.call(|queue| queue.close(queue.begin(Purpose::Probe)));
        let buffer = pending
            .contents
            .and_then(|buffer| buffer.map_or_else(probe, Ok));
        // The time that the submit is held up is not its own.
        let submitting = self.submitting.lock();
        let start = self.queue.now();
        let outcome = buffer.and_then(|buffer| self.call(|queue| queue.submit(buffer)));
        let span = start..self.queue.now();
        drop(submitting);
        self.with(|state| state.was_sent(pending.job, span, outcome));
        true
    }

    /// There the driver would get no turn until the job stops encoding, and no submit blocks.
    pub(super) fn send_where_there_are_no_threads(&self) {
        while cfg!(target_family = "wasm") && self.send() {}
    }
}

impl<Q: WorkQueue> Drop for Driver<Q> {
    fn drop(&mut self) {
        let fault = if thread::panicking() {
            // That panic goes on to whoever runs the driver, with its message.
            Fault::Panic("the thread that ran the scheduler's driver panicked".into())
        } else {
            Fault::Lost("the scheduler's driver was dropped".into())
        };
        self.0.with(|state| state.break_down(fault));
    }
}

impl<Q: WorkQueue> fmt::Debug for Driver<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver").finish_non_exhaustive()
    }
}

struct Unpark {
    thread: Thread,
    woken: AtomicBool,
}

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Ordering::Release);
        self.thread.unpark();
    }
}
