//! Learns what each kind costs from the times of whole batches.
//!
//! This is a Kalman filter. Its state is a cost for each kind and size class, and one factor
//! that is common to them all, so that a single batch can teach it that the chip got hot. Its
//! covariance is diagonal, which makes an update linear in the kinds of the batch. It tunes
//! its own noise levels from the errors of its predictions. Times are seconds.

use std::time::Duration;

use crate::{
    Batch, Forecast,
    cost_table::{CostTable, Entry, Query, State},
    newcomers::Newcomers,
    plateau::Plateau,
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
/// A batch that is early by this share of its first-run costs shows that those held compiles.
const COMPILE_SHARE: f64 = 0.4;
/// How far one batch can move the common factor. A fall that is wrong causes overruns, and a
/// rise that is wrong only smaller batches.
const COMMON_STEP: (f64, f64) = (-0.2, 2.0);
/// How many batches before its kind's latest a slice's measurement may be.
const SLICE_MEMORY: u64 = 8;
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
    pub(crate) fn new() -> Self {
        Self {
            table: CostTable::default(),
            newcomers: Newcomers::default(),
            prior: (0.0, 0.0),
            budget: 0.0,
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
                    provisional: entry.provisional,
                    drift,
                }
            }
            _ => Belief {
                mean: self.prior.0,
                variance: self.prior.1,
                noise: 1.0,
                newcomer: true,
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
        let held = entry.batch == self.batch;
        let before = if held { terms[entry.term].units } else { 0.0 };
        let belief = self.belief(Some(entry));
        let units = query.size / entry.size;
        Candidate {
            query,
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
    pub(crate) fn observe(&mut self, batch: &Batch, least: f64, most: f64) {
        let terms = &batch.terms;
        let mut sums = self.sums(terms);
        if most < sums.mean && self.forget_compiles(terms, sums.mean - most) {
            sums = self.sums(terms);
        }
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
            (explained * common / model / known).clamp(COMMON_STEP.0, COMMON_STEP.1)
        } else {
            0.0
        };
        let gain = (explained - common_change * known) / (sums.doubt + f64::MIN_POSITIVE);

        // A vague reading can't tell whether the noise levels are right.
        let trust = reading.sharpness.powi(4);
        let squared = (reading.error.powi(2) / total).min(SURPRISE * SURPRISE);
        let misfit = (squared - 1.0) * trust;
        let factor = self.factor * (1.0 + common_change);
        let (mut first_runs, mut first_total, mut drift) = (0.0, 0.0, 0.0);
        for term in terms {
            let old = self.belief(self.entry(term));
            let weight = term.units * term.units / total;
            let change = gain * old.variance * term.units;
            let mut new = old;
            new.mean += change;
            new.variance *= (1.0 - old.variance * weight * reading.sharpness).max(0.0);
            if old.newcomer {
                new.mean = new.mean.max(0.0);
                first_runs += 1.0;
                first_total += new.mean;
                new.variance += (FIRST_RUN_DOUBT * new.mean).powi(2);
            } else {
                new.mean += old.mean * common_change;
                // A diagonal filter forgets that errors within a batch cancel, so left alone
                // its doubt would fade far too slowly.
                new.variance *= 1.0 + 0.2 * misfit.min(1.0) * sums.doubt / total;
                if surprised {
                    new.variance +=
                        (0.5 * change).powi(2) + (0.15 * common_change.max(0.0) * new.mean).powi(2);
                }
                drift += (old.variance).min(4.0 * old.drift) * weight;
            }
            // No cost is negative, so no kind took longer than the whole batch.
            let ceiling = 1.5 * (most + self.jitter) / term.units;
            new.variance = new.variance.min(ceiling * ceiling / 4.0);
            let least = 0.25 * new.variance.sqrt().min(old.mean);
            new.mean = new.mean.min(ceiling).max(least).max(LEAST_COST);
            let scatter = self.noise * old.noise * term.squares * old.mean * old.mean;
            new.noise = adapt(old.noise, misfit * scatter / total, 0.25, 64.0);
            new.provisional = old.newcomer || (old.provisional && trust < 0.5);
            // A batch of one gives its cost directly, with none of the filter's lag.
            let cost = if batch.len() == 1 {
                (sums.mean + reading.error) / term.units
            } else {
                new.mean
            };
            self.store(term, new, factor, (cost, batch.alone));
        }

        self.factor = factor;
        self.factor_variance = (self.factor_variance + self.common_drift)
            * (1.0 - common / total * reading.sharpness).max(0.0);
        if surprised {
            // Time that these kinds turn out not to take may belong to their usual neighbours.
            let freed = (-reading.error).max(0.0) / self.budget;
            let moved = common_change / (1.0 + common_change);
            self.factor_variance += 0.25 * (moved * moved + freed * freed);
        }
        self.factor_variance = self.factor_variance.min(0.25);
        self.keep_factor_in_range();

        // Errors that repeat their sign mean that the filter lags behind a drift.
        let error = squared.sqrt().copysign(reading.error) * trust;
        let lag = (error * self.last_error).clamp(-4.0, 4.0);
        self.last_error = error;
        let scatter = self.noise * sums.scatter;
        self.noise = adapt(self.noise, misfit * scatter / total, 1e-4, 1.0);
        self.common_drift = adapt(
            self.common_drift,
            (misfit + lag) * common / total,
            1e-5,
            0.04,
        );
        self.own_drift = adapt(self.own_drift, (misfit + lag) * drift, 1e-6, 0.04);
        if first_runs > 0.0 {
            self.newcomers.observe(first_runs, first_total);
            self.prior = self.newcomers.prior(self.budget);
        }
    }

    /// Where a batch came in far too early, blames the first runs behind its costs before
    /// anything else. Says whether it did.
    fn forget_compiles(&mut self, terms: &[Term], shortfall: f64) -> bool {
        let suspect = |model: &Self, term: &Term| {
            let belief = model.belief(model.entry(term));
            belief.provisional.then_some(belief.mean * term.units)
        };
        let suspected: f64 = terms.iter().filter_map(|term| suspect(self, term)).sum();
        if suspected == 0.0 || shortfall < COMPILE_SHARE * suspected {
            return false;
        }
        let kept = (1.0 - shortfall / suspected).max(0.0);
        for term in terms {
            if suspect(self, term).is_some() {
                let entry = &mut self.table.entries[term.slot];
                entry.mean = (entry.mean * kept).max(LEAST_COST);
            }
        }
        true
    }

    fn store(&mut self, term: &Term, belief: Belief, factor: f64, (cost, alone): (f64, bool)) {
        if self.entry(term).is_none() {
            return;
        }
        let entry = &mut self.table.entries[term.slot];
        (entry.mean, entry.variance) = (belief.mean / factor, belief.variance / (factor * factor));
        (entry.noise, entry.provisional) = (belief.noise, belief.provisional);
        (entry.measured_at, entry.factor_then) = (self.batch - 1, factor);
        entry.state = State::Measured;
        let units = term.squares / term.units;
        let (kind, size) = (entry.kind, entry.size * units);
        let first = if kind == term.key {
            Some(term.slot)
        } else {
            self.table.by_key(kind)
        };
        if let Some(first) = first {
            let first = &mut self.table.entries[first];
            first.latest = term.key;
            first.plateau.measured(size, cost * units, alone);
        }
    }

    /// Only the product of the factor and a cost is observed, so the factor alone could
    /// wander off for ever. It is folded into the costs long before either could overflow.
    fn keep_factor_in_range(&mut self) {
        if !(1e-6..1e6).contains(&self.factor) {
            for entry in &mut self.table.entries {
                entry.mean *= self.factor;
                entry.factor_then /= self.factor;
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
