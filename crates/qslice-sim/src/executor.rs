//! Runs tasks and a driver on the simulator's clock. Nothing is polled unless it was woken, so a
//! lost wake shows as a deadlock.

use std::{
    collections::BTreeSet,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use parking_lot::Mutex;
use qslice_drain::{Driver, Policy, SharedScheduler, WorkQueue};

use crate::SimQueue;

/// A task for [`Executor::run`].
pub type Task<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

/// The indices of the tasks that have been woken.
type Woken = Arc<Mutex<BTreeSet<usize>>>;

struct Wakeup(Woken, usize);

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        self.0.lock().insert(self.1);
    }
}

/// Runs async jobs and their scheduler on the simulator's clock. A task is polled only once it is woken.
#[derive(Debug)]
pub struct Executor {
    /// The queue, which has the clock.
    pub queue: SimQueue,
    driver: Driver<SimQueue>,
    driver_woken: Woken,
    driver_waker: Waker,
    next_turn: Duration,
}

impl Executor {
    /// A scheduler on this queue, and the executor that drives it.
    pub fn new(queue: &SimQueue, policy: Policy) -> (SharedScheduler<SimQueue>, Self) {
        let (scheduler, driver) = SharedScheduler::with_driver(queue.clone(), policy);
        let driver_woken = Woken::default();
        let executor = Self {
            queue: queue.clone(),
            driver,
            driver_waker: Arc::new(Wakeup(driver_woken.clone(), 0)).into(),
            driver_woken,
            next_turn: Duration::ZERO,
        };
        (scheduler, executor)
    }

    fn turn_if_due(&mut self) {
        let is_woken = self.driver_woken.lock().pop_first().is_some();
        if is_woken || self.queue.now() >= self.next_turn {
            self.next_turn = self
                .driver
                .turn(&self.driver_waker)
                .unwrap_or(Duration::MAX);
        }
    }

    /// Lets time pass until something happens, or until `limit`.
    fn pass(&mut self, limit: Duration) {
        let now = self.queue.now();
        let until = self.next_turn.min(limit).min(self.queue.next_event());
        if self.driver.wait(until) {
            self.next_turn = Duration::ZERO;
        } else {
            assert!(until < Duration::MAX, "deadlock at {now:?}");
            self.queue.advance(until.saturating_sub(now));
        }
    }

    /// Lets the scheduler work until this moment.
    pub fn sleep_until(&mut self, moment: Duration) {
        loop {
            self.turn_if_due();
            if self.queue.now() >= moment {
                return;
            }
            self.pass(moment);
        }
    }

    /// Runs each task from its moment on, until all are done.
    ///
    /// # Panics
    /// If all that are left wait for something that can never come.
    pub fn run<T>(&mut self, tasks: Vec<(Duration, Task<'_, T>)>) -> Vec<T> {
        let woken = Woken::default();
        let mut starts: BTreeSet<_> = tasks.iter().map(|task| task.0).zip(0..).collect();
        let waker = |index| Waker::from(Arc::new(Wakeup(woken.clone(), index)));
        let tasks = tasks.into_iter().zip(0..);
        let mut tasks: Vec<_> = tasks
            .map(|((_, task), index)| (task, waker(index), None))
            .collect();
        let (mut open, mut next) = (tasks.len(), 0);
        while open > 0 {
            while starts
                .first()
                .is_some_and(|start| start.0 <= self.queue.now())
            {
                woken.lock().extend(starts.pop_first().map(|start| start.1));
            }
            let due = woken.lock().range(next..).next().copied();
            if let Some(index) = due {
                woken.lock().remove(&index);
                let (task, waker, output) = &mut tasks[index];
                if output.is_none()
                    && let Poll::Ready(value) = task.as_mut().poll(&mut Context::from_waker(waker))
                {
                    (*output, open) = (Some(value), open - 1);
                }
            }
            self.turn_if_due();
            next = due.map_or(0, |index| index + 1);
            if due.is_none() {
                let start = starts.first().map_or(Duration::MAX, |start| start.0);
                let is_idle = woken.lock().is_empty();
                self.pass(if is_idle { start } else { Duration::ZERO });
            }
        }
        tasks.into_iter().filter_map(|task| task.2).collect()
    }

    /// Runs one task.
    pub fn block_on<T>(&mut self, task: impl Future<Output = T>) -> T {
        self.run(vec![(Duration::ZERO, Box::pin(task))]).remove(0)
    }
}
