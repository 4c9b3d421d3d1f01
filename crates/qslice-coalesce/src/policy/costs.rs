//! What each kind costs, and so what a batch will take.
//!
//! The state is a cost for each kind and size class, each with a variance, and one factor that is common
//! to them all, so that a single batch can teach that the chip got hot.

use super::{
    Estimate,
    jumps::{Precautions, Reading, Trend},
    new_kinds::NewKinds,
    plateau::Plateau,
    table::{CostTable, Entry, Query, State},
};
use crate::term::Term;

/// How many batches before its kind's latest a slice's measurement may be.
const SLICE_MEMORY: u64 = 8;
/// The relative variance that each batch adds to the common factor, and to each cost.
pub(super) const DRIFT: (f64, f64) = (0.025 * 0.025, 0.01 * 0.01);

/// The parts of a prediction that add up over the quanta of a batch.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sums {
    pub(crate) mean: f64,
    /// The part of `mean` that comes from new kinds.
    pub(super) unknown: f64,
    /// The part of that which comes from saved costs.
    pub(super) saved: f64,
    /// Variance from uncertainty about the entries' costs.
    pub(super) uncertainty: f64,
    /// Variance from run to run, in units of the model's noise level.
    pub(super) scatter: f64,
    /// What it would take beyond `mean` if the kinds that have jumped had their worst costs.
    pub(super) surplus: f64,
}

/// One entry's cost now: with the common factor and the drift of one more batch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Prediction {
    pub(super) mean: f64,
    pub(super) variance: f64,
    pub(super) is_new_kind: bool,
    /// Whether it is a new kind with a saved cost.
    pub(super) saved: bool,
    pub(super) provisional: bool,
}

impl Sums {
    /// Adds `units` of an entry, of which the batch already holds `before`.
    #[inline]
    fn plus(mut self, prediction: Prediction, before: f64, units: f64, squares: f64) -> Self {
        self.mean += prediction.mean * units;
        if prediction.is_new_kind {
            self.unknown += prediction.mean * units;
            self.saved += if prediction.saved {
                prediction.mean * units
            } else {
                0.0
            };
        }
        self.uncertainty += prediction.variance * units * (units + 2.0 * before);
        self.scatter += squares * prediction.mean * prediction.mean;
        self
    }
}

/// A quantum that might join the open batch.
#[derive(Debug)]
pub(crate) struct Candidate {
    pub(super) query: Query,
    pub(super) slot: Option<usize>,
    /// Whether nothing at all is known of its kind.
    pub(crate) unknown: bool,
    /// Whether the open batch holds its kind at about its size.
    pub(crate) is_in_batch: bool,
    /// The open batch's sums if it joins.
    pub(crate) sums: Sums,
}

#[derive(Clone, Debug)]
pub(crate) struct CostModel {
    pub(super) table: CostTable,
    pub(crate) new_kinds: NewKinds,
    pub(crate) precautions: Precautions,
    /// The mean and variance of a new kind's cost.
    pub(super) prior: (f64, f64),
    pub(super) budget: f64,
    pub(super) factor: f64,
    /// The variances below are relative.
    pub(super) factor_variance: f64,
    /// The variance of one run of one quantum.
    pub(super) noise: f64,
    /// How many readings in a row have wanted the costs to fall further than one may take them.
    pub(super) falls: i32,
    /// The relative deviation of the error that all saved costs share, and how many have been checked.
    pub(super) saved_error: f64,
    pub(super) saved_checked: usize,
    /// Numbers the open batch.
    pub(super) batch: u64,
}

impl CostModel {
    pub(crate) fn new() -> Self {
        Self {
            table: CostTable::default(),
            new_kinds: NewKinds::default(),
            precautions: Precautions::default(),
            prior: (0.0, 0.0),
            budget: 0.0,
            factor: 1.0,
            factor_variance: DRIFT.0,
            // It starts where a steady desktop GPU would leave it, or above.
            noise: 0.1 * 0.1,
            falls: 0,
            saved_error: 0.0,
            saved_checked: 0,
            batch: 1,
        }
    }

    pub(crate) fn set_budget(&mut self, budget: f64, isolation_price: f64) {
        self.budget = budget;
        (self.precautions.budget, self.precautions.price) = (budget, isolation_price);
        self.prior = self.new_kinds.prior(budget);
    }

    pub(crate) fn begin_batch(&mut self) {
        self.batch += 1;
    }

