//! The update of the filter: what one batch's time changes.

use super::{Belief, CostModel, DEEPEST_FALL, Sums, Term};
use crate::{Batch, Correction, Estimate, Observation, cost_table::State};

/// How fast the noise levels follow the errors. Faster makes the margin itself noisy.
const ADAPTATION: f64 = 0.06;
/// A first run may include a compile, so it leaves this much relative doubt.
const FIRST_RUN_DOUBT: f64 = 0.3;
/// A batch that is early by this share of its first-run costs shows that those held compiles.
const COMPILE_SHARE: f64 = 0.4;
/// How far one batch can move the common factor. A fall that is wrong causes overruns, and a
/// rise that is wrong only smaller batches.
const COMMON_STEP: (f64, f64) = (-0.2, 2.0);
/// A reading is coarse if it can't tell this share of a batch's budget from no work.
const COARSE: f64 = 2.0 / 3.0;
/// No cost is taken to be less, so that relative changes can always grow it again.
const LEAST_COST: f64 = 1e-9;

/// What one observation does to every cost in its batch.
struct Update {
    /// The prediction, and its correction.
    sums: Sums,
    correction: Correction,
    /// The estimate of the batch's time.
    ran: f64,
    /// No kind took longer than this, since no cost is negative.
    ceiling: f64,
    /// The relative change of the common factor.
    common_change: f64,
    /// The change of a cost, for each unit of it and of its variance.
    gain: f64,
    /// How much larger the squared error was than the model expects, relative to that.
    misfit: f64,
    /// Each cost keeps at least the first share of its variance, and is left the second share
    /// of what the filter gives it.
    kept: f64,
    shrink: f64,
}

impl CostModel {
    /// Learns from what is known of a batch's time.
    pub(crate) fn observe(&mut self, batch: &Batch, observation: &Observation) {
        let terms = &batch.terms;
        if self.table.saved.is_some() {
            self.check_saved(terms, observation);
        }
        let observation = if observation.resolution > COARSE * self.budget {
            self.coarse(terms, *observation)
        } else {
            self.plausible(terms, *observation)
        };
        let mut sums = self.sums(terms);
        if observation.most < sums.mean && self.forget_compiles(terms, sums.mean - observation.most)
        {
            sums = self.sums(terms);
        }
        let update = self.update(sums, &observation);
        let total = update.correction.prior;
        self.newcomers.earn(update.ran);

        let factor = self.factor * (1.0 + update.common_change);
        let (mut first_runs, mut first_total, mut drift) = (0.0, 0.0, 0.0);
        for term in terms {
            let old = self.belief(self.entry(term));
            let new = self.corrected(old, term, terms.len(), &update);
            if old.newcomer {
                first_runs += 1.0;
                first_total += (old.mean + update.gain * old.variance * term.units).max(0.0);
            } else {
                drift += old.variance.min(4.0 * old.drift) * term.units * term.units / total;
            }
            // A batch of one gives its cost directly, with none of the filter's lag.
            let cost = if batch.pieces() == 1 {
                update.ran / term.units
            } else {
                new.mean
            };
            self.store(term, new, factor, (cost, batch.alone));
        }
        self.factor = factor;
        self.learn_noise(&update, drift);
        self.keep_factor_in_range();
        if first_runs > 0.0 {
            let deviation = (update.correction.variance() + observation.start_variance).sqrt();
            self.newcomers.observe(first_runs, first_total, deviation);
            self.prior = self.newcomers.prior(self.budget);
        }
    }

    /// Among coarse readings most are late and few say anything, so the filter alone would let
    /// every run of delays raise the costs for good. Here a late one raises them by no more than
    /// an early one can take back, and an early one lowers all costs, however sure they seemed.
    fn coarse(&mut self, terms: &[Term], mut observation: Observation) -> Observation {
        let predicted = self.sums(terms);
        if predicted.unknown == 0.0 {
            observation.least = observation.least.min(predicted.mean / DEEPEST_FALL);
        }
        let plausible = self.plausible(terms, observation);
        let least_expected = DEEPEST_FALL * (predicted.mean - predicted.unknown);
        let most = observation.most + observation.start_variance.sqrt();
        if observation.mean_delay > 0.0 && most < least_expected {
            self.factor *= (most / least_expected).max(DEEPEST_FALL);
        }
        plausible
    }

    /// Takes from an observation what one reading must not be believed about.
    fn plausible(&mut self, terms: &[Term], mut observation: Observation) -> Observation {
        let mut established = 0.0;
        for term in terms {
            let entry = self.entry(term);
            let belief = self.belief(entry);
            if belief.newcomer {
                // Its prior is wide enough to reach below zero, where no time lies.
                observation.least = observation
                    .least
                    .max(-2.0 * observation.start_variance.sqrt());
            } else if entry
                .is_some_and(|entry| entry.state == State::Measured && !entry.provisional)
            {
                established += belief.mean * term.units;
            }
        }
        let least = self.deepest_fall * established;
        if observation.most < least {
            (observation.least, observation.most) = (least, least);
            self.deepest_fall = self.deepest_fall.powi(2);
        } else {
            self.deepest_fall = DEEPEST_FALL;
        }
        observation
    }

