//! The source that is compiled once for each version of wgpu.

mod async_job;
mod context;
mod counter;
#[cfg_attr(
    target_family = "wasm",
    allow(unreachable_pub, reason = "only the wrapped device needs a type of it")
)]
mod dispatch;
mod encoder;
mod escrow;
mod frame;
#[cfg_attr(
    target_family = "wasm",
    allow(unreachable_pub, reason = "only the wrapped device needs a type of it")
)]
mod indirect;
#[cfg(not(target_family = "wasm"))]
mod job;
mod pipeline;
mod queue;
mod read;
mod render;
#[cfg(not(target_family = "wasm"))]
#[doc(hidden)]
pub mod replay;
#[cfg(not(target_family = "wasm"))]
mod scheduler;
mod scopes;
mod shared;
mod slice;
mod staging;
#[cfg(feature = "trace")]
mod submits;
#[cfg(all(test, not(target_family = "wasm")))]
mod testing;
mod timestamps;
mod transfer;
mod upload;

#[cfg(not(target_family = "wasm"))]
use super::WAITS_MAY_TIME_OUT;
use super::{mapped, wgpu};

pub use async_job::AsyncJob;
pub use escrow::Refused;
pub use frame::{Frame, FrameJob};
pub use pipeline::{Bindings, Pipeline, PipelineBuilder};
pub use read::Ticket;
pub use render::RecordedPass;
pub use shared::SharedScheduler;
pub use slice::{Slice, SliceUniform};
#[cfg(feature = "trace")]
pub use submits::TracedQueue;
pub use transfer::Transfer;
#[cfg(not(target_family = "wasm"))]
pub use {job::Job, scheduler::Scheduler};
