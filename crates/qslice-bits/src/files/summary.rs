//! The digest and the statistics of a tensor, gathered block by block.

use bytemuck::cast_slice;
use sha2::{Digest as _, Sha256};

use super::{Dtype, Tensor, blocks::swap_bytes, dtype::Encoding, float8::Float8};
use crate::{Digest, Statistics, format::Format, statistics};

/// What one file's tensor holds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    tensor: Tensor,
    sha256: Digest,
    counts: Counts,
}

impl Summary {
    /// The tensor's name, type and shape.
    pub fn tensor(&self) -> &Tensor {
        &self.tensor
    }

    /// The digest of the elements, little-endian and in C order.
    pub fn sha256(&self) -> Digest {
        self.sha256
    }

    /// How many elements are, or have a part that is, a NaN or an infinity.
    pub fn non_finite(&self) -> u64 {
        self.counts.non_finite
    }

    /// How many elements have a value other than zero. −0 is zero; a NaN is not.
    pub fn nonzero(&self) -> u64 {
        self.counts.nonzero
    }

    /// The largest absolute value of a finite element, or 0 if there is none. A
    /// complex number's is its modulus, capped at `f64::MAX`.
    pub fn max_abs(&self) -> f64 {
        self.counts.max_abs
    }

    /// [`max_abs`](Self::max_abs) without rounding, if the elements are integers
    /// or booleans and there are any.
    pub fn max_abs_integer(&self) -> Option<u64> {
        self.counts.max_abs_integer
    }
}

#[derive(Clone)]
pub(super) struct Summariser {
    dtype: Dtype,
    hasher: Sha256,
    counts: Counts,
}

impl Summariser {
    pub(super) fn new(dtype: Dtype) -> Self {
        Self {
            dtype,
            hasher: Sha256::new(),
            counts: Counts::default(),
        }
    }

    /// Takes in an aligned block of little-endian elements.
    pub(super) fn update(&mut self, block: &[u8]) {
        self.hasher.update(block);
        if cfg!(target_endian = "little") {
            self.counts.update(block, self.dtype);
        } else {
            let mut aligned: Vec<u64> = bytemuck::pod_collect_to_vec(block);
            let native = &mut bytemuck::cast_slice_mut(&mut aligned)[..block.len()];
            swap_bytes(native, self.dtype);
            self.counts.update(native, self.dtype);
        }
    }

    pub(super) fn finish(self, tensor: &Tensor) -> Summary {
        Summary {
            tensor: tensor.clone(),
            sha256: <[u8; 32]>::from(self.hasher.finalize()).into(),
            counts: self.counts,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Counts {
    non_finite: u64,
    nonzero: u64,
    max_abs: f64,
    max_abs_integer: Option<u64>,
}

impl Counts {
    fn update(&mut self, block: &[u8], dtype: Dtype) {
        match dtype.encoding() {
            Encoding::Word(format) => self.add_words(word_statistics(block, format)),
            Encoding::Float8(format) => self.add_float8(block, format),
            Encoding::Complex(Format::F32) => self.add_complex::<f32>(cast_slice(block)),
            Encoding::Complex(_) => self.add_complex::<f64>(cast_slice(block)),
        }
    }

    fn add_words(&mut self, found: Statistics) {
        self.non_finite += found.non_finite();
        self.nonzero += found.nonzero();
        self.max_abs = self.max_abs.max(found.max_abs());
        self.max_abs_integer = self.max_abs_integer.max(found.max_abs_integer());
    }

    fn add_float8(&mut self, block: &[u8], format: Float8) {
        let mut histogram = [0; 256];
        for &bits in block {
            histogram[usize::from(bits)] += 1;
        }
        for (bits, count) in (0..=u8::MAX).zip(histogram).filter(|&(_, count)| count > 0) {
            self.add(format.value(bits), 0.0, count);
        }
    }

    fn add_complex<T: Copy + Into<f64>>(&mut self, elements: &[[T; 2]]) {
        for &[real, imaginary] in elements {
            self.add(real.into(), imaginary.into(), 1);
        }
    }

    fn add(&mut self, real: f64, imaginary: f64, count: u64) {
        if real != 0.0 || imaginary != 0.0 {
            self.nonzero += count;
        }
        if !(real.is_finite() && imaginary.is_finite()) {
            self.non_finite += count;
        } else if real.abs() + imaginary.abs() > self.max_abs {
            // The sum bounds the modulus, and spares most elements the slow `hypot`.
            self.max_abs = real.hypot(imaginary).clamp(self.max_abs, f64::MAX);
        }
    }
}

fn word_statistics(block: &[u8], format: Format) -> Statistics {
    match format {
        Format::Unsigned(8) => statistics(block),
        Format::Unsigned(16) => statistics::<u16>(cast_slice(block)),
        Format::Unsigned(32) => statistics::<u32>(cast_slice(block)),
        Format::Unsigned(_) => statistics::<u64>(cast_slice(block)),
        Format::Signed(8) => statistics::<i8>(cast_slice(block)),
        Format::Signed(16) => statistics::<i16>(cast_slice(block)),
        Format::Signed(32) => statistics::<i32>(cast_slice(block)),
        Format::Signed(_) => statistics::<i64>(cast_slice(block)),
        Format::F16 => statistics::<half::f16>(cast_slice(block)),
        Format::Bf16 => statistics::<half::bf16>(cast_slice(block)),
        Format::F32 => statistics::<f32>(cast_slice(block)),
        Format::F64 => statistics::<f64>(cast_slice(block)),
    }
}
