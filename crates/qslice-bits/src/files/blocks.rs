//! A tensor's elements as little-endian bytes in C order, a block at a time.

use std::{io::Read, path::Path};

use super::{Error, error::Cause, fortran::Transposer, tensor::Tensor};
use crate::format::Format;

/// Large enough to hide the cost of a system call, and small enough that both
/// files' blocks stay in the L2 cache. Every element's size divides it.
const BLOCK_BYTES: u64 = 128 * 1024;

pub(super) struct Blocks<'a> {
    path: &'a Path,
    pub(super) tensor: &'a Tensor,
    reader: Box<dyn Read + 'a>,
    transposer: Option<Transposer>,
    remaining: u64,
    /// It holds `u64`s, so that a block is aligned for any word.
    buffer: Vec<u64>,
}

impl<'a> Blocks<'a> {
    pub(super) fn new(
        path: &'a Path,
        tensor: &'a Tensor,
        mut reader: Box<dyn Read + 'a>,
    ) -> Result<Self, Cause> {
        let transposer = tensor
            .fortran
            .then(|| Transposer::load(tensor, &mut reader));
        Ok(Self {
            path,
            tensor,
            transposer: transposer.transpose()?,
            reader,
            remaining: tensor.bytes(),
            buffer: vec![0; tensor.bytes().min(BLOCK_BYTES).div_ceil(8) as usize],
        })
    }

    /// The next block. Tensors of one size are cut at the same places.
    pub(super) fn next(&mut self) -> Result<Option<&[u8]>, Error> {
        let (path, tensor) = (self.path, self.tensor);
        self.read().map_err(|cause| tensor.error(path, cause))
    }

    fn read(&mut self) -> Result<Option<&[u8]>, Cause> {
        if self.remaining == 0 {
            // Reading past a member's end is also what checks its CRC.
            return match self.reader.read(&mut [0])? {
                0 => Ok(None),
                _ => Err(Cause::WrongSize),
            };
        }
        let len = self.remaining.min(BLOCK_BYTES);
        self.remaining -= len;
        let block = &mut bytemuck::cast_slice_mut(&mut self.buffer)[..len as usize];
        match &mut self.transposer {
            Some(transposer) => transposer.fill(block),
            None => self.reader.read_exact(block)?,
        }
        if self.tensor.big_endian {
            swap_bytes(block, self.tensor.dtype.format());
        }
        Ok(Some(block))
    }
}

/// Changes the byte order of an aligned block.
pub(super) fn swap_bytes(block: &mut [u8], format: Format) {
    fn each<T: bytemuck::Pod>(block: &mut [u8], swap: impl Fn(T) -> T) {
        for word in bytemuck::cast_slice_mut(block) {
            *word = swap(*word);
        }
    }
    let word_bits = match format {
        Format::Complex(part) => part,
        _ => format.width(),
    };
    match word_bits {
        16 => each(block, u16::swap_bytes),
        32 => each(block, u32::swap_bytes),
        64 => each(block, u64::swap_bytes),
        _ => {}
    }
}
