//! Runs long wgpu compute at full speed, and still stops within a time bound.
//!
//! Give a [`Scheduler`] your device and queue, and push work to a [`Job`] where you would have
//! encoded it. The scheduler decides where command buffers end and when they are submitted. It
//! needs no optional feature, and leaves your device-lost callback and error handler in place.
//!
//! ```
//! use std::time::Duration;
//! use qslice_wgpu::{CancelToken, Policy, Quantum, Scheduler};
//!
//! # let adapter = wgpu::Instance::default().request_adapter(&Default::default());
//! # let Ok(adapter) = pollster::block_on(adapter) else {
//! #     assert!(std::env::var_os("QSLICE_REQUIRE_GPU").is_none(), "wgpu found no adapter");
//! #     return Ok(());
//! # };
//! # let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
//! let buffer = device.create_buffer(&wgpu::BufferDescriptor {
//!     label: None,
//!     size: 16,
//!     usage: wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST,
//!     mapped_at_creation: false,
//! });
//!
//! let mut gpu = Scheduler::new(&device, &queue, Policy::stop_within(Duration::from_millis(16))?);
//! let mut job = gpu.job(&CancelToken::new());
//! job.write_buffer(&buffer, 0, &[1_u32, 2, 3, 4])?;
//! job.encode(Quantum::new("clear"), |encoder| encoder.clear_buffer(&buffer, 4, Some(8)))?;
//! assert_eq!(job.read::<u32>(&buffer)?, [1, 0, 0, 4]);
//! println!("{}", job.finish()?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To run jobs from | Use |
//! |---|---|
//! | One thread, which may block | [`Scheduler::job`] |
//! | Several threads | [`SharedScheduler::job`] |
//! | Async code, natively or in a browser | [`SharedScheduler::async_job`] |
//! | A frame loop | [`SharedScheduler::frame_job`] |
//!
//! # Limits
//! - Consecutive compute quanta share a pass, so each must set its own pipeline and bindings.
//!   [`Scheduler::isolating`] exposes one that doesn't.
//! - A direct `submit`, `write_buffer`, map or `destroy` overtakes the open batch. Call
//!   [`Job::flush`] first, or use the job's own uploads and reads.
//! - wgpu panics inside `Device::poll` when a device is really lost. That panic is caught and
//!   becomes [`Fault::Lost`], which can't be done under `panic = "abort"`.

mod async_job;
mod context;
mod encoder;
mod escrow;
mod frame;
#[cfg(not(target_family = "wasm"))]
mod job;
mod queue;
mod read;
#[cfg(not(target_family = "wasm"))]
mod scheduler;
mod scopes;
mod shared;
mod slice;
mod staging;
#[cfg(feature = "trace")]
mod submits;
mod timestamps;
mod upload;

pub use async_job::AsyncJob;
pub use escrow::Refused;
pub use frame::{Frame, FrameJob};
pub use qslice_drain::{
    CancelToken, Error, Failure, Fault, Pace, Policy, PolicyError, Position, Progress, Quantum,
    Recording, Report, Rule, Slices, Verdict,
};
pub use read::Ticket;
pub use shared::SharedScheduler;
pub use slice::{Slice, SliceUniform};
#[cfg(feature = "trace")]
pub use submits::TracedQueue;
#[cfg(not(target_family = "wasm"))]
pub use {job::Job, scheduler::Scheduler};
