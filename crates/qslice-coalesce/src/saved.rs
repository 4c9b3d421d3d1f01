//! Costs that outlive the process that learned them.

use nohash_hasher::IntMap;

use crate::Quantum;

/// The most costs that are kept. Past that, a new one in the cost table replaces one that hasn't been used lately.
pub(crate) const CAPACITY: usize = 1 << 14;

/// For each kind, the seconds that some of its sizes took.
#[derive(Clone, Debug, Default)]
pub struct SavedCosts {
    kinds: IntMap<u64, Vec<(f64, f64)>>,
    rows: usize,
}

impl SavedCosts {
    /// Past the capacity of a cost table it does nothing.
    pub fn insert(&mut self, kind: u64, size: f64, seconds: f64) {
        if self.rows < CAPACITY {
            self.kinds.entry(kind).or_default().push((size, seconds));
            self.rows += 1;
        }
    }

    /// Adds the kinds that it lacks.
    pub fn fill_from(&mut self, other: &Self) {
        for (&kind, sizes) in &other.kinds {
            if !self.kinds.contains_key(&kind) {
                sizes
                    .iter()
                    .for_each(|&(size, seconds)| self.insert(kind, size, seconds));
            }
        }
    }

    /// Each kind's hash, a size and its seconds, in order.
    pub fn rows(&self) -> Vec<(u64, f64, f64)> {
        let kinds = self.kinds.iter();
        let rows = kinds.flat_map(|(&kind, sizes)| sizes.iter().map(move |it| (kind, it.0, it.1)));
        let mut rows: Vec<_> = rows.collect();
        rows.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        rows
    }

    /// The most seconds that a quantum should take, going by the nearest saved size of its kind.
    pub fn of(&self, quantum: &Quantum<'_>) -> Option<f64> {
        let (size, seconds) = self.nearest(quantum.kind_id, quantum.size())?;
        Some(seconds * (quantum.size() / size).max(1.0))
    }

    /// The saved size that is nearest to `size`, and its seconds.
    pub(crate) fn nearest(&self, kind: u64, size: f64) -> Option<(f64, f64)> {
        let distance = |saved: &(f64, f64)| (saved.0 / size).max(size / saved.0);
        let sizes = self.kinds.get(&kind)?.iter().copied();
        sizes.min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }
}
