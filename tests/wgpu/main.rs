//! What is particular to wgpu.

mod failures;
mod model;
mod textures;

use qslice::wgpu::Scheduler;
use qslice_workloads::adapter::Gpu;

fn gpu() -> Option<Gpu> {
    Gpu::or_skip(wgpu::Features::TIMESTAMP_QUERY)
}

fn scheduler(gpu: &Gpu, policy: &str) -> Scheduler {
    Scheduler::new(&gpu.device, &gpu.queue, policy.parse().unwrap())
}

const _: fn() = || {
    fn lives_anywhere<T: Send + Sync + 'static>() {}
    lives_anywhere::<Scheduler>();
    lives_anywhere::<qslice::CancelToken>();
    lives_anywhere::<qslice::Error>();
};
