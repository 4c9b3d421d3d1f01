//! Deals a model's layers out to several devices, in order, so that the tightest has the most
//! free memory. Sizes are GiB.
//!
//! ```
//! use qslice_tune::split::Deployment;
//!
//! let plan = Deployment::new(["first", "second"], vec![0.697; 65])?
//!     .measured(&[36.0, 29.0], 1536, &[4.71, 4.91])?
//!     .measured(&[36.0, 29.0], 512, &[6.01, 7.32])?
//!     .plan(Some(1536), &[])?;
//! assert_eq!(plan.tensor_split, "36,29");
//! # Ok::<(), qslice_tune::Error>(())
//! ```

mod deployment;
mod plan;
mod search;

pub use deployment::Deployment;
pub use plan::{Candidate, Plan, Point};
