//! One machine that several jobs share.
//!
//! Each job encodes and closes its own buffers. Whoever holds the lock when a buffer's moment
//! comes puts it in the outbox, and the driver submits from there and reports completions. So no
//! job's call ever blocks in the queue, and the lock is never held across one.

mod driver;
mod empty_submits;
mod event_loop;
mod guarded_tracer;
mod job;
mod state;

use std::{
    fmt, io,
    sync::{Arc, OnceLock},
    thread::{self, JoinHandle},
    time::Duration,
};

use atomic_waker::AtomicWaker;
use parking_lot::{Mutex, ReentrantMutex};

pub(crate) use self::job::SharedJob;
pub use self::{
    driver::Driver,
    event_loop::{Event, EventLoop, Requests},
};
use self::{guarded_tracer::GuardedTracer, state::State};
use crate::{CostsError, Error, JobId, Policy, Quantum, Report, Tracer, WorkQueue, costs};
struct Shared<Q: WorkQueue> {
    queue: Q,
    state: Mutex<State<Q::Buffer>>,
    driver: Arc<AtomicWaker>,
    /// Held around each submit, and by whoever needs there to be none. A callback that runs inside
    /// either may take it again.
    submitting: ReentrantMutex<()>,
}

impl<Q: WorkQueue> Shared<Q> {
    /// Wakers are the program's code, so they are called once the lock is released.
    fn with<T>(&self, call: impl FnOnce(&mut State<Q::Buffer>) -> T) -> T {
        let mut state = self.state.lock();
        let value = call(&mut state);
        let to_wake = std::mem::take(&mut state.to_wake);
        drop(state);
        to_wake.iter().for_each(|waker| waker.wake());
        value
    }
}

/// Keeps the driver going. Handles and jobs hold it, and the driver doesn't.
struct DriverOwner<Q: WorkQueue> {
    shared: Arc<Shared<Q>>,
    thread: OnceLock<JoinHandle<()>>,
}

impl<Q: WorkQueue> Drop for DriverOwner<Q> {
    fn drop(&mut self) {
        self.shared.state.lock().unused = true;
        self.shared.driver.wake();
        // A thread that is still inside a graphics driver when the process exits can crash it.
        if let Some(driver) = self.thread.take()
            && driver.thread().id() != thread::current().id()
        {
            // It has given its panic to the jobs, if it had one.
            let _ = driver.join();
        }
    }
}

/// Runs several jobs on one queue: from threads, from async code or from a frame loop.
///
/// Clones share one queue and one policy. A batch belongs to one job, so one job's cancel or
/// error spares the others. Jobs take turns, batch by batch and by their
/// [`Priority`](crate::Priority), and one bound covers them all.
/// A [`Driver`] makes the submits and waits for completions, until the last clone and the last job
/// are dropped.
pub struct SharedScheduler<Q: WorkQueue>(Arc<DriverOwner<Q>>);

impl<Q: WorkQueue> SharedScheduler<Q> {
    /// A scheduler with its driver on a thread of its own.
    ///
    /// # Errors
    /// If the system refuses a thread.
    pub fn new(queue: Q, policy: Policy) -> io::Result<Self>
    where
        Q: Send + Sync + 'static,
        Q::Buffer: Send,
    {
        let (scheduler, driver) = Self::with_driver(queue, policy);
        let thread = thread::Builder::new().name("qslice".into());
        let thread = thread.spawn(|| driver.run())?;
        scheduler.0.thread.get_or_init(|| thread);
        Ok(scheduler)
    }

    /// A scheduler whose driver the caller runs, as in an event loop or in virtual time.
    pub fn with_driver(queue: Q, policy: Policy) -> (Self, Driver<Q>) {
        let driver = Arc::new(AtomicWaker::new());
        let state = Mutex::new(State::new(policy, driver.clone()));
        let shared = Arc::new(Shared {
            queue,
            state,
            driver,
            submitting: ReentrantMutex::default(),
        });
        let (driver, thread) = (Driver(shared.clone()), OnceLock::new());
        (Self(Arc::new(DriverOwner { shared, thread })), driver)
    }