    fn update(&self, sums: Sums, observation: &Observation) -> Update {
        let correction = observation.correct(sums.mean, self.variance(&sums));
        let Correction {
            error,
            sharpness,
            prior,
            excess,
        } = correction;
        let ran = (sums.mean + error).max(0.0);
        let (known, doubt) = (sums.mean - sums.unknown, sums.doubt + f64::MIN_POSITIVE);
        // A surprise is blamed on the costs, not on noise, each in proportion to its doubt.
        let common = self.common_variance(&sums);
        let explained = (doubt + common + excess) / (prior + excess) * error;
        let common_change = if known > 0.0 {
            (explained * common / (doubt + common) / known).clamp(COMMON_STEP.0, COMMON_STEP.1)
        } else {
            0.0
        };
        // Slow start: however short the batch looked, doubt makes up the least that it counts as.
        // So the next is at most 12 times as large, and 3 times where readings are coarse.
        let least_counted = observation
            .resolution
            .clamp(self.budget / 12.0, self.budget / 3.0);
        let unproven = (least_counted - ran).max(0.0) / Estimate::MARGIN;
        // A reading that `plausible` had to raise removes no doubt.
        let was_raised = self.deepest_fall < DEEPEST_FALL;
        // A completion that beats the mean delay is mostly an upper limit. A normal curve's
        // margin would reach past that limit, so the doubt is cut to end there.
        let most = observation.most + 1.5 * observation.start_variance.sqrt();
        let to_limit = ((most - ran) / Estimate::MARGIN).powi(2) / correction.variance();
        Update {
            sums,
            correction,
            ran,
            ceiling: 1.5 * (observation.most + observation.start_variance.sqrt()),
            common_change,
            gain: (explained - common_change * known) / doubt,
            misfit: (error * error / prior).min(16.0) - sharpness,
            kept: if was_raised {
                1.0
            } else {
                (unproven * unproven / doubt).min(1.0)
            },
            shrink: if observation.mean_delay > observation.most {
                to_limit.min(1.0)
            } else {
                1.0
            },
        }
    }

    /// The new belief about one of a batch's `kinds`.
    fn corrected(&self, old: Belief, term: &Term, kinds: usize, update: &Update) -> Belief {
        let Correction {
            sharpness,
            prior,
            excess,
            ..
        } = update.correction;
        let doubt_share = update.sums.doubt / prior;
        let change = update.gain * old.variance * term.units;
        let common_change = if old.newcomer {
            0.0
        } else {
            update.common_change
        };
        let mean = old.mean * (1.0 + common_change) + change;
        // A reading that says nothing must not add a batch's drift each time, or doubt would
        // grow for as long as completions are vague.
        let unseen_drift = (1.0 - sharpness) * old.drift.min(self.own_drift * old.mean * old.mean);
        let learned = old.variance * term.units * term.units / prior * sharpness;
        let variance = (old.variance - unseen_drift) * (1.0 - learned).max(0.0);
        // No cost is negative, so what is learned of the sum also limits the doubt about each part.
        let part = mean.max(update.ran / (kinds as f64).sqrt() / term.units);
        let most = (old.variance * (1.0 - sharpness * doubt_share)).max((0.7 * part).powi(2));
        let mut variance = variance.min(most);
        if old.newcomer {
            variance += (FIRST_RUN_DOUBT * mean.max(0.0)).powi(2);
        } else {
            // A diagonal filter forgets that errors within a batch cancel, so left alone
            // its doubt would fade far too slowly.
            variance *= 1.0 + 0.2 * update.misfit.min(1.0) * doubt_share;
            if excess > 0.0 {
                variance += (0.5 * change).powi(2) + (0.15 * common_change.max(0.0) * mean).powi(2);
            }
        }
        let ceiling = update.ceiling / term.units;
        variance = variance.min(ceiling * ceiling / 4.0);
        let scatter = self.noise * old.noise * term.squares * old.mean * old.mean;
        Belief {
            mean: mean
                .min(ceiling)
                .max(0.25 * variance.sqrt().min(old.mean))
                .max(LEAST_COST),
            variance: (variance * update.shrink).max(old.variance * update.kept),
            noise: adapt(old.noise, update.misfit * scatter / prior, 0.25, 16.0),
            provisional: old.newcomer || (old.provisional && sharpness < 0.3),
            ..old
        }
    }

    /// Updates the doubt about the common factor, and the noise levels. `drift` is the share of
    /// the prediction's variance that came from the kinds' own drift.
    fn learn_noise(&mut self, update: &Update, drift: f64) {
        let Correction {
            error,
            sharpness,
            prior,
            excess,
        } = update.correction;
        let common = self.common_variance(&update.sums) / prior;
        self.factor_variance = (self.factor_variance + self.common_drift * sharpness)
            * (1.0 - common * sharpness).max(0.0);
        if excess > 0.0 {
            // Time that these kinds turn out not to take may belong to their usual neighbours.
            let freed = (-error).max(0.0) / self.budget;
            let moved = update.common_change / (1.0 + update.common_change);
            self.factor_variance += 0.25 * (moved * moved + freed * freed);
        }
        self.factor_variance = self.factor_variance.min(0.25) * update.shrink;

        // Errors that repeat their sign mean that the filter lags behind a drift.
        let score = (error / prior.sqrt()).clamp(-3.0, 3.0);
        let lagging = update.misfit + (score * self.last_error).clamp(-4.0, 4.0);
        self.last_error = score;
        let scatter = self.noise * update.sums.scatter / prior;
        self.noise = adapt(self.noise, update.misfit * scatter, 1e-4, 0.25);
        self.common_drift = adapt(self.common_drift, lagging * common, 1e-5, 0.04);
        self.own_drift = adapt(self.own_drift, lagging * drift, 1e-6, 0.04);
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
