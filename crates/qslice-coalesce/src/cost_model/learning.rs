//! The update of the filter: what one batch's time changes.

use std::ops::Range;

use super::{Belief, CostModel, Term};
use crate::{Batch, cost_table::State};

/// An error past this many deviations is a change, not noise.
const SURPRISE: f64 = 3.0;
/// The least share of an error that moves the costs, where noise is all that is expected.
const LEAST_GAIN: f64 = 0.08;
/// How fast the noise levels follow the errors. Faster makes the margin itself noisy.
const ADAPTATION: f64 = 0.06;
/// A first run may include a compile, so it leaves this much relative doubt.
const FIRST_RUN_DOUBT: f64 = 0.3;
/// A batch that is early by this share of its first-run costs shows that those held compiles.
const COMPILE_SHARE: f64 = 0.4;
/// How far one batch can move the common factor. A fall that is wrong causes overruns, and a
/// rise that is wrong only smaller batches.
const COMMON_STEP: (f64, f64) = (-0.2, 2.0);
/// Surprises this many batches apart are no change of pace, but costs that are erratic.
const ERRATIC: Range<u64> = 3..24;
/// No cost is taken to be less, so that relative changes can always grow it again.
const LEAST_COST: f64 = 1e-9;

impl CostModel {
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
        let erratic = surprised
            && reading.error > 0.0
            && sums.unknown == 0.0
            && self
                .surprised_at
                .replace(self.batch)
                .is_some_and(|last| ERRATIC.contains(&(self.batch - last)));
        let model = sums.doubt + common + f64::MIN_POSITIVE;
        // However noisy the runs are thought to be, the costs still follow their average.
        let least_share = LEAST_GAIN * self.noise * sums.scatter / total;
        let explained = ((model + excess) / (total + excess)).max(least_share) * reading.error;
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
            let cost = if batch.pieces() == 1 {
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
        if erratic {
            self.noise = (4.0 * self.noise).max(reading.error.powi(2) / sums.scatter / 16.0);
        }
        self.noise = adapt(self.noise, misfit * scatter / total, 1e-4, 25.0);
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
