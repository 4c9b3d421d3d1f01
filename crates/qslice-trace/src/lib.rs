//! Records a timeline of command buffers, and finds out where the GPU sat idle.
//!
//! Coalescing cures only one kind of idle time. A [`GapReport`] cuts each gap between two buffers
//! exactly: the part before the next submit began is *host-late*, the part during that submit is
//! *driver*, and the rest is *handoff*. A [`Recorder`] takes a [`Timeline`] from a scheduler or from
//! your own submits. Times are milliseconds.
//!
//! ```
//! use qslice_trace::{Buffer, Cause, Timeline};
//!
//! let mut timeline = Timeline::new();
//! for step in 0..100 {
//!     // Each runs for 2 ms, and the host takes 1 ms more to come with the next.
//!     let at = 3.0 * f64::from(step);
//!     timeline.push("step", Buffer::new(at..at + 0.05).gpu(at + 0.1..at + 2.1));
//! }
//! let report = timeline.gaps(4);
//! assert!(report.reliable);
//! assert_eq!(report.dominant, Some(Cause::HostLate));
//! println!("{report}");
//! ```

mod analysis;
mod bracket;
mod chrome;
mod clock;
mod export;
mod gap;
mod health;
mod host_work;
mod recorder;
mod report;
mod source;
mod summary;
mod text;
mod timeline;
mod verdict;

pub use bracket::Bracket;
pub use gap::{Cause, Gap};
pub use health::Health;
pub use qslice_drain::GpuSpan;
pub use recorder::{Recorder, SpanGuard, Submit};
pub use report::{Band, Ceilings, GapReport, Label};
pub use source::{Platform, Source};
pub use summary::{Gaps, Summary};
pub use timeline::{Buffer, Span, Timeline};
