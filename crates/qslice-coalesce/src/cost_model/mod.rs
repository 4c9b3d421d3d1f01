//! Learns what each kind costs from the times of whole batches.
//!
//! This is a Kalman filter. Its state is a cost for each kind and size class, and one factor
//! that is common to them all, so that a single batch can teach it that the chip got hot. Its
//! covariance is diagonal, which makes an update linear in the kinds of the batch. It tunes
//! its own noise levels from the errors of its predictions. Times are seconds.

mod learning;
mod warm_start;

use crate::{
    Estimate,
    cost_table::{CostTable, Entry, Query, State},
    newcomers::Newcomers,
    plateau::Plateau,
};

/// How many batches before its kind's latest a slice's measurement may be.
const SLICE_MEMORY: u64 = 8;
/// One reading, however wrong, leaves this share of a cost that several have shown. Two batches
/// that are sized by what is left still fit twice the bound.
const DEEPEST_FALL: f64 = 0.7;

/// All the quanta of one batch that share an entry.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Term {
    slot: usize,
    key: u64,
    /// The sum of their sizes, in units of the entry's size, and the sum of the squares.
    units: f64,
    squares: f64,
}

/// The parts of a prediction that add up over the quanta of a batch.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sums {
    pub(crate) mean: f64,
    /// The part of `mean` that comes from newcomers.
    unknown: f64,
    /// The part of that which comes from saved costs.
    saved: f64,
    /// Variance from doubt about the entries' costs.
    doubt: f64,
    /// Variance from run to run, in units of the model's noise level.
    scatter: f64,
}

/// One entry's cost now: with the common factor and the drift of one more batch.
#[derive(Clone, Copy, Debug)]
struct Belief {
    mean: f64,
    variance: f64,
    noise: f64,
    newcomer: bool,
    /// Whether it is a newcomer with a saved cost.
    saved: bool,
    provisional: bool,
    /// The part of `variance` that comes from drift since it was measured.
    drift: f64,
}

impl Sums {
    /// Adds `units` of an entry, of which the batch already holds `before`.
    #[inline]
    fn plus(mut self, belief: Belief, before: f64, units: f64, squares: f64) -> Self {
        self.mean += belief.mean * units;
        if belief.newcomer {
            self.unknown += belief.mean * units;
            self.saved += if belief.saved {
                belief.mean * units
            } else {
                0.0
            };
        }
        self.doubt += belief.variance * units * (units + 2.0 * before);
        self.scatter += belief.noise * squares * belief.mean * belief.mean;
        self
    }
}

/// A quantum that might join the open batch.
#[derive(Debug)]
pub(crate) struct Candidate {
    query: Query,
    slot: Option<usize>,
    /// Whether nothing at all is known of its kind.
    pub(crate) unknown: bool,
    /// The open batch's sums if it joins.
    pub(crate) sums: Sums,
}

#[derive(Clone, Debug)]
pub(crate) struct CostModel {
    table: CostTable,
    pub(crate) newcomers: Newcomers,
    /// The mean and variance of a newcomer's cost.
    prior: (f64, f64),
    budget: f64,
    factor: f64,
    /// The variances below are relative.
    factor_variance: f64,
    /// What a batch adds to the variance of the common factor, and of each entry in it.
    common_drift: f64,
    own_drift: f64,
    /// The variance of one run of one quantum.
    noise: f64,
    last_error: f64,
    /// The share that the next reading must leave. Each reading that wants less squares it.
    deepest_fall: f64,
    /// The relative deviation of the error that all saved costs share, and how many have been checked.
    saved_error: f64,
    saved_checked: usize,
    /// Numbers the open batch.
    batch: u64,
}

impl CostModel {
    pub(crate) fn new() -> Self {
        Self {
            table: CostTable::default(),
            newcomers: Newcomers::default(),
            prior: (0.0, 0.0),
            budget: 0.0,
            factor: 1.0,
            // The noise levels start where a steady desktop GPU would leave them, or above.
            factor_variance: 0.02 * 0.02,
            common_drift: 0.02 * 0.02,
            own_drift: 0.01 * 0.01,
            noise: 0.1 * 0.1,
            last_error: 0.0,
            deepest_fall: DEEPEST_FALL,
            saved_error: 0.0,
            saved_checked: 0,
            batch: 1,
        }
    }

    pub(crate) fn set_budget(&mut self, budget: f64) {
        self.budget = budget;
        self.prior = self.newcomers.prior(budget);
    }

    pub(crate) fn begin_batch(&mut self) {
        self.batch += 1;
    }

