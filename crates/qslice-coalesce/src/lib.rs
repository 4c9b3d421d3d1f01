//! Groups a stream of GPU work into batches: by count, by caps, or by learned time.
//!
//! A [`Quantum`] describes the smallest piece of work that is scheduled. A [`Rule`] says when
//! a batch closes. Quanta keep their order, and none is fused or dropped. Nothing here sleeps,
//! locks or calls a GPU.
//!
//! # As an iterator adapter
//!
//! ```
//! use qslice_coalesce::{Quantum, Rule};
//!
//! let layers = [("attention", 3), ("mlp", 2), ("attention", 3), ("norm", 1)];
//! let rule = Rule::unlimited().max_dispatches(5)?;
//! let sizes: Vec<usize> = rule
//!     .batches(layers, |&(kind, dispatches)| Quantum::new(kind).dispatches(dispatches))
//!     .map(|batch| batch.len())
//!     .collect();
//! assert_eq!(sizes, [2, 2]);
//! # Ok::<(), qslice_coalesce::Error>(())
//! ```
//!
//! # Call by call, with learned costs
//!
//! Under a time limit the [`Coalescer`] starts with one quantum, and learns what each kind
//! costs from the times of whole batches.
//!
//! ```
//! use std::time::Duration;
//! use qslice_coalesce::{Coalescer, Quantum, Rule};
//!
//! let limit = Duration::from_millis(10);
//! let mut coalescer = Coalescer::new(Rule::unlimited().max_time(limit)?);
//! let mut largest = 0;
//! for _ in 0..10_000 {
//!     while !coalescer.push(&Quantum::new("step")) {
//!         let batch = coalescer.close();
//!         largest = largest.max(batch.tally().quanta);
//!         let took = Duration::from_micros(100 * batch.tally().quanta); // run it and time it
//!         assert!(took <= limit);
//!         coalescer.observe(&batch, took..=took);
//!     }
//! }
//! assert!(largest >= 80);
//! # Ok::<(), qslice_coalesce::Error>(())
//! ```
//!
//! A scheduler that keeps several batches in flight also needs [`policy`], which sets that limit from a stop time.

mod batch;
mod batches;
mod coalescer;
mod error;
mod kind_names;
pub mod policy;
mod quantum;
mod rule;
mod saved;
mod slices;
mod tally;
mod term;

pub use batch::Batch;
pub use batches::Batches;
pub use coalescer::Coalescer;
pub use error::Error;
pub use quantum::Quantum;
pub use rule::Rule;
pub use saved::SavedCosts;
pub use slices::Slices;
pub use tally::Tally;
