//! wgpu as a [`WorkQueue`](qslice_drain::WorkQueue).

#[cfg(not(target_family = "wasm"))]
mod native;
#[cfg(not(target_family = "wasm"))]
mod polling;
#[cfg(target_family = "wasm")]
mod web;
#[cfg(target_family = "wasm")]
mod web_driver;

use super::{
    encoder::{Encoder, Finished},
    scopes::Scopes,
    timestamps::Stopwatches,
    wgpu,
};

#[cfg(not(target_family = "wasm"))]
pub(crate) use native::{WgpuQueue, share};
#[cfg(target_family = "wasm")]
pub(crate) use {web::WgpuQueue, web_driver::share};

#[allow(
    clippy::useless_conversion,
    reason = "before 31, wgpu always gives an index"
)]
pub(crate) fn submit(
    queue: &wgpu::Queue,
    buffers: Vec<wgpu::CommandBuffer>,
) -> Option<wgpu::SubmissionIndex> {
    queue.submit(buffers).into()
}
