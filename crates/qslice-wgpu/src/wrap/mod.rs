//! A wgpu device that bounds, pauses and prioritises the work of a library that you don't own.
//!
//! Hand the library a wrapped `Device` and `Queue`. They record what it submits, and a thread replays
//! that through a job of a `SharedScheduler`, cut between dispatches and inside long ones. The library
//! gets the same bytes and the same errors as from the real device.
//!
//! ```
//! use std::time::Duration;
//! use qslice_wgpu::{Policy, wrap::v31::Wrapper};
//!
//! # use wgpu_31 as wgpu;
//! # let adapter = wgpu::Instance::default().request_adapter(&Default::default());
//! # let Ok(adapter) = pollster::block_on(adapter) else {
//! #     assert!(std::env::var_os("QSLICE_REQUIRE_GPU").is_none(), "wgpu found no adapter");
//! #     return Ok(());
//! # };
//! # let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
//! # let library = |device: &wgpu::Device, queue: &wgpu::Queue| {
//! #     queue.submit([device.create_command_encoder(&Default::default()).finish()]);
//! # };
//! let policy = Policy::stop_within(Duration::from_millis(16))?;
//! let (device, queue, handle) = Wrapper::new().wrap_device(&device, &queue, policy)?;
//!
//! library(&device, &queue);
//! handle.pause();
//! assert!(handle.wait_until_idle(Duration::from_secs(60)));
//! handle.resume();
//! device.poll(wgpu::PollType::wait_indefinitely())?;
//! println!("{}", handle.report());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The features `wgpu-30` and `wgpu-31` each add a module, `v30` or `v31`, with the same items. It is absent on
//! WebAssembly, where the npm package does this work.

#![cfg_attr(not(any(feature = "wgpu-30", feature = "wgpu-31")), allow(dead_code))]

mod digest;
mod marks;
mod resource;
mod slicing;
mod uses;
mod versions;

pub use qslice_drain::{Error, Policy, Priority, Report};
pub use qslice_trace::Timeline;
#[cfg(feature = "wgpu-30")]
pub use versions::v30;
#[cfg(feature = "wgpu-31")]
pub use versions::v31;

/// Why the real buffer or texture behind another was not given.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RealError {
    /// It is no object of a wrapped device.
    #[error("it was not made by a wrapped device")]
    NotWrapped,
    /// Work that would have written it didn't run. The text says why.
    #[error("{0}")]
    Incomplete(String),
}

/// Why a discard was refused. Nothing was dropped, and a pause still stops the work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DiscardError {
    /// The handle is a wrapped adapter's, which has this many open devices.
    #[error(
        "the handle covers {0} devices, and a discard is for one: pause them, or wrap the adapter once for each device"
    )]
    SeveralDevices(usize),
    /// `real_buffer` or `real_texture` has given out this resource, and marks can't protect its other readers.
    #[error(
        "{0} is shared with the real device, whose readers would not learn of dropped work: pause, or drop it first"
    )]
    SharedMemory(String),
    /// The device has a surface or a background queue.
    #[error(
        "the device has a surface or a background queue, so its held work may be anyone's: pause it"
    )]
    SeveralUsers,
}
