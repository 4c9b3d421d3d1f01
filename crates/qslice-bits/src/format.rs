//! What a word's bits mean as a number.

use std::fmt;

/// A word's type as a value. It keeps the results free of a type parameter, so
/// that results for different types fit in one collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// An unsigned integer of this many bits.
    Unsigned(u8),
    /// A two's complement integer of this many bits.
    Signed(u8),
    /// IEEE 754 binary16.
    #[cfg(feature = "half")]
    F16,
    /// The upper half of a binary32.
    #[cfg(feature = "half")]
    Bf16,
    /// IEEE 754 binary32.
    F32,
    /// IEEE 754 binary64.
    F64,
}

impl Format {
    /// The number of bits in a word.
    pub(crate) fn width(self) -> u8 {
        match self {
            Self::Unsigned(width) | Self::Signed(width) => width,
            #[cfg(feature = "half")]
            Self::F16 | Self::Bf16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    /// The word's exact value, or `None` if this is an integer format.
    pub(crate) fn float(self, bits: u64) -> Option<f64> {
        match self {
            Self::Unsigned(_) | Self::Signed(_) => None,
            #[cfg(feature = "half")]
            Self::F16 => Some(half::f16::from_bits(bits as u16).into()),
            #[cfg(feature = "half")]
            Self::Bf16 => Some(half::bf16::from_bits(bits as u16).into()),
            Self::F32 => Some(f32::from_bits(bits as u32).into()),
            Self::F64 => Some(f64::from_bits(bits)),
        }
    }

    /// The number of steps from one word to the other, unless either is a NaN.
    pub(crate) fn ulps(self, left: u64, right: u64) -> Option<u64> {
        let is_nan = |bits| self.float(bits).is_some_and(f64::is_nan);
        if is_nan(left) || is_nan(right) {
            return None;
        }
        // A format has at most 2^64 values, so the distance always fits.
        Some(
            self.steps_from_zero(left)
                .abs_diff(self.steps_from_zero(right)) as u64,
        )
    }

    /// Writes the word's value in decimal.
    pub(crate) fn write_value(self, bits: u64, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.float(bits) {
            None => write!(f, "{}", self.steps_from_zero(bits)),
            Some(value) if self == Self::F64 => write!(f, "{value:?}"),
            // As an `f64`, 0.1_f32 would print as 0.10000000149011612.
            Some(value) => write!(f, "{:?}", value as f32),
        }
    }

    /// The word's place among the format's values. An integer's is its value.
    fn steps_from_zero(self, bits: u64) -> i128 {
        let bits = i128::from(bits);
        let sign = 1 << (self.width() - 1);
        match self {
            Self::Unsigned(_) => bits,
            _ if bits < sign => bits,
            Self::Signed(_) => bits - 2 * sign,
            // Floats are a sign and a magnitude, so both zeros land on 0.
            _ => sign - bits,
        }
    }
}
