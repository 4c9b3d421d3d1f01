//! Finds a knob's optimum on a machine that drifts, and the layer split that balances memory.
//!
//! A [`Grid`] of knobs is measured in shuffled rounds. [`Results::analyse`] takes the drift out,
//! compares each knob's levels where the other knobs are equal, and gives a [`Verdict`]. It never
//! assumes one peak. [`split`] ranks the ways to deal a model's layers out to several devices.
//!
//! ```
//! use qslice_tune::{Grid, Options, Reading, Results, Verdict};
//!
//! let grid = Grid::new()
//!     .knob("ubatch", [256, 512, 1024])?
//!     .knob("batch", [512, 2048])?
//!     .require("ubatch <= batch")?;
//! let mut results = Results::new();
//! for (_round, cell) in grid.plan(3, 0, &results)? {
//!     let tokens_per_second = if cell.level("ubatch") == Some("512") { 1200.0 } else { 1100.0 };
//!     results.push("prompt", cell, Ok(Reading::new(tokens_per_second)))?;
//! }
//! let analysis = results.analyse(&Options::new())?;
//! let [ubatch, batch] = &analysis.tests[0].knobs[..] else { unreachable!() };
//! assert_eq!((ubatch.verdict, &*ubatch.best), (Verdict::Optimum, "512"));
//! assert_eq!(batch.verdict, Verdict::Neutral);
//! # Ok::<(), qslice_tune::Error>(())
//! ```

mod analysis;
mod cell;
mod constraint;
mod drift;
mod error;
mod findings;
mod grid;
mod levels;
mod results;
mod scores;
mod sources;
pub mod split;
mod table;
mod text;
mod verdict;

pub use analysis::Options;
pub use cell::Cell;
pub use error::Error;
pub use findings::{Analysis, Change, Failed, Knob, Level, Measured, Test, Verdict};
pub use grid::Grid;
pub use results::{Reading, Results};
