//! The values of the 8-bit floats.

/// Each format is named for its bits of exponent and mantissa. Only `E5M2` has infinities.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "files"), allow(dead_code))]
pub(crate) enum Float8 {
    E4M3,
    E5M2,
    E4M3Fnuz,
    E5M2Fnuz,
    E8M0,
}

impl Float8 {
    pub(crate) fn value(self, bits: u8) -> f64 {
        match self {
            Self::E5M2 if bits & 0x7f > 0x7c => f64::NAN,
            Self::E5M2 if bits & 0x7f == 0x7c => f64::INFINITY.copysign(f64::from(bits as i8)),
            Self::E5M2 => finite(bits, 2, 15),
            Self::E4M3 if bits & 0x7f == 0x7f => f64::NAN,
            Self::E4M3 => finite(bits, 3, 7),
            // These formats have no −0, and use its pattern for their one NaN.
            Self::E4M3Fnuz | Self::E5M2Fnuz if bits == 0x80 => f64::NAN,
            Self::E4M3Fnuz => finite(bits, 3, 8),
            Self::E5M2Fnuz => finite(bits, 2, 16),
            Self::E8M0 if bits == 0xff => f64::NAN,
            Self::E8M0 => 2_f64.powi(i32::from(bits) - 127),
        }
    }
}

fn finite(bits: u8, mantissa_bits: i32, bias: i32) -> f64 {
    let exponent = i32::from(bits & 0x7f) >> mantissa_bits;
    let one = 1 << mantissa_bits;
    let significand = i32::from(bits) % one + if exponent == 0 { 0 } else { one };
    let magnitude = f64::from(significand) * 2_f64.powi(exponent.max(1) - bias - mantissa_bits);
    if bits < 0x80 { magnitude } else { -magnitude }
}
