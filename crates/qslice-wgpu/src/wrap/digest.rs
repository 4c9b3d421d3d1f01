//! Hashes that stand for layouts, shaders and the state of a pass.

use std::{
    hash::{Hash, Hasher},
    sync::atomic::{AtomicU64, Ordering},
};

use twox_hash::XxHash3_64;

/// A hash of a sequence of numbers. It is the same in every run, so saved costs find their kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Digest(pub(crate) u64);

impl Digest {
    pub(crate) fn of(value: impl Hash) -> Self {
        let mut digest = Self::default();
        value.hash(&mut digest);
        digest
    }

    /// One that equals no other in this process.
    pub(crate) fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(u64::MAX).and(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    #[inline]
    #[must_use]
    pub(crate) fn and(mut self, number: u64) -> Self {
        self.write(&number.to_le_bytes());
        self
    }

    /// Adds a size, rounded so that those within about a fifth of each other count as one.
    #[must_use]
    pub(crate) fn and_roughly(self, size: u64) -> Self {
        let dropped_bits = size.checked_ilog2().unwrap_or(0).saturating_sub(2);
        self.and(size >> dropped_bits << dropped_bits)
    }

    /// The name of a kind of quantum.
    pub(crate) fn name(self, label: &str) -> String {
        format!("{label} #{:08x}", self.0 as u32)
    }
}

impl Hasher for Digest {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0 = XxHash3_64::oneshot_with_seed(self.0, bytes);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_near_sizes_count_as_one() {
        let of = |size| Digest::default().and_roughly(size);
        assert_eq!(of(1024), of(1279));
        assert_ne!(of(1024), of(1280));
        assert_ne!(of(0), of(1));
    }
}
