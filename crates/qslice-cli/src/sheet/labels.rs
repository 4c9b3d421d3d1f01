//! The limits on a table's different labels, each of which is kept in memory.

use std::{collections::HashSet, hash::BuildHasher};

use anyhow::{Result, ensure};

const MOST_LABELS: usize = 1_000_000;
const MOST_MIB: usize = 32;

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
            self.hashes.len() <= MOST_LABELS && self.bytes <= MOST_MIB << 20,
            "the limit is {MOST_LABELS} different labels, of {MOST_MIB} MiB in all: a label should name a kind of work"
        );
        Ok(())
    }
}
