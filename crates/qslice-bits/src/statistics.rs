//! A summary of the values in one slice.

use crate::Word;

/// Counts within a block fit in `u32`, which vectorises better than `u64`.
const BLOCK_LEN: usize = 1 << 16;

/// Counts the non-finite and the nonzero words, and finds the largest
/// magnitude, in one pass.
///
/// # Examples
///
/// ```
/// let summary = qslice_bits::statistics(&[0.0, 1.5, -4.0, f32::INFINITY]);
/// assert_eq!(summary.nonzero(), 3);
/// assert_eq!(summary.non_finite(), 1);
/// assert_eq!(summary.max_abs(), 4.0);
///
/// assert_eq!(qslice_bits::statistics(&[0, 7, i8::MIN]).max_abs(), 128.0);
/// ```
pub fn statistics<T: Word>(words: &[T]) -> Statistics {
    let zero = T::Bits::default();
    let (mut non_finite, mut nonzero, mut max_abs) = (0, 0, zero);
    for block in words.chunks(BLOCK_LEN) {
        let (mut block_non_finite, mut block_nonzero) = (0, 0);
        for word in block {
            let magnitude = word.magnitude_bits();
            let finite = magnitude <= T::MAX_FINITE_BITS;
            block_non_finite += u32::from(!finite);
            block_nonzero += u32::from(magnitude != zero);
            max_abs = max_abs.max(if finite { magnitude } else { zero });
        }
        non_finite += u64::from(block_non_finite);
        nonzero += u64::from(block_nonzero);
    }
    let bits: u64 = max_abs.into();
    let float = T::FORMAT.float(bits);
    Statistics {
        non_finite,
        nonzero,
        max_abs: float.unwrap_or(bits as f64),
        max_abs_integer: float.is_none().then_some(bits),
    }
}

/// What [`statistics`] found.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Statistics {
    pub(crate) non_finite: u64,
    pub(crate) nonzero: u64,
    pub(crate) max_abs: f64,
    pub(crate) max_abs_integer: Option<u64>,
}

// `max_abs` is never a NaN.
impl Eq for Statistics {}

impl Statistics {
    /// How many words are a NaN or an infinity. No integer is.
    pub fn non_finite(&self) -> u64 {
        self.non_finite
    }

    /// How many words have a value other than zero. −0 is zero; a NaN, an
    /// infinity and a subnormal are not.
    pub fn nonzero(&self) -> u64 {
        self.nonzero
    }

    /// The largest absolute value of a finite word, or 0 if there is none.
    ///
    /// NaNs and infinities are left to [`non_finite`](Self::non_finite), so that
    /// one of them doesn't hide the scale of the rest. The value is exact, except
    /// that integers above 2⁵³ are rounded: see
    /// [`max_abs_integer`](Self::max_abs_integer).
    pub fn max_abs(&self) -> f64 {
        self.max_abs
    }

    /// [`max_abs`](Self::max_abs) without rounding, if the words are of an
    /// integer type. For `i64::MIN` it is 2⁶³.
    pub fn max_abs_integer(&self) -> Option<u64> {
        self.max_abs_integer
    }
}
