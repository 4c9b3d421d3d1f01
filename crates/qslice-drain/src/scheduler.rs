use crate::{CostsError, Machine, Policy, Tracer, WorkQueue};
use std::time::Duration;

/// Runs jobs on a queue, one after another, and keeps what it learns.
///
/// It acts only inside the calls of its [`Job`](crate::Job)s, and blocks the caller when it must wait.
/// For async code, frame loops and several jobs at once, see [`SharedScheduler`](crate::SharedScheduler).
#[derive(Debug)]
pub struct Scheduler<Q> {
    pub(crate) queue: Q,
    pub(crate) machine: Machine,
}

impl<Q: WorkQueue> Scheduler<Q> {
    /// A scheduler that has learned nothing.
    pub fn new(queue: Q, policy: Policy) -> Self {
        let machine = Machine::new(policy);
        Self { queue, machine }
    }

    /// How long one command buffer may run before it fails with
    /// [`Fault::TimedOut`](crate::Fault::TimedOut). The default is 60 s.
    #[must_use]
    pub fn with_wait_limit(mut self, limit: Duration) -> Self {
        self.machine.set_wait_limit(limit);
        self
    }

    /// Has `tracer` told of every command buffer, with its timestamps if the queue has any.
    #[must_use]
    pub fn with_tracer(mut self, tracer: impl Tracer) -> Self {
        self.queue.time_all();
        self.machine.set_tracer(tracer, self.queue.now());
        self
    }

    /// Its queue.
    pub fn queue(&self) -> &Q {
        &self.queue
    }

    /// Changes the policy. Learned costs are kept if the new one has a bound too.
    pub fn set_policy(&mut self, policy: Policy) {
        self.machine.set_policy(policy);
    }

    /// What it has learned of each kind's cost, as text for [`load_costs`](Self::load_costs) in a
    /// later process. Only a policy with a bound learns costs.
    pub fn save_costs(&self) -> String {
        self.machine.save_costs(&self.queue.identity())
    }

    /// Starts from saved costs. They are only a first guess: each is checked when its kind first runs,
    /// and all are dropped if they prove wrong.
    ///
    /// # Errors
    /// If the text is damaged, or from another adapter, another driver or a later qslice. The
    /// scheduler is then unchanged.
    pub fn load_costs(&mut self, text: &str) -> Result<(), CostsError> {
        self.machine.load_costs(&self.queue.identity(), text)
    }

    /// Its policy.
    pub fn policy(&self) -> Policy {
        self.machine.policy()
    }
}
