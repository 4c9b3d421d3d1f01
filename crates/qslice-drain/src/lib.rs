//! A GPU scheduler that bounds how long a cancel waits, for any queue.
//!
//! A [`Scheduler`] runs [`Job`]s on a [`WorkQueue`] under a [`Policy`]. It groups a job's quanta
//! into batches, submits them in order, drains them, idles if asked, and keeps a [`Report`].
//! A [`SharedScheduler`] runs several at once, from threads, async code or a frame loop.
//! `qslice-wgpu`, `qslice-cpu` and `qslice-sim` supply queues. Every decision is made by the
//! [`Machine`], which is told the time and never sleeps, locks or calls a GPU: a runtime that
//! owns its encoder can drive it directly.
//!
//! A queue is a few methods. This one runs each batch as it is submitted:
//!
//! ```
//! use std::time::{Duration, Instant};
//! use qslice_drain::{CancelToken, Completion, Fault, Purpose, Quantum, Scheduler, WorkQueue};
//!
//! struct Printer(Instant);
//!
//! impl WorkQueue for Printer {
//!     type Encoder = String;
//!     type Buffer = String;
//!
//!     fn now(&self) -> Duration {
//!         self.0.elapsed()
//!     }
//!     fn begin(&self, _: Purpose) -> String {
//!         String::new()
//!     }
//!     fn close(&self, encoder: String) -> Result<String, Fault> {
//!         Ok(encoder)
//!     }
//!     fn submit(&self, buffer: String) -> Result<(), Fault> {
//!         println!("{buffer}");
//!         Ok(())
//!     }
//!     fn wait(&self, _until: Duration) -> Result<Option<Completion>, Fault> {
//!         Ok(Some(Completion::by(self.now())))
//!     }
//! }
//!
//! let mut scheduler = Scheduler::new(Printer(Instant::now()), "batch=4,idle=1ms".parse()?);
//! let mut job = scheduler.job(&CancelToken::new());
//! for letter in 'a'..='j' {
//!     job.push(Quantum::new("letter"), |line| line.push(letter))?;
//! }
//! let report = job.finish()?;
//! assert_eq!(report.command_buffers, 3);
//! assert_eq!(report.idle.requested, Duration::from_millis(2));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cancel;
mod costs;
mod error;
mod job;
mod job_id;
mod job_local;
mod log;
mod machine;
mod pause;
mod policy;
mod position;
mod priority;
mod progress;
mod queue;
mod recording;
mod report;
mod scheduler;
mod shared;
mod sleep;
pub mod spreadsheet;
mod stop_times;
mod tracer;

pub use cancel::CancelToken;
pub use costs::CostsError;
pub use error::{Error, Failure, Fault};
pub use job::{AsyncJob, Job, Readback};
pub use job_id::JobId;
pub use job_local::MaybeSend;
pub use machine::{Machine, Step};
pub use pause::PauseToken;
pub use policy::{Policy, PolicyError};
pub use position::Position;
pub use priority::Priority;
pub use progress::{Progress, Verdict};
pub use qslice_coalesce::{Quantum, Rule, Slices, Tally};
pub use qslice_pace::{Every, Idle, Pace, Rest};
pub use queue::{Completion, Purpose, WorkQueue};
pub use recording::{Recorded, RecordedJob, RecordedQuantum, Recording};
pub use report::Report;
pub use scheduler::Scheduler;
pub use shared::{Driver, Event, EventLoop, Requests, SharedScheduler};
pub use stop_times::StopTimes;
pub use tracer::{GpuSpan, Traced, Tracer};
