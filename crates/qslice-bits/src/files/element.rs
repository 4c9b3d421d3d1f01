//! One element of a tensor.

use std::fmt;

use super::{Dtype, dtype::Encoding};

/// An element's bits and type. It displays as its value, such as `-0.0`, `NaN`,
/// `true` or `(1.0, -2.5)`, and `{:x}` gives its bits at their full width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Element {
    bits: u128,
    dtype: Dtype,
}

impl Element {
    pub(super) fn from_le_bytes(bytes: &[u8], dtype: Dtype) -> Self {
        let mut padded = [0; 16];
        padded[..bytes.len()].copy_from_slice(bytes);
        let bits = u128::from_le_bytes(padded);
        Self { bits, dtype }
    }

    /// The bits, padded with leading zeros. A complex number's real part is the
    /// lower half.
    pub fn bits(&self) -> u128 {
        self.bits
    }

    pub(super) fn ulps_from(self, other: Self) -> Option<u64> {
        match self.dtype.encoding() {
            Encoding::Word(format) => format.ulps(self.bits as u64, other.bits as u64),
            Encoding::Float8(_) | Encoding::Complex(_) => None,
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.dtype.encoding() {
            _ if self.dtype == Dtype::Bool => write!(f, "{}", self.bits != 0),
            Encoding::Word(format) => format.write_value(self.bits as u64, f),
            Encoding::Float8(format) => write!(f, "{:?}", format.value(self.bits as u8)),
            Encoding::Complex(format) => {
                f.write_str("(")?;
                format.write_value((self.bits % (1 << format.width())) as u64, f)?;
                f.write_str(", ")?;
                format.write_value((self.bits >> format.width()) as u64, f)?;
                f.write_str(")")
            }
        }
    }
}

impl fmt::LowerHex for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = 2 * self.dtype.size();
        f.pad_integral(true, "0x", &format!("{:0digits$x}", self.bits))
    }
}
