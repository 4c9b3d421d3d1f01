//! Compare `.npy`, `.npz`, `.safetensors` and raw files bit for bit.
//!
//! Only the elements count: the format, the byte order and the memory order
//! don't. Tensors in C order are streamed, whatever their size.
//!
//! ```
//! use qslice_bits::files::{Dtype, FilePair, TensorFile};
//!
//! # let folder = tempfile::tempdir()?;
//! # let (expected, actual) = (folder.path().join("a.bin"), folder.path().join("b.bin"));
//! std::fs::write(&expected, [1, 2, 3])?;
//! std::fs::write(&actual, [1, 2, 4])?;
//!
//! let left = TensorFile::open(&expected, Some(Dtype::U8))?;
//! let right = TensorFile::open(&actual, Some(Dtype::U8))?;
//! let tensors = FilePair::new(left, right, None)?.compare()?;
//! assert!(!tensors[0].is_identical());
//! assert_eq!(tensors[0].first_mismatches()[0].index(), 2);
//! println!("{}", tensors[0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod blocks;
mod comparison;
mod dtype;
mod error;
mod file;
mod fortran;
mod json;
mod npy;
mod npz;
mod other_formats;
mod pair;
mod safetensors;
mod summary;
mod tensor;

pub use comparison::{Difference, TensorComparison};
pub use dtype::Dtype;
pub use error::Error;
pub use file::TensorFile;
pub use pair::FilePair;
pub use summary::Summary;
