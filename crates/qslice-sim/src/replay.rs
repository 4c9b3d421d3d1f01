use std::{
    ops::Range,
    pin::pin,
    task::{Context, Poll, Waker},
    time::Duration,
};

use qslice_drain::{AsyncJob, CancelToken, Error, Policy, Report, Scheduler, WorkQueue};

use crate::{
    Cost, Executor, Row, SimEncoder, SimQueue, Submission, Task, Workload, WorkloadJob,
    device::capped, profile::Profile,
};

/// A finished run of a [`Workload`], with the true times that a real queue can't give.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Replay {
    /// The scheduler's own report of the job that ended last.
    pub report: Report,
    /// The batches of all jobs, without the probes.
    pub batches: Vec<Submission>,
    /// What became of each job, in the order of [`Workload::jobs`].
    pub jobs: Vec<JobReplay>,
}

/// One job of a [`Replay`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobReplay {
    /// From its arrival until its end.
    pub span: Range<Duration>,
    /// The scheduler's own report.
    pub report: Report,
}

impl Workload {
    /// Runs the workload on a scheduler that has learned nothing. Several jobs share one, and one
    /// host thread.
    ///
    /// # Errors
    /// If the queue fails.
    pub fn replay(&self, queue: SimQueue, policy: Policy) -> Result<Replay, Error> {
        // One buffer may hold the whole workload, and virtual time is free.
        let limit = self.floor(queue.device()).saturating_mul(100) + Duration::from_secs(60);
        let (queue, cancel) = (queue.with_log(), CancelToken::new());
        let jobs = if self.jobs().len() > 1 {
            let (scheduler, mut executor) = Executor::new(&queue, policy);
            let (scheduler, cancel) = (&scheduler.with_wait_limit(limit), &cancel);
            let mut rows = vec![Vec::new(); self.jobs().len()];
            self.rows().iter().for_each(|row| rows[row.job].push(row));
            let tasks = self.jobs().iter().zip(rows).map(|(plan, rows)| {
                let task: Task<'_, _> =
                    Box::pin(async move { run(scheduler.async_job(cancel), plan, rows).await });
                (capped(plan.arrival), task)
            });
            executor
                .run(tasks.collect())
                .into_iter()
                .collect::<Result<_, _>>()?
        } else {
            let plan = self.jobs().first().cloned().unwrap_or_default();
            queue.advance(plan.arrival);
            let mut scheduler = Scheduler::new(queue.clone(), policy).with_wait_limit(limit);
            let job = pin!(run(scheduler.job(&cancel).into_async(), &plan, self.rows()));
            match job.poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(job) => vec![job?],
                Poll::Pending => unreachable!("the job of a Scheduler blocks"),
            }
        };
        let mut batches = queue.into_log();
        batches.retain(Submission::is_batch);
        let last = jobs.iter().max_by_key(|job| job.span.end);
        Ok(Replay {
            report: last.map(|job| job.report.clone()).unwrap_or_default(),
            batches,
            jobs,
        })
    }
}

async fn run(
    job: AsyncJob<'_, SimQueue>,
    plan: &WorkloadJob,
    rows: impl IntoIterator<Item = &Row>,
) -> Result<JobReplay, Error> {
    let mut job = job.with_priority(plan.priority);
    for row in rows {
        if row.items > 1 {
            let profile = Profile::new(row);
            let encode = |encoder: &mut _, slice: Range<u64>| {
                run_slice(encoder, row, profile.cost(slice.clone()), slice)
            };
            job.push_divisible(row.quantum(), profile.slices(), encode)
                .await?;
        } else {
            job.push(row.quantum(), |encoder| encoder.run(row.cost))
                .await?;
        }
        if row.wait {
            job.drain().await?;
        }
    }
    let (queue, arrival) = (job.queue().clone(), capped(plan.arrival));
    let report = job.finish().await?;
    Ok(JobReplay {
        span: arrival..queue.now().max(arrival),
        report,
    })
}

fn run_slice(encoder: &mut SimEncoder, row: &Row, gpu: Duration, slice: Range<u64>) {
    let host = if slice.start == 0 {
        row.cost.host
    } else {
        Duration::ZERO
    };
    encoder.run(Cost {
        gpu,
        host,
        ..row.cost
    });
    encoder.buffer.cuttable |= slice.end - slice.start > 1;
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

    /// The stop time that 99% of the batches kept. Every batch counts, oversized or not.
    pub fn p99_stop_time(&self) -> Duration {
        let mut times: Vec<_> = self.batches.iter().map(Submission::stop_time).collect();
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
