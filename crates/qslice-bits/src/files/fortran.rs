//! Reading a tensor that lies in Fortran order in C order.

use std::io::{self, Read};

use super::{
    error::{Cause, MAX_FORTRAN_BYTES},
    tensor::Tensor,
};

/// The least by which the memory grows while a tensor is loaded.
const MIN_GROWTH_BYTES: usize = 1 << 20;

pub(super) fn check_size(tensor: &Tensor) -> Result<(), Cause> {
    if tensor.fortran && tensor.bytes() > MAX_FORTRAN_BYTES {
        return Err(Cause::LargeFortran(tensor.bytes()));
    }
    Ok(())
}

pub(super) struct Transposer {
    bytes: Vec<u8>,
    element_size: usize,
    axes: Vec<Axis>,
    /// Where the next element lies, in elements.
    position: usize,
}

struct Axis {
    length: usize,
    stride: usize,
    index: usize,
}

impl Transposer {
    pub(super) fn load(tensor: &Tensor, reader: &mut impl Read) -> Result<Self, Cause> {
        let (mut bytes, total) = (Vec::new(), tensor.bytes() as usize);
        // Memory grows only as data arrives, since an archive may lie about its size.
        while bytes.len() < total {
            let held = bytes.len();
            let growth = held.max(MIN_GROWTH_BYTES).min(total - held);
            bytes.try_reserve_exact(growth).map_err(io::Error::from)?;
            bytes.resize(held + growth, 0);
            reader.read_exact(&mut bytes[held..])?;
        }
        let (mut axes, mut stride) = (Vec::new(), 1);
        let shape = tensor.shape.iter().flatten();
        for &length in shape.filter(|&&length| length > 1) {
            let length = length as usize;
            axes.push(Axis {
                length,
                stride,
                index: 0,
            });
            stride *= length;
        }
        Ok(Self {
            bytes,
            element_size: tensor.dtype.size(),
            axes,
            position: 0,
        })
    }

    /// Writes the next elements in C order.
    pub(super) fn fill(&mut self, block: &mut [u8]) {
        match self.element_size {
            1 => self.gather::<1>(block),
            2 => self.gather::<2>(block),
            4 => self.gather::<4>(block),
            8 => self.gather::<8>(block),
            _ => self.gather::<16>(block),
        }
    }

    fn gather<const SIZE: usize>(&mut self, block: &mut [u8]) {
        let (elements, _) = self.bytes.as_chunks::<SIZE>();
        for slot in block.as_chunks_mut().0 {
            *slot = elements[self.position];
            for axis in self.axes.iter_mut().rev() {
                axis.index += 1;
                self.position += axis.stride;
                if axis.index < axis.length {
                    break;
                }
                axis.index = 0;
                self.position -= axis.length * axis.stride;
            }
        }
    }
}
