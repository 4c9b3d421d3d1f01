//! Panics inside wgpu's calls.

use std::panic::{AssertUnwindSafe, catch_unwind};

use qslice_drain::Fault;

/// Gives the message if `call` panics. Only the caller knows which fault that stands for.
pub(crate) fn caught<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(call)).map_err(|panic| match Fault::from_panic(&*panic) {
        Fault::Panic(message) => message,
        fault => fault.to_string(),
    })
}
