//! What a header says of one tensor.

use std::path::Path;

use super::{Dtype, Error, error::Cause};

/// A tensor's name, type and shape.
#[derive(Debug)]
pub(super) struct Tensor {
    /// The tensor of a `.npy` or raw file has no name.
    pub(super) name: Option<String>,
    pub(super) dtype: Dtype,
    /// The tensor of a raw file has no shape.
    pub(super) shape: Option<Vec<u64>>,
    pub(super) elements: u64,
    pub(super) big_endian: bool,
    pub(super) fortran: bool,
    /// Its index in the archive, if it is in one.
    pub(super) member: usize,
    /// Where the elements start, in the file or the member.
    pub(super) offset: u64,
}

impl Tensor {
    /// A little-endian tensor in C order.
    pub(super) fn shaped(dtype: Dtype, shape: Vec<u64>, offset: u64) -> Result<Self, Cause> {
        let size = dtype.size() as u64;
        let Some(bytes) = shape.iter().copied().try_fold(size, u64::checked_mul) else {
            return Err(Cause::Overflow(shape));
        };
        Ok(Self {
            shape: Some(shape),
            offset,
            ..Self::raw(dtype, bytes)?
        })
    }

    /// The tensor that fills a file of this many bytes.
    pub(super) fn raw(dtype: Dtype, bytes: u64) -> Result<Self, Cause> {
        let size = dtype.size() as u64;
        if !bytes.is_multiple_of(size) {
            return Err(Cause::Ragged(bytes, dtype.to_string()));
        }
        Ok(Self {
            name: None,
            dtype,
            shape: None,
            elements: bytes / size,
            big_endian: false,
            fortran: false,
            member: 0,
            offset: 0,
        })
    }

    /// An error that names this tensor and its file.
    pub(super) fn error(&self, path: &Path, cause: Cause) -> Error {
        Error::from(cause)
            .in_file(path)
            .in_tensor(self.name.as_deref())
    }

    pub(super) fn bytes(&self) -> u64 {
        self.elements * self.dtype.size() as u64
    }
}
