//! A qslice work queue that models a GPU in virtual time.
//!
//! The scheduler that ships runs on it unchanged, so timing logic can be tested exactly, and a
//! minute of GPU work takes milliseconds. One host thread feeds one FIFO queue:
//!
//! 1. Encoding a quantum takes the host its own `host` time plus `dispatches × encode`.
//!    A submit takes it `submit`.
//! 2. A buffer starts `launch` after its submit ends, or when the buffer before it ends, and
//!    runs for `buffer` plus the `gpu` times of its quanta.
//! 3. The host learns of its end `notice` later, plus the [`Device`]'s seeded random delays.
//!
//! A [`Mishap`] plants a lost device, a watchdog, a hang or late completions. Any length
//! above a year counts as a year.
//!
//! ```
//! use std::time::Duration;
//! use qslice_sim::{Cost, Device, SimQueue, Workload};
//!
//! let mut workload = Workload::new();
//! for _ in 0..5_000 {
//!     workload.push("step", 0, Cost::new(Duration::from_micros(200)));
//! }
//! let replay = workload.replay(SimQueue::new(Device::BROWSER), "bound=8ms".parse()?)?;
//! assert_eq!(replay.overruns(Duration::from_millis(8)), 0);
//! assert!(replay.wall() < workload.floor(Device::BROWSER).mul_f64(1.04));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod device;
mod encoder;
mod executor;
mod gpu;
mod mishap;
mod profile;
mod queue;
mod replay;
mod submission;
mod workload;

pub use device::Device;
pub use encoder::{Cost, SimBuffer};
pub use executor::{Executor, Task};
pub use mishap::Mishap;
pub use queue::{SimEncoder, SimQueue};
pub use replay::{JobReplay, Replay};
pub use submission::Submission;
pub use workload::{Row, Workload, WorkloadJob};
