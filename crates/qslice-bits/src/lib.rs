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
//! | To | Use |
//! |---|---|
//! | Fail a test on any difference | [`assert_bits_eq!`] |
//! | Show that a result holds real numbers, since two buffers that nothing wrote to are identical too | [`statistics`] |
//! | Check a result against a run elsewhere | [`sha256`] |
//! | Compare `.npy`, `.npz`, `.safetensors` and raw files | The module `files`, under the feature `files` |
//!
//! Every function takes slices of any [`Word`]: the integers of 8 to 64 bits,
//! `f32` and `f64`. The `half` feature adds `half::f16` and `half::bf16`.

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
