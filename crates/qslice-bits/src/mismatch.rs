//! One pair of words that differ.

use std::fmt;

use crate::{Word, format::Format};

/// A place where two slices hold different bits.
///
/// It displays as `[7] 0x3f800000 (1.0) vs 0x3f800001 (1.0000001), 1 ULP apart`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    index: u64,
    left: u64,
    right: u64,
    format: Format,
}

impl Mismatch {
    pub(crate) fn new<T: Word>(index: u64, left: T, right: T) -> Self {
        Self {
            index,
            left: left.raw_bits().into(),
            right: right.raw_bits().into(),
            format: T::FORMAT,
        }
    }

    /// The position in both slices, in words.
    pub fn index(&self) -> u64 {
        self.index
    }

    /// The bits of the first slice's word, padded with leading zeros.
    pub fn left_bits(&self) -> u64 {
        self.left
    }

    /// The bits of the second slice's word, padded with leading zeros.
    pub fn right_bits(&self) -> u64 {
        self.right
    }

    /// The distance in units in the last place: how many steps through the
    /// type's values lead from one word to the other. `None` if either is a NaN.
    ///
    /// +0 and −0 are one value, so they are a mismatch at distance 0. An
    /// infinity is one step past the largest finite value. Between integers,
    /// the distance is the absolute difference.
    pub fn ulps(&self) -> Option<u64> {
        self.format.ulps(self.left, self.right)
    }

    fn write_word(&self, bits: u64, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = usize::from(self.format.width() / 4);
        write!(f, "0x{bits:0digits$x} (")?;
        self.format.write_value(bits, f)?;
        f.write_str(")")
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] ", self.index)?;
        self.write_word(self.left, f)?;
        f.write_str(" vs ")?;
        self.write_word(self.right, f)?;
        match self.ulps() {
            Some(ulps) => write!(f, ", {ulps} ULP apart"),
            None => Ok(()),
        }
    }
}
