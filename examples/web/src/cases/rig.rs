//! What every case starts from.

use std::ops::Range;

use qslice::{
    CancelToken, Error, Failure, Quantum,
    wgpu::v31::{AsyncJob, SharedScheduler},
};
use qslice_workloads::{adapter::Gpu, journal::Journal};

pub(super) struct Rig {
    pub(super) gpu: Gpu,
    pub(super) journal: Journal,
    pub(super) scheduler: SharedScheduler,
}

impl Rig {
    pub(super) async fn new(policy: &str) -> Self {
        Self::with(wgpu::Features::empty(), policy).await
    }

    pub(super) async fn with(wanted: wgpu::Features, policy: &str) -> Self {
        let gpu = Gpu::request(wanted).await.unwrap();
        let scheduler = SharedScheduler::new(&gpu.device, &gpu.queue, policy.parse().unwrap());
        Self {
            journal: Journal::new(&gpu.device),
            scheduler: scheduler.unwrap(),
            gpu,
        }
    }

    pub(super) fn job(&self) -> AsyncJob<'static> {
        self.scheduler.async_job(&CancelToken::new())
    }

    pub(super) async fn append(
        &self,
        job: &mut AsyncJob<'_>,
        entries: Range<u32>,
    ) -> Result<(), Error> {
        for entry in entries {
            let encode = |pass: &mut wgpu::ComputePass<'_>| self.journal.append(entry, pass);
            job.compute(Quantum::new("append"), encode).await?;
        }
        Ok(())
    }

    /// What has run so far, read by a job of its own.
    pub(super) async fn entries(&self) -> Vec<u32> {
        Journal::entries(&self.job().read(&self.journal.buffer).await.unwrap())
    }

    /// Checks that the scheduler takes new work, and runs it after all that has run.
    pub(super) async fn assert_usable(&self) {
        let mut expected = self.entries().await;
        let mut job = self.job();
        self.append(&mut job, 900..910).await.unwrap();
        assert_eq!(job.finish().await.unwrap().tally.quanta, 10);
        expected.extend(900..910);
        assert_eq!(self.entries().await, expected);
    }
}

#[track_caller]
pub(super) fn failure<T>(result: Result<T, Error>) -> Failure {
    match result {
        Err(Error::Failed(failure)) => *failure,
        Err(error) => panic!("expected a failure, and got: {error}"),
        Ok(_) => panic!("expected a failure, and got success"),
    }
}
