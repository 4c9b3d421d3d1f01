//! Where learned costs are kept: an entry for each kind and size class, in bounded memory.

use std::{cmp::Reverse, sync::Arc};

use nohash_hasher::IntMap;

use super::{jumps::Trend, plateau::Plateau};
use crate::{SavedCosts, quantum::mix, saved::CAPACITY};

/// The cost of one kind in one size class. Times are seconds, before the common factor.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) key: u64,
    class: u32,
    /// The size that `mean` is the cost of.
    pub(crate) size: f64,
    pub(crate) mean: f64,
    pub(crate) variance: f64,
    pub(crate) state: State,
    /// Whether `mean` rests on a first run, which may have included a compile.
    pub(crate) provisional: bool,
    /// The batch number of the measurement behind `mean`.
    pub(crate) measured_at: u64,
    /// The latest batch that held it, and its place among that batch's terms.
    pub(crate) batch: u64,
    pub(crate) term: usize,
    /// In a kind's first entry: the key of the kind's latest measured entry, and what its
    /// sizes cost.
    pub(crate) latest: u64,
    pub(crate) plateau: Plateau,
    pub(crate) trend: Trend,
    /// The key of the kind's first entry.
    pub(crate) kind: u64,
    used: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// Nothing of its kind had run, so `mean` and `variance` say nothing, except that a `mean` above
    /// zero is a saved cost.
    NewKind,
    /// Scaled from another size of its kind.
    Guessed,
    Measured,
}

/// What a cost is looked up by.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Query {
    pub(crate) kind: u64,
    pub(crate) size: f64,
    /// Measurements from before this batch are passed over.
    pub(crate) since: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct CostTable {
    slots: IntMap<u64, usize>,
    pub(crate) entries: Vec<Entry>,
    hand: usize,
    pub(crate) saved: Option<Arc<SavedCosts>>,
}

/// Half an octave: the exponent and the first bit of the fraction.
#[inline]
fn class_of(size: f64) -> u32 {
    (size.to_bits() >> 51) as u32
}

fn key_of(kind: u64, class: u32) -> u64 {
    mix(kind ^ u64::from(class))
}

impl CostTable {
    #[inline]
    pub(crate) fn by_key(&self, key: u64) -> Option<usize> {
        self.slots.get(&key).copied()
    }

    /// A kind's first entry is stored under the kind itself, so most kinds take one look-up.
    #[inline]
    fn find_class(&self, kind: u64, class: u32) -> Option<usize> {
        let first = self.by_key(kind)?;
        if self.entries[first].class == class {
            return Some(first);
        }
        self.by_key(key_of(kind, class))
    }

    #[inline]
    pub(crate) fn find(&self, query: Query) -> Option<usize> {
        self.find_class(query.kind, class_of(query.size))
            .filter(|&slot| self.entries[slot].measured_at >= query.since)
    }

    /// The kind's latest measured entry, or its first one.
    pub(crate) fn latest(&self, kind: u64) -> Option<&Entry> {
        let first = &self.entries[self.by_key(kind)?];
        Some(
            self.by_key(first.latest)
                .map_or(first, |slot| &self.entries[slot]),
        )
    }

    /// What a new entry would hold.
    pub(crate) fn draft(&self, query: Query) -> Entry {
        let (kind, class) = (query.kind, class_of(query.size));
        let mut entry = Entry {
            key: kind,
            class,
            size: query.size,
            mean: 0.0,
            variance: 0.0,
            state: State::NewKind,
            provisional: false,
            measured_at: 0,
            batch: 0,
            term: 0,
            latest: kind,
            plateau: Plateau::default(),
            trend: Trend::default(),
            kind,
            used: false,
        };
        if let Some((size, seconds)) = self
            .saved
            .as_ref()
            .and_then(|it| it.nearest(kind, query.size))
        {
            entry.mean = seconds * scale_and_uncertainty(query.size / size).0;
        }
        let Some(first) = self.by_key(kind).map(|slot| &self.entries[slot]) else {
            return entry;
        };
        if first.class == class {
            (entry.latest, entry.plateau, entry.trend) = (first.latest, first.plateau, first.trend);
        } else {
            entry.key = key_of(kind, class);
        }
        if let Some(near) = self.nearest(query) {
            (entry.mean, entry.variance) = extrapolate(near, query.size);
            (entry.provisional, entry.measured_at) = (near.provisional, near.measured_at);
            entry.state = State::Guessed;
        }
        entry
    }

    /// The freshest measurement within an octave, or else the freshest of all.
    fn nearest(&self, query: Query) -> Option<&Entry> {
        let class = class_of(query.size);
        let usable =
            |entry: &&Entry| entry.state == State::Measured && entry.measured_at >= query.since;
        [-1, 1, -2, 2]
            .into_iter()
            .filter_map(|step| self.find_class(query.kind, class.wrapping_add_signed(step)))
            .map(|slot| &self.entries[slot])
            .filter(usable)
            .min_by_key(|entry| Reverse(entry.measured_at))
            .or_else(|| self.latest(query.kind).filter(usable))
    }

    /// Treats the kinds that only have a saved cost as unknown.
    pub(crate) fn forget_saved(&mut self) {
        self.saved = None;
        let unmeasured = self
            .entries
            .iter_mut()
            .filter(|it| it.state == State::NewKind);
        unmeasured.for_each(|entry| entry.mean = 0.0);
    }

    pub(crate) fn insert(&mut self, entry: Entry) -> usize {
        let slot = *self.slots.get(&entry.key).unwrap_or(&self.entries.len());
        let slot = if slot == CAPACITY { self.evict() } else { slot };
        self.slots.insert(entry.key, slot);
        match self.entries.get_mut(slot) {
            Some(old) => *old = entry,
            None => self.entries.push(entry),
        }
        slot
    }

    /// Marks an entry as used again, which spares it from the next eviction.
    #[inline]
    pub(crate) fn touch(&mut self, slot: usize) {
        self.entries[slot].used = true;
    }

    /// The clock algorithm. Labels that are used once go first.
    fn evict(&mut self) -> usize {
        loop {
            let slot = self.hand;
            self.hand = (slot + 1) % CAPACITY;
            let entry = &mut self.entries[slot];
            if !std::mem::take(&mut entry.used) {
                self.slots.remove(&entry.key);
                return slot;
            }
        }
    }
}

/// The mean and variance at `size`, from a measured entry of another size.
fn extrapolate(near: &Entry, size: f64) -> (f64, f64) {
    let (scale, uncertainty) = scale_and_uncertainty(size / near.size);
    let variance = near.variance * scale * scale + (near.mean * uncertainty).powi(2);
    (near.mean * scale, variance)
}

/// The factor on a cost whose size changes by `ratio`, and its deviation.
///
/// Cost may follow size or be nearly fixed. Going up, the guess assumes the first, and going
/// down it covers both, so that an error makes a batch too short.
fn scale_and_uncertainty(ratio: f64) -> (f64, f64) {
    if ratio >= 1.0 {
        (ratio, ratio * (0.05 + 0.1 * ratio.log2()))
    } else {
        (0.25 + 0.75 * ratio, 0.05 + 0.25 * (1.0 - ratio))
    }
}
