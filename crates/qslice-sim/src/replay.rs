use std::time::Duration;

use qslice_drain::{CancelToken, Error, Policy, Report, Scheduler};

use crate::{SimQueue, Submission, Workload};

/// A finished run of a [`Workload`], with the true times that a real queue can't give.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Replay {
    /// The scheduler's own report.
    pub report: Report,
    /// Its batches, without the probes.
    pub batches: Vec<Submission>,
}

impl Workload {
    /// Runs the workload as one job of a scheduler that has learned nothing.
    ///
    /// # Errors
    /// If the queue fails.
    pub fn replay(&self, queue: SimQueue, policy: Policy) -> Result<Replay, Error> {
        // One buffer may hold the whole workload, and virtual time is free.
        let limit = self.floor(queue.device()).saturating_mul(100) + Duration::from_secs(60);
        let mut scheduler = Scheduler::new(queue.with_log(), policy).with_wait_limit(limit);
        let mut job = scheduler.job(&CancelToken::new());
        for row in self.rows() {
            job.push(row.quantum(), |encoder| encoder.run(row.cost))?;
        }
        let report = job.finish()?;
        let mut batches = scheduler.queue().log();
        batches.retain(Submission::is_batch);
        Ok(Replay { report, batches })
    }
}

impl Replay {
    /// When the last batch was known to be complete.
    pub fn wall(&self) -> Duration {
        self.batches
            .last()
            .map_or(Duration::ZERO, |batch| batch.known_at)
    }

    /// The longest stop time.
    pub fn max_stop_time(&self) -> Duration {
        self.batches
            .iter()
            .map(Submission::stop_time)
            .max()
            .unwrap_or_default()
    }

    /// The stop time that 99% of the batches kept, apart from lone quanta on an empty queue.
    pub fn p99_stop_time(&self) -> Duration {
        let counted = self.batches.iter().filter(|batch| !batch.ran_alone());
        let mut times: Vec<_> = counted.map(Submission::stop_time).collect();
        times.sort_unstable();
        let rank = (99 * times.len()).div_ceil(100);
        rank.checked_sub(1).map_or(Duration::ZERO, |at| times[at])
    }

    /// The batches that passed `bound`, apart from lone quanta on an empty queue.
    pub fn overruns(&self, bound: Duration) -> usize {
        let overran = |batch: &&Submission| batch.stop_time() > bound && !batch.ran_alone();
        self.batches.iter().filter(overran).count()
    }
}
