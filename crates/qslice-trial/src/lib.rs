//! Compares the speed of alternatives on a machine that drifts, and keeps a receipt.
//!
//! Run all of A and then all of B, and a chip that heats decides the result. A [`Trial`] runs its
//! arms in balanced rounds, compares them within each round, and calls a candidate positive only
//! if its whole interval is above a gate and its evidence matches the baseline's.
//!
//! ```
//! use std::{cell::Cell, time::Duration};
//! use qslice_trial::{Protocol, Run, Trial, Verdict};
//!
//! // A stand-in for a machine on which each run is 1% slower than the last.
//! let heat = Cell::new(1.0);
//! let run = |cool_ms: f64| {
//!     heat.set(heat.get() * 1.01);
//!     let time = Duration::from_secs_f64(cool_ms * heat.get() / 1e3);
//!     Ok::<_, String>(Run::new(time).digest("the same result"))
//! };
//!
//! let receipt = Trial::new(Protocol::new().with_gate(1.10)?)
//!     .arm("old", || run(120.0))
//!     .arm("new", || run(100.0))
//!     .run()?;
//! let outcome = receipt.outcome();
//! assert_eq!(outcome.conclusion, Verdict::Positive);
//! assert!((outcome.candidates[0].speedup.unwrap() - 1.2).abs() < 0.01);
//! println!("{outcome}");
//! # Ok::<(), qslice_trial::Error>(())
//! ```

mod balance;
mod document;
mod error;
mod estimate;
mod evidence;
mod judge;
mod outcome;
mod protocol;
mod receipt;
mod rounds;
mod run;
mod text;
mod trial;

pub use error::Error;
pub use estimate::Estimate;
pub use outcome::{Candidate, Evidence, Order, Outcome, Verdict};
pub use protocol::Protocol;
pub use receipt::{Arm, Phase, Receipt, Sample};
pub use rounds::rounds;
pub use run::Run;
pub use trial::Trial;