    /// See [`Scheduler::with_wait_limit`](crate::Scheduler::with_wait_limit). Clones share it.
    #[must_use]
    pub fn with_wait_limit(self, limit: Duration) -> Self {
        self.0
            .shared
            .with(|state| state.machine.set_wait_limit(limit));
        self
    }

    /// See [`Scheduler::with_tracer`](crate::Scheduler::with_tracer). Clones share it.
    #[must_use]
    pub fn with_tracer(self, tracer: impl Tracer) -> Self {
        self.queue().time_all();
        self.0.shared.with(|state| {
            let panic = state.tracer_panic.clone();
            let tracer = GuardedTracer { tracer, panic };
            state.machine.set_tracer(tracer, self.queue().now());
        });
        self
    }

    /// The report so far of one of its jobs, while that is open.
    pub fn report_of(&self, job: JobId) -> Option<Report> {
        self.0
            .shared
            .with(|state| state.machine.report(job).cloned())
    }

    /// Whether this is a callback on its own thread, where no wait for a job could end.
    pub fn is_in_callback(&self) -> bool {
        self.0.shared.is_in_callback()
    }

    /// Waits for a submit that is under way, and makes no other until `call` returns. Jobs lose
    /// nothing, and their batches go afterwards. One that would have to wait inside `call` gets an
    /// error, as in a callback.
    pub fn without_submits<T>(&self, call: impl FnOnce(&Q) -> T) -> T {
        let _submitting = self.0.shared.submitting.lock();
        self.0.shared.call(call)
    }

    /// With a duty, which is above 0 and at most 1, the job runs in the time that frames leave, and for at most that share
    /// of all the time. With `None` it is like any other job.
    pub fn set_background(&self, job: JobId, duty: Option<f64>) {
        self.0.shared.with(|state| state.set_background(job, duty));
    }

    /// The program is about to submit the drawing of a window, around the scheduler. Background work waits until
    /// [`drawing_ended`](Self::drawing_ended). Of the windows of one frame, the first `starts_frame`.
    pub fn drawing_began(&self, starts_frame: bool) {
        let (shared, now) = (&self.0.shared, self.queue().now());
        shared.with(|state| state.machine.drawing_began(now, starts_frame));
    }

    /// That drawing has been presented.
    pub fn drawing_ended(&self) {
        let (shared, now) = (&self.0.shared, self.queue().now());
        shared.with(|state| state.drawing_ended(now));
    }

    /// Its queue.
    pub fn queue(&self) -> &Q {
        &self.0.shared.queue
    }

    /// Changes the policy, also of the jobs that are open: every batch that they begin from now on
    /// follows it. Learned costs are kept if the new one has a bound too.
    ///
    /// # Errors
    /// None at present.
    pub fn set_policy(&self, policy: Policy) -> Result<(), Error> {
        self.0.shared.with(|state| state.change_policy(policy));
        Ok(())
    }

    /// See [`Scheduler::save_costs`](crate::Scheduler::save_costs).
    pub fn save_costs(&self) -> String {
        let learned = self.0.shared.with(|state| state.machine.learned_costs());
        costs::write(&self.queue().identity(), &learned)
    }

    /// See [`Scheduler::load_costs`](crate::Scheduler::load_costs).
    pub fn load_costs(&self, text: &str) -> Result<(), CostsError> {
        let saved = costs::read(&self.queue().identity(), text)?;
        self.0.shared.with(|state| state.machine.start_from(saved));
        Ok(())
    }

    /// What a quantum takes by the [loaded costs](Self::load_costs), if they hold its kind. It is the cost of the nearest
    /// saved size, scaled up but never down. A program can so avoid compiling a sliceable shader for a short dispatch.
    pub fn loaded_cost(&self, quantum: &Quantum<'_>) -> Option<Duration> {
        let seconds = self
            .0
            .shared
            .with(|state| state.machine.saved.as_ref()?.of(quantum))?;
        Duration::try_from_secs_f64(seconds).ok()
    }

    /// Its policy.
    pub fn policy(&self) -> Policy {
        self.0.shared.with(|state| state.machine.policy())
    }
}

impl<Q: WorkQueue> Clone for SharedScheduler<Q> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<Q: WorkQueue> fmt::Debug for SharedScheduler<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedScheduler")
            .field("policy", &self.policy())
            .finish_non_exhaustive()
    }
}
