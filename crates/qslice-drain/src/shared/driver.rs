//! The submits, the waits and the timers of a shared machine.

use std::{
    fmt,
    sync::Arc,
    task::{Wake, Waker},
    thread::{self, Thread},
    time::Duration,
};

use super::Hub;
use crate::{Fault, Purpose, WorkQueue};

/// Nothing can interrupt a wait on a queue, so the thread checks its outbox this often. Work is
/// running all that time, and a batch is handed over well before the GPU needs it.
const WAIT_SLICE: Duration = Duration::from_micros(500);

/// Makes a [`SharedScheduler`](crate::SharedScheduler)'s submits, watches its queue and keeps its
/// timers. Call [`turn`](Self::turn) and [`wait`](Self::wait) alternately. If it is dropped while
/// there are jobs, they fail.
pub struct Driver<Q: WorkQueue>(pub(super) Arc<Hub<Q>>);

impl<Q: WorkQueue> Driver<Q> {
    /// Does all that is due, and gives the moment for the next turn, which may be
    /// [`Duration::MAX`]. `waker` asks for one sooner. `None` means that the work is over.
    pub fn turn(&mut self, waker: &Waker) -> Option<Duration> {
        // What the turn itself hands over needs no wake.
        self.0.driver.take();
        loop {
            self.0.with(|state| state.advance(self.0.queue.now()));
            if !self.0.send() {
                break;
            }
            // The submit may have waited for an earlier buffer, whose end a poll now catches.
            self.wait(Duration::ZERO);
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
        let (hub, mut waited) = (&self.0, false);
        while let Some(submit) = hub.with(|state| state.sent.front().cloned()) {
            let now = hub.queue.now();
            let outcome = submit.and_then(|()| hub.queue.wait(until));
            let running = matches!(outcome, Ok(None));
            // A thread can be held up after it polled, so the clock isn't read again.
            hub.with(|state| state.wait_ended(outcome, until.max(now)));
            (until, waited) = (Duration::ZERO, true);
            if running {
                break;
            }
        }
        waited
    }

    pub(super) fn run(mut self) {
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        while let Some(next) = self.turn(&waker) {
            let now = self.0.queue.now();
            if !self.wait(next.min(now + WAIT_SLICE)) && next > now {
                thread::park_timeout((next - now).min(Duration::from_secs(3600)));
            }
        }
    }
}

impl<Q: WorkQueue> Hub<Q> {
    /// Submits the oldest handover, if there is one.
    fn send(&self) -> bool {
        let Some(handover) = self.with(|state| state.outbox.pop_front()) else {
            return false;
        };
        let probe = || self.queue.close(self.queue.begin(Purpose::Probe));
        let buffer = handover
            .contents
            .and_then(|buffer| buffer.map_or_else(probe, Ok));
        let start = self.queue.now();
        let outcome = buffer.and_then(|buffer| self.queue.submit(buffer));
        let span = start..self.queue.now();
        self.with(|state| state.was_sent(handover.job, span, outcome));
        true
    }

    /// There the driver would get no turn until the job stops encoding, and no submit blocks.
    pub(super) fn send_where_there_are_no_threads(&self) {
        while cfg!(target_family = "wasm") && self.send() {}
    }
}

impl<Q: WorkQueue> Drop for Driver<Q> {
    fn drop(&mut self) {
        self.0.with(|state| {
            if !state.machine.is_broken() {
                let cause = "the scheduler's driver panicked or was dropped";
                state.machine.failed(Fault::Lost(cause.into()));
                state.close_down();
            }
        });
    }
}

impl<Q: WorkQueue> fmt::Debug for Driver<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver").finish_non_exhaustive()
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
