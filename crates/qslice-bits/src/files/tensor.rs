//! What a header says of one tensor.

use super::{Dtype, error::Cause};

/// A tensor's name, type and shape.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tensor {
    pub(super) name: Option<String>,
    dtype: Dtype,
    shape: Option<Vec<u64>>,
    elements: u64,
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
            return Err(Cause::Ragged(bytes, dtype));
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

    /// Its name. The tensor of a `.npy` or raw file has none.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The type of its elements.
    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// The length of each axis. The tensor of a raw file has no shape.
    pub fn shape(&self) -> Option<&[u64]> {
        self.shape.as_deref()
    }

    /// How many elements it has. A complex number is one.
    pub fn elements(&self) -> u64 {
        self.elements
    }

    pub(super) fn bytes(&self) -> u64 {
        self.elements * self.dtype.size() as u64
    }
}
