//! wgpu as a [`WorkQueue`](qslice_drain::WorkQueue).

#[cfg(not(target_family = "wasm"))]
mod closed;
#[cfg(not(target_family = "wasm"))]
mod ending;
#[cfg(not(target_family = "wasm"))]
mod native;
#[cfg(not(target_family = "wasm"))]
mod polling;
#[cfg(not(target_family = "wasm"))]
mod proof;
#[cfg(all(test, not(target_family = "wasm")))]
mod tests;
#[cfg(not(target_family = "wasm"))]
mod waiting;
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

fn identity(device: &wgpu::Device) -> String {
    let wgpu::AdapterInfo {
        name,
        vendor,
        device,
        backend,
        driver,
        driver_info,
        ..
    } = device.adapter_info();
    format!("{name} {vendor:x}:{device:x} {backend} {driver} {driver_info}")
}

/// On WebGL2 nothing completes unless the device is polled, so a job would wait until its limit.
/// Its limits tell it apart in every browser, where the adapter's name may be missing.
#[cfg(any(test, target_family = "wasm"))]
fn check_is_webgpu(limits: &wgpu::Limits) -> std::io::Result<()> {
    if limits.max_compute_workgroups_per_dimension > 0 {
        return Ok(());
    }
    Err(std::io::Error::new(
        std::io::ErrorKind::Unsupported,
        "qslice needs WebGPU in a browser, and this is a WebGL2 device: request one from \
         Backends::BROWSER_WEBGPU",
    ))
}
