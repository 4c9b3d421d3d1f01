//! Compare slices bit for bit, with a readable account of what differs.
//!
//! `==` on floats can't show that two runs gave the same answer: it calls +0
//! and −0 equal, and a NaN unequal to itself. [`compare`] looks only at the
//! bits.
//!
//! ```
//! use qslice_bits::{assert_bits_eq, compare};
//!
//! let expected = [1.0, 0.0, f32::NAN];
//! assert_bits_eq!(expected, expected.to_vec());
//!
//! let actual = [1.0_f32.next_up(), -0.0, f32::NAN];
//! let comparison = compare(&expected, &actual);
//! assert_eq!(comparison.mismatches(), 2);
//! assert_eq!(
//!     comparison.to_string(),
//!     "2 of 3 words differ
//!   [0] 0x3f800000 (1.0) vs 0x3f800001 (1.0000001), 1 ULP apart
//!   [1] 0x00000000 (0.0) vs 0x80000000 (-0.0), 0 ULP apart"
//! );
//! ```
//!
//! # Hashes and statistics
//!
//! Two buffers that nothing wrote to are identical too. [`statistics`] shows
//! that a result holds real numbers, and [`sha256`] names it, so that it can be
//! checked against a run elsewhere. Both cost more than comparing, so each is a
//! call of its own.
//!
//! ```
//! use qslice_bits::{sha256, statistics};
//!
//! let output = [0.0, 1.5, -4.0, f32::INFINITY];
//! let summary = statistics(&output);
//! assert_eq!(summary.nonzero(), 3);
//! assert_eq!(summary.non_finite(), 1);
//! assert_eq!(summary.max_abs(), 4.0);
//!
//! assert_ne!(sha256(&[0.0_f32]), sha256(&[-0.0_f32]));
//! ```
//!
//! # Features
//!
//! Every function takes slices of any [`Word`]: the integers of 8 to 64 bits,
//! `f32` and `f64`. The `half` feature adds `half::f16` and `half::bf16`.
//! The `files` feature adds the `files` module, which compares `.npy`, `.npz`,
//! `.safetensors` and raw files.

mod assert;
mod comparison;
mod digest;
#[cfg(feature = "files")]
pub mod files;
mod float8;
mod format;
mod mismatch;
mod statistics;
mod word;

pub use comparison::{Comparison, compare};
pub use digest::{Digest, sha256};
pub use mismatch::Mismatch;
pub use statistics::{Statistics, statistics};
pub use word::Word;
