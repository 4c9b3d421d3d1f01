mod background;
mod controls;
mod cuts;
pub(crate) mod differential;
mod discards;
mod growth;
mod kit;
mod limits;
mod marks;
mod pipelines;
mod program;
mod queries;
mod sameness;
mod slices;
mod waits;

use std::time::Duration;

use qslice_workloads::adapter::{Gpu, instance, open_alone};
use wgpu::Features;

use crate::wrapped::{BackgroundQueue, Handle, Wrapper};

/// A wait that only a hang could use up.
const LONG: Duration = Duration::from_secs(120);

fn real() -> Option<Gpu> {
    Gpu::or_skip(
        Features::IMMEDIATES
            | Features::CLEAR_TEXTURE
            | Features::TIMESTAMP_QUERY
            | Features::TIMESTAMP_QUERY_INSIDE_ENCODERS
            | Features::TIMESTAMP_QUERY_INSIDE_PASSES
            | Features::PIPELINE_STATISTICS_QUERY,
    )
}

fn wrap(real: &Gpu, policy: &str) -> (Gpu, Handle) {
    let wrapped = Wrapper::new().wrap_device(&real.device, &real.queue, policy.parse().unwrap());
    let (device, queue, handle) = wrapped.unwrap();
    (
        Gpu {
            device,
            queue,
            info: real.info.clone(),
        },
        handle,
    )
}

/// The same device with its background queue.
fn background_of(gpu: &Gpu) -> (Gpu, BackgroundQueue) {
    let background = BackgroundQueue::new(&gpu.device).unwrap();
    let gpu = Gpu {
        device: gpu.device.clone(),
        queue: (*background).clone(),
        info: gpu.info.clone(),
    };
    (gpu, background)
}

fn wrapped(policy: &str) -> Option<(Gpu, Handle)> {
    Some(wrap(&real()?, policy))
}

fn adapter() -> wgpu::Adapter {
    let instance = instance();
    pollster::block_on(instance.request_adapter(&Default::default())).unwrap()
}

fn open(adapter: &wgpu::Adapter) -> Gpu {
    let (device, queue) = open_alone(|| adapter.request_device(&Default::default())).unwrap();
    Gpu {
        device,
        queue,
        info: adapter.get_info(),
    }
}