    /// The batch from which a kind's measurements still hold for its slices. Items change along
    /// a range, and most slice sizes were last seen at its start.
    pub(crate) fn slices_since(&self, kind: u64) -> u64 {
        self.table
            .latest(kind)
            .map_or(0, |latest| latest.measured_at.saturating_sub(SLICE_MEMORY))
    }

    /// What is known of this kind's sizes.
    pub(crate) fn plateau(&self, kind: u64) -> Plateau {
        let first = self.table.by_key(kind);
        first.map_or_else(Plateau::default, |slot| self.table.entries[slot].plateau)
    }

    #[inline]
    fn belief(&self, entry: Option<&Entry>) -> Belief {
        match entry {
            Some(entry) if entry.state != State::Newcomer => {
                let mean = entry.mean * self.factor;
                let age = (self.batch - entry.measured_at) as f64;
                let drift = (self.own_drift * age).min(1.0) * mean * mean;
                // What moved the common factor since then may not have touched this kind.
                let moved = 0.25 * (entry.mean * entry.factor_then - mean).max(0.0);
                Belief {
                    mean,
                    variance: entry.variance * self.factor * self.factor + drift + moved * moved,
                    noise: entry.noise,
                    newcomer: false,
                    saved: false,
                    provisional: entry.provisional,
                    drift,
                }
            }
            Some(entry) if entry.mean > 0.0 => self.saved_belief(entry.mean),
            _ => Belief {
                mean: self.prior.0,
                variance: self.prior.1,
                noise: 1.0,
                newcomer: true,
                saved: false,
                provisional: false,
                drift: 0.0,
            },
        }
    }

    /// A term whose entry was evicted counts as a newcomer.
    #[inline]
    fn entry(&self, term: &Term) -> Option<&Entry> {
        let entry = self.table.entries.get(term.slot)?;
        (entry.key == term.key).then_some(entry)
    }

    /// What the open batch, with these terms and sums, would come to with one more quantum.
    #[inline]
    pub(crate) fn consider(&self, terms: &[Term], sums: Sums, query: Query) -> Candidate {
        let slot = self.table.find(query);
        let draft;
        let entry = match slot {
            Some(slot) => &self.table.entries[slot],
            None => {
                draft = self.table.draft(query);
                &draft
            }
        };
        let held = terms.get(entry.term).filter(|_| entry.batch == self.batch);
        let before = held.map_or(0.0, |term| term.units);
        let belief = self.belief(Some(entry));
        let units = query.size / entry.size;
        Candidate {
            query,
            slot,
            unknown: belief.newcomer && !belief.saved,
            sums: sums.plus(belief, before, units, units * units),
        }
    }

    #[inline]
    pub(crate) fn admit(&mut self, terms: &mut Vec<Term>, candidate: &Candidate) {
        let table = &mut self.table;
        let slot = match candidate.slot {
            Some(slot) => {
                table.touch(slot);
                slot
            }
            None => table.insert(table.draft(candidate.query)),
        };
        let entry = &mut table.entries[slot];
        if entry.batch != self.batch {
            (entry.batch, entry.term) = (self.batch, terms.len());
            terms.push(Term {
                slot,
                key: entry.key,
                units: 0.0,
                squares: 0.0,
            });
        }
        let units = candidate.query.size / entry.size;
        let term = &mut terms[entry.term];
        term.units += units;
        term.squares += units * units;
    }

    pub(crate) fn sums(&self, terms: &[Term]) -> Sums {
        terms.iter().fold(Sums::default(), |sums, term| {
            sums.plus(self.belief(self.entry(term)), 0.0, term.units, term.squares)
        })
    }

    #[inline]
    fn common_variance(&self, sums: &Sums) -> f64 {
        (self.factor_variance + self.common_drift) * (sums.mean - sums.unknown).powi(2)
    }

    #[inline]
    pub(crate) fn variance(&self, sums: &Sums) -> f64 {
        // Newcomers share the error of the mean that they are all given.
        let shared = (0.25 * sums.unknown + self.saved_error * sums.saved).powi(2);
        sums.doubt + self.common_variance(sums) + self.noise * sums.scatter + shared
    }

    pub(crate) fn estimate(&self, terms: &[Term]) -> Estimate {
        let sums = &self.sums(terms);
        // The more kinds a batch holds, the less of its doubt the next batch shares.
        let shared = (terms.len().max(1) as f64).powf(-0.3);
        let random = self.noise * sums.scatter + sums.doubt * (1.0 - shared);
        Estimate {
            mean: sums.mean,
            systematic: (self.variance(sums) - random).max(0.0).sqrt(),
            random,
        }
    }
}
