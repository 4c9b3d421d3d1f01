//! All that differs between the versions of wgpu. The rest is in `each_version`.
//!
//! Each module names its `wgpu`, and has `mapped` turn `Buffer::get_mapped_range` into a `Result`.
//! `WAITS_MAY_TIME_OUT` says whether a poll can time out safely while other threads poll.
//! `Queue::submit` differs too, but one conversion in `queue` serves them all.

#![allow(clippy::duplicate_mod, reason = "one source serves every version")]

/// The scheduler on wgpu 29.
#[cfg(feature = "wgpu-29")]
#[path = "each_version"]
pub mod v29 {
    #[path = "mod.rs"]
    mod source;

    use qslice_drain::Fault;
    pub use source::*;
    use wgpu_29 as wgpu;

    #[cfg(not(target_family = "wasm"))]
    const WAITS_MAY_TIME_OUT: bool = false;

    /// This version panics where the buffer is no longer mapped.
    fn mapped<V>(view: impl FnOnce() -> V) -> Result<V, Fault> {
        crate::panics::caught(view).map_err(Fault::Memory)
    }
}

/// The scheduler on wgpu 30.
#[cfg(feature = "wgpu-30")]
#[path = "each_version"]
pub mod v30 {
    #[path = "mod.rs"]
    mod source;

    pub use source::*;
    use wgpu_30 as wgpu;

    use super::checked as mapped;

    #[cfg(not(target_family = "wasm"))]
    const WAITS_MAY_TIME_OUT: bool = false;
}

/// The scheduler on wgpu 31.
#[cfg(feature = "wgpu-31")]
#[path = "each_version"]
pub mod v31 {
    #[path = "mod.rs"]
    mod source;

    pub use source::*;
    use wgpu_31 as wgpu;

    use super::checked as mapped;

    #[cfg(not(target_family = "wasm"))]
    const WAITS_MAY_TIME_OUT: bool = true;
}

#[cfg(any(feature = "wgpu-30", feature = "wgpu-31"))]
fn checked<V, E: ToString>(view: impl FnOnce() -> Result<V, E>) -> Result<V, qslice_drain::Fault> {
    view().map_err(|error| qslice_drain::Fault::Memory(error.to_string()))
}
