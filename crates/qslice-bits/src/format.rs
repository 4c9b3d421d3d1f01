//! What an element's bits mean as a number.

use crate::float8::Float8;

/// An element's type as a value. It keeps the results free of a type parameter, so
/// that results for different types fit in one collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "files"), allow(dead_code))]
pub(crate) enum Format {
    Bool,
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
    Float8(Float8),
    /// A real part and then an imaginary one, each a float of this many bits.
    Complex(u8),
}

impl Format {
    /// The number of bits in an element.
    pub(crate) fn width(self) -> u8 {
        match self {
            Self::Unsigned(width) | Self::Signed(width) => width,
            #[cfg(feature = "half")]
            Self::F16 | Self::Bf16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
            Self::Bool | Self::Float8(_) => 8,
            Self::Complex(part) => 2 * part,
        }
    }

    /// The element's exact value, or `None` unless this is a format of real floats.
    pub(crate) fn float(self, bits: u64) -> Option<f64> {
        match self {
            Self::Bool | Self::Unsigned(_) | Self::Signed(_) | Self::Complex(_) => None,
            Self::Float8(format) => Some(format.value(bits as u8)),
            #[cfg(feature = "half")]
            Self::F16 => Some(half::f16::from_bits(bits as u16).into()),
            #[cfg(feature = "half")]
            Self::Bf16 => Some(half::bf16::from_bits(bits as u16).into()),
            Self::F32 => Some(f32::from_bits(bits as u32).into()),
            Self::F64 => Some(f64::from_bits(bits)),
        }
    }

    /// The number of steps from one element to the other. NaNs, complex numbers and 8-bit floats have none.
    pub(crate) fn ulps(self, left: u64, right: u64) -> Option<u64> {
        let is_nan = |bits| self.float(bits).is_some_and(f64::is_nan);
        if matches!(self, Self::Float8(_) | Self::Complex(_)) || is_nan(left) || is_nan(right) {
            return None;
        }
        let distance = self.steps_from_zero(left) - self.steps_from_zero(right);
        // A format has at most 2^64 values, so the distance always fits.
        Some(distance.unsigned_abs() as u64)
    }

    /// The element's value, such as `-0.0`, `NaN`, `true` or `(1.0, -2.5)`.
    pub(crate) fn decimal(self, bits: u128) -> String {
        match (self, self.float(bits as u64)) {
            (Self::Bool, _) => (bits != 0).to_string(),
            (Self::Complex(width), _) => {
                let part = if width == 32 { Self::F32 } else { Self::F64 };
                format!("({}, {})", part.decimal(bits), part.decimal(bits >> width))
            }
            (_, None) => self.steps_from_zero(bits as u64).to_string(),
            (Self::F64 | Self::Float8(_), Some(value)) => format!("{value:?}"),
            // As an `f64`, 0.1_f32 would print as 0.10000000149011612.
            (_, Some(value)) => format!("{:?}", value as f32),
        }
    }

    /// The element's bits, at their full width.
    pub(crate) fn hex(self, bits: u128) -> String {
        format!("0x{bits:0digits$x}", digits = usize::from(self.width() / 4))
    }

    /// The element's place among the format's values. An integer's is its value.
    fn steps_from_zero(self, bits: u64) -> i128 {
        let bits = i128::from(bits);
        let sign = 1 << (self.width() - 1);
        match self {
            Self::Bool | Self::Unsigned(_) => bits,
            _ if bits < sign => bits,
            Self::Signed(_) => bits - 2 * sign,
            // Floats are a sign and a magnitude, so both zeros land on 0.
            _ => sign - bits,
        }
    }
}