    /// The batch from which a kind's measurements still hold for its slices. Items change along
    /// a range, and most slice sizes were last seen at its start.
    pub(crate) fn slices_since(&self, kind: u64) -> u64 {
        let latest = self.table.latest(kind).map_or(0, |it| it.measured_at);
        latest
            .saturating_sub(SLICE_MEMORY)
            .max(self.trend(kind).jumped_at)
    }

    pub(super) fn trend(&self, kind: u64) -> Trend {
        let first = self.table.by_key(kind);
        first.map_or_else(Trend::default, |slot| self.table.entries[slot].trend)
    }

    /// Takes in a reading of the kind whose first entry is in `slot`.
    pub(super) fn follow_kind(&mut self, slot: usize, reading: Reading, alone: bool) {
        let (first, job) = (&mut self.table.entries[slot], &mut self.precautions);
        if reading.sample.is_some() {
            job.pay_for_sample(&first.trend, first.plateau.waste(reading.size));
        }
        if first.trend.read(reading, first.plateau.cost, job) {
            // Its slices begin again from one granule.
            (first.trend.jumped_at, first.plateau) = (self.batch - 1, Default::default());
        } else {
            first.plateau.measured(reading.size, reading.cost, alone);
        }
        job.has_margins |= first.trend.worst() > 0.0;
    }

    /// What is known of this kind's sizes.
    pub(crate) fn plateau(&self, kind: u64) -> Plateau {
        let first = self.table.by_key(kind);
        first.map_or_else(Plateau::default, |slot| self.table.entries[slot].plateau)
    }

    #[inline]
    pub(super) fn prediction(&self, entry: Option<&Entry>) -> Prediction {
        match entry {
            Some(entry) if entry.state != State::NewKind => {
                let mean = entry.mean * self.factor;
                let age = (self.batch - entry.measured_at) as f64;
                let drift = (DRIFT.1 * age).min(1.0) * mean * mean;
                Prediction {
                    mean,
                    variance: entry.variance * self.factor * self.factor + drift,
                    is_new_kind: false,
                    saved: false,
                    provisional: entry.provisional,
                }
            }
            Some(entry) if entry.mean > 0.0 => self.saved_prediction(entry.mean),
            _ => Prediction {
                mean: self.prior.0,
                variance: self.prior.1,
                is_new_kind: true,
                saved: false,
                provisional: false,
            },
        }
    }

    /// How far an entry's worst cost lies above this prediction.
    #[inline]
    fn surplus(&self, entry: &Entry, prediction: Prediction) -> f64 {
        if !self.precautions.has_margins {
            return 0.0;
        }
        (self.trend(entry.kind).worst() * entry.size - prediction.mean).max(0.0)
    }

    /// A term whose entry was evicted counts as a new kind.
    #[inline]
    pub(super) fn entry(&self, term: &Term) -> Option<&Entry> {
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
        let prediction = self.prediction(Some(entry));
        let units = query.size / entry.size;
        let surplus = sums.surplus + self.surplus(entry, prediction) * units;
        Candidate {
            query,
            slot,
            unknown: prediction.is_new_kind && !prediction.saved,
            is_in_batch: slot.is_some() && held.is_some(),
            sums: Sums {
                surplus,
                ..sums.plus(prediction, before, units, units * units)
            },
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
            let (entry, prediction) = (self.entry(term), self.prediction(self.entry(term)));
            let surplus =
                sums.surplus + entry.map_or(0.0, |it| self.surplus(it, prediction) * term.units);
            Sums {
                surplus,
                ..sums.plus(prediction, 0.0, term.units, term.squares)
            }
        })
    }

    #[inline]
    pub(super) fn common_variance(&self, sums: &Sums) -> f64 {
        (self.factor_variance + DRIFT.0) * (sums.mean - sums.unknown).powi(2)
    }

    #[inline]
    pub(crate) fn variance(&self, sums: &Sums) -> f64 {
        let shared = (self.saved_error * sums.saved).powi(2);
        sums.uncertainty + self.common_variance(sums) + self.noise * sums.scatter + shared
    }

    pub(crate) fn estimate(&self, terms: &[Term]) -> Estimate {
        let sums = &self.sums(terms);
        // The more kinds a batch holds, the less of its uncertainty the next batch shares.
        let shared = (terms.len().max(1) as f64).sqrt().recip();
        let random = self.noise * sums.scatter + sums.uncertainty * (1.0 - shared);
        Estimate {
            mean: sums.mean,
            systematic: (self.variance(sums) - random)
                .max(0.0)
                .sqrt()
                .max(sums.surplus / Estimate::MARGIN),
            random,
        }
    }
}
