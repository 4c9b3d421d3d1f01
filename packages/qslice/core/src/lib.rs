//! The scheduler and the shader rewriter of the npm package, as WebAssembly.
//!
//! JavaScript keeps the commands, and this decides how far it may go. No call here waits. Times are
//! milliseconds on the clock of `performance.now`.

#![cfg(target_family = "wasm")]
#![allow(unreachable_pub, reason = "wasm-bindgen exports only what is public")]

mod job;
mod plan;
mod queue;
mod scheduler;
mod shader;

use std::time::Duration;

/// A year is as good as for ever.
fn duration(ms: f64) -> Duration {
    Duration::from_nanos((ms.min(3e10) * 1e6) as u64)
}

fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
