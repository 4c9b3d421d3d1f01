//! What is particular to wgpu.

mod callbacks;
mod controls;
mod cuts;
mod dispatches;
mod failures;
mod finished;
mod frames;
mod futures;
mod limits;
mod losses;
mod model;
mod panics;
mod random_shaders;
mod reads;
mod textures;
mod threads;

use std::ops::Range;

use qslice::{CancelToken, Error, Failure, Quantum};
use qslice_workloads::{
    adapter::Gpu,
    journal::Journal,
    on_wgpu::{Job, Scheduler, SharedScheduler},
};

fn gpu() -> Option<Gpu> {
    Gpu::or_skip(wgpu::Features::TIMESTAMP_QUERY)
}

fn scheduler(gpu: &Gpu, policy: &str) -> Scheduler {
    Scheduler::new(&gpu.device, &gpu.queue, policy.parse().unwrap())
}

fn shared(gpu: &Gpu, policy: &str) -> SharedScheduler {
    SharedScheduler::new(&gpu.device, &gpu.queue, policy.parse().unwrap()).unwrap()
}

fn entries(gpu: &Gpu, journal: &Journal) -> Vec<u32> {
    let words = scheduler(gpu, "batch=1")
        .job(&CancelToken::new())
        .read(&journal.buffer);
    Journal::entries(&words.unwrap())
}

fn failure(error: Error) -> Failure {
    match error {
        Error::Failed(failure) => *failure,
        error => panic!("{error}"),
    }
}

fn append(job: &mut Job<'_>, journal: &Journal, mut entries: Range<u32>) -> Result<(), Error> {
    entries.try_for_each(|entry| {
        job.compute(Quantum::new("append"), |pass| journal.append(entry, pass))
            .map(drop)
    })
}

const _: fn() = || {
    fn lives_anywhere<T: Send + Sync + 'static>() {}
    lives_anywhere::<Scheduler>();
    lives_anywhere::<SharedScheduler>();
    lives_anywhere::<qslice::CancelToken>();
    lives_anywhere::<qslice::Error>();
};
