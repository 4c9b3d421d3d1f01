//! Runs tasks and a driver on the simulator's clock. Nothing is polled unless it was woken, so a
//! lost wake shows as a deadlock.

use std::{
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use qslice_drain::{AsyncJob, Driver, Error, Position, Quantum, SharedScheduler, WorkQueue};
use qslice_sim::{Cost, SimQueue};

pub(crate) type Task<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::SeqCst);
    }
}

impl Flag {
    fn raised() -> Arc<Self> {
        Arc::new(Self(true.into()))
    }

    fn take(&self) -> bool {
        self.0.swap(false, Ordering::SeqCst)
    }
}

pub(crate) struct Executor {
    pub(crate) queue: SimQueue,
    driver: Driver<SimQueue>,
    driver_flag: Arc<Flag>,
    next_turn: Duration,
    /// A moment at which something outside happens, such as a cancel.
    pub(crate) event: Duration,
}

impl Executor {
    pub(crate) fn new(queue: &SimQueue, policy: &str) -> (SharedScheduler<SimQueue>, Self) {
        let (scheduler, driver) =
            SharedScheduler::with_driver(queue.clone(), policy.parse().unwrap());
        let executor = Self {
            queue: queue.clone(),
            driver,
            driver_flag: Flag::raised(),
            next_turn: Duration::MAX,
            event: Duration::ZERO,
        };
        (scheduler, executor)
    }

    fn turn_if_due(&mut self) {
        if self.driver_flag.take() || self.queue.now() >= self.next_turn {
            self.next_turn = self
                .driver
                .turn(&self.driver_flag.clone().into())
                .unwrap_or(Duration::MAX);
        }
    }

    /// Lets time pass until something happens, or until `limit`.
    fn pass(&mut self, limit: Duration) {
        let now = self.queue.now();
        let event = if self.event > now { self.event } else { limit };
        let until = self.next_turn.min(limit).min(event);
        if self.driver.wait(until) {
            self.next_turn = Duration::ZERO;
        } else {
            assert!(until < Duration::MAX, "deadlock at {now:?}");
            self.queue.advance(until.saturating_sub(now));
        }
    }

    pub(crate) fn sleep_until(&mut self, moment: Duration) {
        loop {
            self.turn_if_due();
            if self.queue.now() >= moment {
                return;
            }
            self.pass(moment);
        }
    }

    /// Runs each task from its moment on, until all are done.
    pub(crate) fn run<T>(&mut self, tasks: Vec<(Duration, Task<'_, T>)>) -> Vec<T> {
        let mut tasks: Vec<_> = tasks
            .into_iter()
            .map(|(start, task)| (start, task, Flag::raised(), None))
            .collect();
        loop {
            for (start, task, flag, output) in &mut tasks {
                if output.is_none() && self.queue.now() >= *start && flag.take() {
                    let waker = Waker::from(flag.clone());
                    if let Poll::Ready(value) = task.as_mut().poll(&mut Context::from_waker(&waker))
                    {
                        *output = Some(value);
                    }
                    self.turn_if_due();
                }
            }
            self.turn_if_due();
            let open = || tasks.iter().filter(|task| task.3.is_none());
            if open().next().is_none() {
                return tasks.into_iter().filter_map(|task| task.3).collect();
            }
            let woken = open().filter(|task| task.2.0.load(Ordering::SeqCst));
            let next = woken.map(|task| task.0).min().unwrap_or(Duration::MAX);
            self.pass(next);
        }
    }

    pub(crate) fn block_on<T>(&mut self, task: impl Future<Output = T>) -> T {
        self.run(vec![(Duration::ZERO, Box::pin(task))]).remove(0)
    }
}

/// Polls a future once, and drops it.
pub(crate) fn once<T>(future: impl Future<Output = T>) -> Option<T> {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    }
}

pub(crate) async fn step(
    job: &mut AsyncJob<'_, SimQueue>,
    gpu: Duration,
) -> Result<Position, Error> {
    job.push(Quantum::new("step"), |encoder| encoder.run(Cost::new(gpu)))
        .await
}
