//! The comparator and its result.

use std::fmt;

use crate::{
    Word,
    mismatch::{LISTED_MISMATCHES, Mismatch, write_list},
};

/// Large enough to hide the cost of a `memcmp` call, and small enough that a
/// pair of blocks that differ is still in the L1 cache when it is read again.
const BLOCK_BYTES: usize = 16 * 1024;

/// Compares two slices bit for bit.
///
/// +0 and −0 differ, and a NaN matches only a NaN with the same sign and
/// payload. Slices of unequal length are compared as far as the shorter one
/// goes, and are never identical.
///
/// Identical slices are compared at about the speed of `memcmp`, without
/// allocating.
///
/// # Examples
///
/// ```
/// let comparison = qslice_bits::compare(&[1_u8, 2, 3], &[1, 2]);
/// assert!(!comparison.is_identical());
/// assert_eq!(comparison.compared(), 2);
/// assert_eq!(comparison.mismatches(), 0);
/// ```
pub fn compare<T: Word>(left: &[T], right: &[T]) -> Comparison {
    let mut comparison = Comparison {
        left_len: left.len() as u64,
        right_len: right.len() as u64,
        mismatches: 0,
        first_mismatches: Vec::new(),
    };
    let shared = left.len().min(right.len());
    let block_len = BLOCK_BYTES / size_of::<T>();
    let blocks = left[..shared]
        .chunks(block_len)
        .zip(right[..shared].chunks(block_len));
    for (block, (left, right)) in blocks.enumerate() {
        // `==` on bytes calls `memcmp`, which picks the widest vectors that the
        // processor has. A loop of ours would get only the target's baseline.
        if T::native_bytes(left) != T::native_bytes(right) {
            comparison.record((block * block_len) as u64, left, right);
        }
    }
    comparison
}

/// What [`compare`] found. It displays as a verdict, followed by a line for
/// each of the first mismatches.
///
/// Counts are `u64` on every target, as a file's length is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "`compare` only reports; use `assert_bits_eq!` to fail on a difference"]
pub struct Comparison {
    left_len: u64,
    right_len: u64,
    mismatches: u64,
    first_mismatches: Vec<Mismatch>,
}

impl Comparison {
    /// Whether the slices have the same length and the same bits. Two empty
    /// slices do.
    pub fn is_identical(&self) -> bool {
        self.left_len == self.right_len && self.mismatches == 0
    }

    /// How many pairs of words were compared: the length of the shorter slice.
    pub fn compared(&self) -> u64 {
        self.left_len.min(self.right_len)
    }

    /// How many of the compared pairs differ.
    ///
    /// The rest of a longer slice isn't counted, so take the verdict from
    /// [`is_identical`](Self::is_identical).
    pub fn mismatches(&self) -> u64 {
        self.mismatches
    }

    /// The first ten mismatches, or all if there are fewer, in order of index.
    pub fn first_mismatches(&self) -> &[Mismatch] {
        &self.first_mismatches
    }

    /// Takes in one pair of blocks, whose first words are at index `start`.
    fn record<T: Word>(&mut self, start: u64, left: &[T], right: &[T]) {
        let pairs = left.iter().zip(right);
        let differ = |(left, right): (&T, &T)| left.raw_bits() != right.raw_bits();

        // Counting apart from listing leaves a loop that vectorises.
        let count: u32 = pairs.clone().map(|pair| u32::from(differ(pair))).sum();
        self.mismatches += u64::from(count);

        let room = LISTED_MISMATCHES - self.first_mismatches.len();
        let listed = (start..)
            .zip(pairs)
            .filter(|&(_, pair)| differ(pair))
            .take(room)
            .map(|(index, (&left, &right))| Mismatch {
                index,
                bits: [left, right].map(|word| u128::from(word.raw_bits().into())),
                format: T::FORMAT,
            });
        self.first_mismatches.extend(listed);
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mismatches, compared) = (self.mismatches, self.compared());
        let words = if compared == 1 { "word" } else { "words" };
        if self.is_identical() {
            return write!(f, "identical: {compared} {words}");
        }
        let (left, right) = (self.left_len, self.right_len);
        if left != right {
            write!(f, "lengths differ: {left} vs {right}; ")?;
        }
        let differ = if mismatches == 1 { "differs" } else { "differ" };
        write!(f, "{mismatches} of {compared} {words} {differ}")?;
        write_list(f, &self.first_mismatches, mismatches)
    }
}
