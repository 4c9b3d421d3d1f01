//! The source that is compiled once for each version of wgpu.

pub(crate) mod context;
mod counter;
pub(crate) mod dispatch;
mod divisible;
pub(crate) mod encoder;
mod finished;
mod fronts;
pub(crate) mod grid;
pub(crate) mod indirect;
pub(crate) mod job;
pub(crate) mod kernel;
pub(crate) mod pipeline;
mod queue;
mod read;
mod render;
#[cfg(not(target_family = "wasm"))]
mod scheduler;
mod scheduler_methods;
pub(crate) mod scopes;
mod shared;
mod slice_uniform;
mod staging;
#[cfg(feature = "trace")]
mod submits;
#[cfg(all(test, not(target_family = "wasm")))]
mod testing;
mod timestamps;
pub(crate) mod transfer;
pub(crate) mod upload;

#[cfg(not(target_family = "wasm"))]
use super::WAITS_MAY_TIME_OUT;
use super::{mapped, wgpu};

pub use divisible::Slice;
pub use finished::Refused;
pub use fronts::{AsyncJob, Frame, FrameJob};
pub use pipeline::{Bindings, Pipeline, PipelineBuilder};
pub use read::Ticket;
pub use render::RecordedPass;
pub use shared::SharedScheduler;
pub use slice_uniform::SliceUniform;
#[cfg(feature = "trace")]
pub use submits::TracedQueue;
pub use transfer::Transfer;
#[cfg(not(target_family = "wasm"))]
pub use {fronts::Job, scheduler::Scheduler};
