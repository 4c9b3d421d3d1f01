//! The digest and the statistics of a tensor, gathered block by block.

use std::fmt::Display;

use bytemuck::{Pod, cast_slice};
use serde::{Serialize, Serializer};
use sha2::{Digest as _, Sha256};

use super::{Dtype, blocks::swap_bytes, tensor::Tensor};
use crate::{Digest, Statistics, Word, float8::Float8, format::Format, statistics};

/// What one file's tensor holds.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The type of its elements.
    #[serde(serialize_with = "as_text")]
    pub dtype: Dtype,
    /// The length of each axis. The tensor of a raw file has no shape.
    pub shape: Option<Vec<u64>>,
    /// How many elements it has. A complex number is one.
    pub elements: u64,
    /// The digest of the elements, little-endian and in C order.
    #[serde(serialize_with = "as_text")]
    pub sha256: Digest,
    /// The statistics of the elements. A complex number is not finite if either part
    /// isn't, and its absolute value is its modulus, capped at `f64::MAX`.
    #[serde(flatten)]
    pub statistics: Statistics,
}

fn as_text<S: Serializer>(value: &impl Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

#[derive(Clone)]
pub(super) struct Summariser {
    format: Format,
    hasher: Sha256,
    statistics: Statistics,
}

impl Summariser {
    pub(super) fn new(format: Format) -> Self {
        Self {
            format,
            hasher: Sha256::new(),
            statistics: Statistics::default(),
        }
    }

    /// Takes in an aligned block of little-endian elements.
    pub(super) fn update(&mut self, block: &[u8]) {
        self.hasher.update(block);
        if cfg!(target_endian = "little") {
            self.statistics.add_block(block, self.format);
        } else {
            let mut aligned: Vec<u64> = bytemuck::pod_collect_to_vec(block);
            let native = &mut bytemuck::cast_slice_mut(&mut aligned)[..block.len()];
            swap_bytes(native, self.format);
            self.statistics.add_block(native, self.format);
        }
    }

    pub(super) fn finish(self, tensor: &Tensor) -> Summary {
        Summary {
            dtype: tensor.dtype,
            shape: tensor.shape.clone(),
            elements: tensor.elements,
            sha256: <[u8; 32]>::from(self.hasher.finalize()).into(),
            statistics: self.statistics,
        }
    }
}

impl Statistics {
    fn add_block(&mut self, block: &[u8], format: Format) {
        match format {
            Format::Bool | Format::Unsigned(8) => self.add_words::<u8>(block),
            Format::Unsigned(16) => self.add_words::<u16>(block),
            Format::Unsigned(32) => self.add_words::<u32>(block),
            Format::Unsigned(_) => self.add_words::<u64>(block),
            Format::Signed(8) => self.add_words::<i8>(block),
            Format::Signed(16) => self.add_words::<i16>(block),
            Format::Signed(32) => self.add_words::<i32>(block),
            Format::Signed(_) => self.add_words::<i64>(block),
            Format::F16 => self.add_words::<half::f16>(block),
            Format::Bf16 => self.add_words::<half::bf16>(block),
            Format::F32 => self.add_words::<f32>(block),
            Format::F64 => self.add_words::<f64>(block),
            Format::Float8(format) => self.add_float8(block, format),
            Format::Complex(32) => self.add_complex::<f32>(cast_slice(block)),
            Format::Complex(_) => self.add_complex::<f64>(cast_slice(block)),
        }
    }

    fn add_words<T: Word + Pod>(&mut self, block: &[u8]) {
        let found = statistics::<T>(cast_slice(block));
        self.non_finite += found.non_finite;
        self.nonzero += found.nonzero;
        self.max_abs = self.max_abs.max(found.max_abs);
        self.max_abs_integer = self.max_abs_integer.max(found.max_abs_integer);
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
