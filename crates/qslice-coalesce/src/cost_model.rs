//! Learns what each kind costs from the times of whole batches.
//!
//! This is a Kalman filter. Its state is a cost for each kind and size class, and one factor
//! that is common to them all, so that a single batch can teach it that the chip got hot. Its
//! covariance is diagonal, which makes an update linear in the kinds of the batch. It tunes
//! its own noise levels from the errors of its predictions. Times are seconds.

use std::time::Duration;

use crate::{
    Forecast,
    cost_table::{CostTable, Entry, State},
    newcomers::Newcomers,
};

/// The margin, in standard deviations. Costs have a longer right tail than a normal curve,
/// and the deviation is itself an estimate, so three is a little short of one miss in 500.
pub(crate) const MARGIN: f64 = 3.3;
/// An error past this many deviations is a change, not noise.
const SURPRISE: f64 = 3.0;
/// How fast the noise levels follow the errors. Faster makes the margin itself noisy.
const ADAPTATION: f64 = 0.06;
/// A first run may include a compile, so it leaves this much relative doubt.
const FIRST_RUN_DOUBT: f64 = 0.3;
/// No cost is taken to be less, so that relative changes can always grow it again.
const LEAST_COST: f64 = 1e-9;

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
}

impl Sums {
    /// Adds `units` of an entry, of which the batch already holds `before`.
    #[inline]
    fn plus(mut self, belief: Belief, before: f64, units: f64, squares: f64) -> Self {
        self.mean += belief.mean * units;
        if belief.newcomer {
            self.unknown += belief.mean * units;
        }
        self.doubt += belief.variance * units * (units + 2.0 * before);
        self.scatter += belief.noise * squares * belief.mean * belief.mean;
        self
    }
}

/// A quantum that might join the open batch.
#[derive(Debug)]
pub(crate) struct Candidate {
    kind: u64,
    size: f64,
    slot: Option<usize>,
    pub(crate) newcomer: bool,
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
    /// The standard deviation of a measurement's own error.
    pub(crate) jitter: f64,
    factor: f64,
    /// The variances below are relative.
    factor_variance: f64,
    /// What a batch adds to the variance of the common factor, and of each entry in it.
    common_drift: f64,
    own_drift: f64,
    /// The variance of one run of one quantum.
    noise: f64,
    last_error: f64,
    /// Numbers the open batch.
    batch: u64,
}

