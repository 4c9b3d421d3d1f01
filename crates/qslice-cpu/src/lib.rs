//! A qslice work queue that runs closures in order on a worker thread.
//!
//! It stands in for a GPU where there is no adapter. The worker owns a state, as a device owns
//! its buffers, and each quantum is a closure over that state.
//!
//! ```
//! use qslice_cpu::CpuQueue;
//! use qslice_drain::{CancelToken, Quantum, Scheduler};
//!
//! let mut scheduler = Scheduler::new(CpuQueue::new(0_u64)?, "bound=16ms".parse()?);
//! let mut job = scheduler.job(&CancelToken::new());
//! for term in 1..=100 {
//!     job.push(Quantum::new("add"), |batch| batch.run(move |sum| *sum += term))?;
//! }
//! assert_eq!(qslice_cpu::read(&mut job, |sum| *sum)?, 5050);
//! job.finish()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod queue;
mod worker;

pub use queue::{CpuQueue, read};
pub use worker::Commands;
