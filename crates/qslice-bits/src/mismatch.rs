//! One pair of elements that differ.

use std::fmt;

use crate::format::Format;

/// Enough mismatches to show a pattern, such as a stride, in a short failure.
pub(crate) const LISTED_MISMATCHES: usize = 10;

/// A place where two slices or tensors hold different bits.
///
/// It displays as `[7] 0x3f800000 (1.0) vs 0x3f800001 (1.0000001), 1 ULP apart`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub(crate) index: u64,
    pub(crate) bits: [u128; 2],
    pub(crate) format: Format,
}

impl Mismatch {
    /// The position on both sides, in elements. In a tensor it is flat, in C order.
    pub fn index(&self) -> u64 {
        self.index
    }

    /// The bits of the first side's element and of the second's, padded with leading
    /// zeros. A complex number's real part is its lower half.
    pub fn bits(&self) -> [u128; 2] {
        self.bits
    }

    /// The distance in units in the last place: how many steps through the type's
    /// values lead from one element to the other. `None` if either is a NaN, and for
    /// complex numbers and 8-bit floats.
    ///
    /// +0 and −0 are one value, so they are a mismatch at distance 0. An
    /// infinity is one step past the largest finite value. Between integers,
    /// the distance is the absolute difference.
    pub fn ulps(&self) -> Option<u64> {
        self.format.ulps(self.bits[0] as u64, self.bits[1] as u64)
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let side = |bits| format!("{} ({})", self.format.hex(bits), self.format.decimal(bits));
        let [left, right] = self.bits.map(side);
        write!(f, "[{}] {left} vs {right}", self.index)?;
        match self.ulps() {
            Some(ulps) => write!(f, ", {ulps} ULP apart"),
            None => Ok(()),
        }
    }
}

/// Writes a line for each listed mismatch, and one that counts the rest of the `total`.
pub(crate) fn write_list(
    f: &mut fmt::Formatter<'_>,
    listed: &[Mismatch],
    total: u64,
) -> fmt::Result {
    for mismatch in listed {
        write!(f, "\n  {mismatch}")?;
    }
    match total.saturating_sub(listed.len() as u64) {
        0 => Ok(()),
        unlisted => write!(f, "\n  and {unlisted} more"),
    }
}