impl CostModel {
    pub(crate) fn new(budget: f64) -> Self {
        let newcomers = Newcomers::default();
        Self {
            table: CostTable::default(),
            prior: newcomers.prior(budget),
            newcomers,
            budget,
            jitter: 0.0,
            factor: 1.0,
            // The noise levels start where a steady desktop GPU would leave them, or above.
            factor_variance: 0.02 * 0.02,
            common_drift: 0.02 * 0.02,
            own_drift: 0.01 * 0.01,
            noise: 0.1 * 0.1,
            last_error: 0.0,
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

    /// The largest size of this kind that has been measured.
    pub(crate) fn largest_measured(&self, kind: u64) -> f64 {
        let first = self.table.by_key(kind);
        first.map_or(0.0, |slot| self.table.entries[slot].largest)
    }

    #[inline]
    fn belief(&self, entry: Option<&Entry>) -> Belief {
        match entry {
            Some(entry) if entry.state != State::Newcomer => {
                let variance = entry.variance + self.own_drift * entry.mean * entry.mean;
                Belief {
                    mean: entry.mean * self.factor,
                    variance: variance * self.factor * self.factor,
                    noise: entry.noise,
                    newcomer: false,
                }
            }
            _ => Belief {
                mean: self.prior.0,
                variance: self.prior.1,
                noise: 1.0,
                newcomer: true,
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
    pub(crate) fn consider(&self, terms: &[Term], sums: Sums, kind: u64, size: f64) -> Candidate {
        let slot = self.table.find(kind, size);
        let draft;
        let entry = match slot {
            Some(slot) => &self.table.entries[slot],
            None => {
                draft = self.table.draft(kind, size);
                &draft
            }
        };
        let held = entry.batch == self.batch;
        let before = if held { terms[entry.term].units } else { 0.0 };
        let belief = self.belief(Some(entry));
        let units = size / entry.size;
        Candidate {
            kind,
            size,
            slot,
            newcomer: belief.newcomer,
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
            None => table.insert(table.draft(candidate.kind, candidate.size)),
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
        let units = candidate.size / entry.size;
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
        let shared = (0.25 * sums.unknown).powi(2);
        sums.doubt + self.common_variance(sums) + self.noise * sums.scatter + shared
    }

    pub(crate) fn forecast(&self, sums: &Sums) -> Forecast {
        let deviation = self.variance(sums).sqrt();
        // A year is as good as for ever, and leaves room to add forecasts up.
        let time = |seconds: f64| Duration::from_nanos((seconds.min(3e7) * 1e9) as u64);
        Forecast {
            low: time(sums.mean - 2.0 * deviation),
            expected: time(sums.mean),
            high: time(sums.mean + MARGIN * deviation),
        }
    }

    /// Learns that a batch took between `least` and `most`.
    pub(crate) fn observe(&mut self, terms: &[Term], least: f64, most: f64) {
        let sums = self.sums(terms);
        let total = self.variance(&sums) + self.jitter * self.jitter + LEAST_COST * LEAST_COST;
        let Some(reading) = Reading::new(sums.mean, total, least, most) else {
            self.newcomers.earn(sums.mean.min(most));
            return;
        };
        self.newcomers.earn(sums.mean + reading.error);
        let common = self.common_variance(&sums);
        let known = sums.mean - sums.unknown;

        // A surprise is blamed on the costs, not on noise, each in proportion to its doubt.
        let excess = (reading.error.powi(2) - SURPRISE * SURPRISE * total).max(0.0);
        let surprised = excess > 0.0;
        let model = sums.doubt + common + f64::MIN_POSITIVE;
        let explained = (model + excess) / (total + excess) * reading.error;
        let common_change = if known > 0.0 {
            (explained * common / model / known).clamp(-0.5, 2.0)
        } else {
            0.0
        };
        let gain = (explained - common_change * known) / (sums.doubt + f64::MIN_POSITIVE);

        let squared = (reading.error.powi(2) / total).min(SURPRISE * SURPRISE);
        // A vague reading can't tell whether the noise levels are right.
        let misfit = (squared - 1.0) * reading.sharpness.powi(4);
        let factor = self.factor * (1.0 + common_change);
        let (mut first_runs, mut first_total, mut own_drift) = (0.0, 0.0, 0.0);
        for term in terms {
            let belief = self.belief(self.entry(term));
            let change = gain * belief.variance * term.units;
            let share = belief.variance * term.units * term.units / total;
            let mut variance = belief.variance * (1.0 - share * reading.sharpness);
            let mut mean = belief.mean + change;
            if belief.newcomer {
                mean = mean.max(0.0);
                first_runs += 1.0;
                first_total += mean;
                variance += (FIRST_RUN_DOUBT * mean).powi(2);
            } else {
                mean += belief.mean * common_change;
                // A diagonal filter forgets that errors within a batch cancel, so left alone
                // its doubt would fade far too slowly.
                variance *= 1.0 + 0.2 * misfit.min(1.0) * sums.doubt / total;
                if surprised {
                    variance +=
                        (0.5 * change).powi(2) + (0.15 * common_change.max(0.0) * mean).powi(2);
                }
                own_drift +=
                    share.min(4.0 * self.own_drift * (belief.mean * term.units).powi(2) / total);
            }
            let scatter = belief.noise * term.squares * belief.mean * belief.mean;
            let noise = adapt(
                belief.noise,
                misfit * self.noise * scatter / total,
                0.25,
                64.0,
            );
            let mean = mean
                .max(0.25 * variance.sqrt().min(belief.mean))
                .max(LEAST_COST);
            self.store(term, mean / factor, variance / (factor * factor), noise);
        }

        self.factor = factor;
        self.factor_variance =
            (self.factor_variance + self.common_drift) * (1.0 - common / total * reading.sharpness);
        if surprised {
            self.factor_variance += (0.5 * common_change / (1.0 + common_change)).powi(2);
        }
        self.factor_variance = self.factor_variance.min(0.25);
        self.keep_factor_in_range();

        // Errors that repeat their sign mean that the filter lags behind a drift.
        let error = squared.sqrt().copysign(reading.error) * reading.sharpness.powi(4);
        let lag = (error * self.last_error).clamp(-4.0, 4.0);
        self.last_error = error;
        self.noise = adapt(
            self.noise,
            misfit * self.noise * sums.scatter / total,
            1e-4,
            1.0,
        );
        self.common_drift = adapt(self.common_drift, misfit * common / total + lag, 1e-5, 0.04);
        self.own_drift = adapt(self.own_drift, misfit * own_drift + lag, 1e-5, 0.04);
        if first_runs > 0.0 {
            self.newcomers.observe(first_runs, first_total);
            self.prior = self.newcomers.prior(self.budget);
        }
    }

    fn store(&mut self, term: &Term, mean: f64, variance: f64, noise: f64) {
        if self.entry(term).is_none() {
            return;
        }
        let entry = &mut self.table.entries[term.slot];
        (entry.mean, entry.variance, entry.noise) = (mean, variance, noise);
        entry.state = State::Measured;
        let (kind, size) = (entry.kind, entry.size * (term.squares / term.units));
        let first = if kind == term.key {
            Some(term.slot)
        } else {
            self.table.by_key(kind)
        };
        if let Some(first) = first {
            let first = &mut self.table.entries[first];
            first.latest = term.key;
            first.largest = first.largest.max(size);
        }
    }

    /// Only the product of the factor and a cost is observed, so the factor alone could
    /// wander off for ever. It is folded into the costs long before either could overflow.
    fn keep_factor_in_range(&mut self) {
        if !(1e-6..1e6).contains(&self.factor) {
            for entry in &mut self.table.entries {
                entry.mean *= self.factor;
                entry.variance *= self.factor * self.factor;
            }
            self.factor = 1.0;
        }
    }
}

/// One step of gradient ascent on the likelihood, in the logarithm of a noise level.
fn adapt(level: f64, gradient: f64, least: f64, most: f64) -> f64 {
    (level * (1.0 + ADAPTATION * gradient)).clamp(least, most)
}

/// What a measured interval says about a prediction.
struct Reading {
    error: f64,
    /// From 0, where the interval allows all that was predicted, to 1 for an exact time.
    sharpness: f64,
}

impl Reading {
    /// `None` if the interval rules out nothing that was thought likely.
    fn new(mean: f64, variance: f64, least: f64, most: f64) -> Option<Self> {
        let reach = SURPRISE * variance.sqrt();
        if least <= (mean - reach).max(0.0) && most >= mean + reach {
            return None;
        }
        let (low, high) = (least.max(mean - reach), most.min(mean + reach));
        let (value, sharpness) = if low <= high {
            (
                0.5 * (low + high),
                1.0 - ((high - low) / (2.0 * reach)).powi(2),
            )
        } else if most < mean {
            (most, 1.0)
        } else {
            (least + (0.5 * (most - least)).min(0.25 * least), 1.0)
        };
        Some(Self {
            error: value - mean,
            sharpness,
        })
    }
}
