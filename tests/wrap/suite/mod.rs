mod aborts;
mod controls;
mod differential;
mod kit;
mod limits;
mod pipelines;
mod program;
mod queries;
mod waits;

use std::time::Duration;

use qslice_workloads::adapter::Gpu;
use wgpu::Features;

use crate::wrapped::{Handle, Wrapper};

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

fn wrapped(policy: &str) -> Option<(Gpu, Handle)> {
    Some(wrap(&real()?, policy))
}
