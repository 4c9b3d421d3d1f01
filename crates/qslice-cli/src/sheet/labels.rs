//! The limits on a table's different labels, each of which is kept in memory.

use std::{collections::HashSet, hash::BuildHasher};

use anyhow::{Result, ensure};

const MAX_LABELS: usize = 1_000_000;
const MAX_MIB: usize = 32;

/// Counts labels by their hashes.
#[derive(Default)]
pub(crate) struct LabelCount {
    hashes: HashSet<u64>,
    bytes: usize,
}

impl LabelCount {
    pub(crate) fn add(&mut self, label: &str) -> Result<()> {
        if self.hashes.insert(self.hashes.hasher().hash_one(label)) {
            self.bytes += label.len();
        }
        ensure!(
            self.hashes.len() <= MAX_LABELS && self.bytes <= MAX_MIB << 20,
            "the limit is {MAX_LABELS} different labels, of {MAX_MIB} MiB in all: a label should name a kind of work"
        );
        Ok(())
    }
}
