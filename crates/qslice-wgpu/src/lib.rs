//! Runs long wgpu compute at full speed, and still stops within a time bound.
//!
//! Give a `Scheduler` your device and queue, and push work to a `Job` where you would have
//! encoded it. The scheduler decides where command buffers end and when they are submitted. It
//! needs no optional feature, and leaves your device-lost callback and error handler in place.
//!
//! ```
//! use std::time::Duration;
//! use qslice_wgpu::{CancelToken, Policy, Quantum, v31::Scheduler};
//!
//! # use wgpu_31 as wgpu;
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
//! # Versions of wgpu
//! The features `wgpu-29`, `wgpu-30` and `wgpu-31` each add a module, `v29`, `v30` or `v31`, with
//! the same items. Any of them can be on together, and none is by default. They turn on no backend.
//!
//! The feature `wrap` adds the module `wrap`, for a library or an engine that makes its own submits.
//!
//! # Kinds of job
//! | To run jobs from | Use |
//! |---|---|
//! | One thread, which may block | `Scheduler::job` |
//! | Several threads | `SharedScheduler::job` |
//! | Async code, natively or in a browser | `SharedScheduler::async_job` |
//! | A frame loop | `SharedScheduler::frame_job` |
//!
//! # Limits
//! - Consecutive compute quanta share a pass, so each must set its own pipeline and bindings.
//!   `Scheduler::isolating` exposes one that doesn't.
//! - A direct `submit`, `write_buffer`, map or `destroy` overtakes the open batch. Call
//!   `Job::flush` first, or use the job's own uploads and reads.
//! - wgpu panics inside `Device::poll` when a device is really lost. That panic is caught and
//!   becomes [`Fault::Lost`], which can't be done under `panic = "abort"`.

#[cfg(any(feature = "wgpu-29", feature = "wgpu-30", feature = "wgpu-31"))]
mod panics;
mod versions;
#[cfg(all(feature = "wrap", not(target_family = "wasm")))]
pub mod wrap;

pub use qslice_drain as drain;
pub use qslice_drain::{
    CancelToken, CostsError, Error, Failure, Fault, Pace, PauseToken, Policy, PolicyError,
    Position, Priority, Progress, Quantum, Recording, Report, Rule, Slices,
};
#[cfg(feature = "wgpu-29")]
pub use versions::v29;
#[cfg(feature = "wgpu-30")]
pub use versions::v30;
#[cfg(feature = "wgpu-31")]
pub use versions::v31;
