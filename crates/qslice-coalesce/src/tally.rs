use std::ops::{Add, AddAssign};

/// What a run of quanta adds up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Tally {
    /// Whole quanta. A divisible one counts with its last slice.
    pub quanta: u64,
    /// Declared dispatches. Each slice of a divisible quantum counts that quantum's again.
    pub dispatches: u64,
    /// The sum of the work figures.
    pub work: u128,
    /// Bytes of staging memory.
    pub upload_bytes: u64,
}

impl Add for Tally {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            // Only declared bytes can overflow within a lifetime of real quanta.
            quanta: self.quanta.wrapping_add(other.quanta),
            dispatches: self.dispatches.wrapping_add(other.dispatches),
            work: self.work.wrapping_add(other.work),
            upload_bytes: self.upload_bytes.saturating_add(other.upload_bytes),
        }
    }
}

impl AddAssign for Tally {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}
