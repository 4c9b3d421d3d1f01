//! What may change while jobs are open: the policy, pauses and deadlines.

use std::time::Duration;

use qslice_pace::Pacer;

use super::{
    JobId, Machine,
    job::{Stop, slot_of},
};
use crate::{Policy, log::event};

/// A batch's upload bytes where the policy sets no cap.
const DEFAULT_UPLOAD: u64 = 64 << 20;
/// The depth under a bound. It only matters where the latency is many batches long.
const BOUNDED_DEPTH: usize = 64;

impl Machine {
    /// Changes the policy between jobs. Learned costs are kept if the new one has a bound too.
    /// A job that is still open is abandoned.
    pub fn set_policy(&mut self, policy: Policy) {
        self.slots
            .iter_mut()
            .for_each(|slot| slot.stop(Stop::Abandoned));
        self.pacer = None;
        self.change_policy(policy);
    }

    /// Changes the policy, also of the jobs that are open. Their next steps close their open
    /// batches, and every later batch follows the new policy.
    pub(crate) fn change_policy(&mut self, policy: Policy) {
        event!(DEBUG, %policy, "the policy is set");
        if self.pacer.is_none() || policy.pace() != self.policy.pace() {
            self.pacer = policy.pace().map(Pacer::new);
        }
        self.policy = policy;
        self.rule = policy.rule();
        if self.rule.upload_bytes().is_none() {
            self.rule = self
                .rule
                .max_upload_bytes(DEFAULT_UPLOAD)
                .unwrap_or(self.rule);
        }
        self.depth = match (policy.pace(), policy.depth(), policy.bound()) {
            (Some(pace), ..) if pace.drains_every_batch() => 1,
            (_, depth, Some(_)) => depth.map_or(BOUNDED_DEPTH, |depth| depth.min(BOUNDED_DEPTH)),
            (_, depth, None) => depth.unwrap_or(1),
        };
        self.controller.set_policy(policy.bound(), self.depth > 1);
        // A slot takes the new rule when it next makes room.
        for slot in &mut self.slots {
            slot.seal();
            slot.job.suspend();
            slot.job.report.bound = policy.bound();
        }
        self.poll_at = Duration::ZERO;
        self.predict();
    }

    /// The policy that it follows.
    pub fn policy(&self) -> Policy {
        self.policy
    }

    /// How long one command buffer may run before it fails with
    /// [`Fault::TimedOut`](crate::Fault::TimedOut). The default is 60 s.
    pub fn set_wait_limit(&mut self, limit: Duration) {
        self.wait_limit = limit;
    }

    /// Pauses or resumes a job. Unless it is cancelled, a paused job submits nothing: where it
    /// would, its steps wait for its work in flight, and then idle until [`Duration::MAX`].
    pub(crate) fn set_paused(&mut self, job: JobId, paused: bool, now: Duration) {
        let Some(own) = slot_of(&mut self.slots, job).map(|slot| &mut slot.job) else {
            return;
        };
        if paused == own.paused_at.is_some() {
            return;
        }
        event!(DEBUG, job = job.serial, paused, "a pause begins or ends");
        if let Some(paused_at) = std::mem::replace(&mut own.paused_at, paused.then_some(now)) {
            own.time_left.resumed(paused_at, now);
        }
    }

    /// Has the first step at or after `moment` cancel the job.
    pub(crate) fn set_deadline(&mut self, job: JobId, moment: Duration) {
        self.change(job, |slot| slot.job.deadline = Some(moment));
    }

    /// The moment by which the job must take a step, whatever it is waiting for.
    pub(crate) fn deadline_of(&self, job: JobId) -> Duration {
        let deadline = self.slot(job).and_then(|slot| slot.job.deadline);
        deadline.unwrap_or(Duration::MAX)
    }
}
