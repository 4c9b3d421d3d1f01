use std::time::Duration;

use crate::{CancelToken, Job, Machine, Policy, WorkQueue};

/// Runs jobs on a queue, one after another, and keeps what it learns.
///
/// It acts only inside the calls of its [`Job`]s, and blocks the caller when it must wait.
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

    /// Begins a job that `cancel` can stop.
    pub fn job(&mut self, cancel: &CancelToken) -> Job<'_, Q> {
        Job::new(self, cancel.clone())
    }

    /// Its queue.
    pub fn queue(&self) -> &Q {
        &self.queue
    }

    /// Its policy.
    pub fn policy(&self) -> Policy {
        self.machine.policy()
    }
}
