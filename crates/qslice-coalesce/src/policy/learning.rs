//! What the time of a sample changes in the costs.
//!
//! A fine reading goes through a Kalman filter with a diagonal covariance: the error is shared out
//! among the kinds in proportion to the uncertainty about each. A coarse reading, which is mostly delay, can't
//! tell one kind from another, and would make that filter chase the delay. It scales the costs by a ratio.

use super::{
    Estimate, Observation, SLOW_START,
    costs::{CostModel, DRIFT, Prediction},
    jumps::Reading,
    table::State,
};
use crate::{Batch, term::Term};

/// One fine reading, however wrong, leaves this share of a cost that several have shown. Two batches
/// that are sized by what is left still fit twice the bound.
const DEEPEST_FALL: f64 = 0.7;
/// The least and the most relative uncertainty that a coarse reading is weighed against.
const COARSE_UNCERTAINTY: (f64, f64) = (0.15, 0.5);
/// No cost is taken to be less, so that relative changes can always grow it again.
const LEAST_COST: f64 = 1e-9;

impl CostModel {
    /// Learns from what is known of the time of a batch, or of several that it has absorbed.
    pub(crate) fn observe(&mut self, batch: &Batch, observation: &Observation) {
        if self.table.saved.is_some() {
            self.check_saved(&batch.terms, observation);
        }
        if observation.is_coarse {
            self.scale(batch, observation);
        } else {
            let observation = self.plausible(&batch.terms, *observation);
            self.forget_compiles(&batch.terms, observation.most);
            self.filter(batch, &observation);
        }
        self.prior = self.new_kinds.prior(self.budget);
    }

    fn scale(&mut self, batch: &Batch, observation: &Observation) {
        // A fine reading may have left a cost far below its uncertainty, which a ratio would never make up.
        for term in &batch.terms {
            if self
                .entry(term)
                .is_some_and(|entry| entry.state == State::Measured)
            {
                let entry = &mut self.table.entries[term.slot];
                entry.mean = entry.mean.max(entry.variance.sqrt());
            }
        }
        let predicted = self.sums(&batch.terms).mean.max(LEAST_COST);
        let uncertainty_of = |prediction: &Prediction| {
            let uncertainty = prediction.variance.sqrt() / prediction.mean.max(LEAST_COST);
            uncertainty
                .min(COARSE_UNCERTAINTY.1)
                .max(COARSE_UNCERTAINTY.0)
        };
        let weighted = |term: &Term| {
            let prediction = self.prediction(self.entry(term));
            uncertainty_of(&prediction) * prediction.mean.max(LEAST_COST) * term.units / predicted
        };
        let uncertainty: f64 = batch.terms.iter().map(weighted).sum();
        let noise = observation.variance / (predicted * predicted);
        let gain = uncertainty * uncertainty / (uncertainty * uncertainty + noise);
        let read = predicted
            .max(observation.least)
            .min(observation.most)
            .max(LEAST_COST);
        // A late reading may be one long delay, so it raises the costs by under a third,
        // except for time that five mean delays can't explain.
        let error = read / predicted - 1.0;
        let certain = observation.certain().max(LEAST_COST);
        let step = (1.0 + gain * error.min(0.3))
            .max(SLOW_START.recip())
            .max(certain / predicted);
        let surprise = (error * error - 2.0 * noise).max(0.0);

        self.earn(read);
        let (mut first_runs, mut first_total) = (0.0, 0.0);
        for term in &batch.terms {
            let old = self.prediction(self.entry(term));
            let own = uncertainty_of(&old);
            let mean = (old.mean * step).max(LEAST_COST);
            let left = (own * own * (1.0 - gain) + surprise).min(1.0);
            if old.is_new_kind {
                (first_runs, first_total) = (first_runs + 1.0, first_total + mean);
            }
            let new = Prediction {
                mean,
                variance: left * mean * mean,
                provisional: old.is_new_kind,
                ..old
            };
            // A trial of a longer slice is there to refute the prediction.
            let cost = if batch.alone && observation.most > observation.resolution {
                observation.most / term.units
            } else {
                mean
            };
            self.store(batch, term, (new, self.factor), cost, observation);
        }
        if first_runs > 0.0 {
            self.new_kinds.assume(first_runs, first_total);
        }
    }

    /// Limits how far a single fine reading can lower the costs.
    fn plausible(&mut self, terms: &[Term], mut observation: Observation) -> Observation {
        let is_established = |term: &&Term| {
            self.entry(term)
                .is_some_and(|entry| entry.state == State::Measured && !entry.provisional)
        };
        let cost = |term: &Term| self.prediction(self.entry(term)).mean * term.units;
        let established: f64 = terms.iter().filter(is_established).map(cost).sum();
        // Each further reading in a row that is too low may lower them twice as far.
        let least = DEEPEST_FALL.powi(1 << self.falls) * established;
        if observation.most + observation.variance.sqrt() < least {
            (observation.least, observation.most) = (least, least);
            self.falls = (self.falls + 1).min(8);
        } else {
            (observation.least, self.falls) = (observation.least.max(0.0).min(observation.most), 0);
        }
        observation
    }

    /// A first run may include a compile. So where a batch took at `most` far less than its first-run costs
    /// suggest, those are blamed before anything else.
    fn forget_compiles(&mut self, terms: &[Term], most: f64) {
        let suspect = |model: &Self, term: &Term| {
            let prediction = model.prediction(model.entry(term));
            prediction
                .provisional
                .then_some(prediction.mean * term.units)
        };
        let suspected: f64 = terms.iter().filter_map(|term| suspect(self, term)).sum();
        let kept = (1.0 - (self.sums(terms).mean - most) / suspected).max(0.0);
        for term in terms.iter().filter(|_| kept < DEEPEST_FALL) {
            if suspect(self, term).is_some() {
                let entry = &mut self.table.entries[term.slot];
                entry.mean = (entry.mean * kept).max(LEAST_COST);
            }
        }
    }

    fn filter(&mut self, batch: &Batch, observation: &Observation) {
        let sums = self.sums(&batch.terms);
        let correction = observation.correct(sums.mean, self.variance(&sums));
        let (error, sharpness, prior) = (correction.error, correction.sharpness, correction.prior);
        let ran = (sums.mean + error).max(0.0);
        let (known, uncertainty) = (
            sums.mean - sums.unknown,
            sums.uncertainty + f64::MIN_POSITIVE,
        );

        // A surprise is blamed on the costs, not on noise, each in proportion to its uncertainty. The common
        // factor falls by a fifth at most: a wrong fall causes overruns, and a wrong rise only smaller batches.
        let common = self.common_variance(&sums);
        let explained =
            (uncertainty + common + correction.excess) / (prior + correction.excess) * error;
        let common_change = (explained * common / (uncertainty + common) / known.max(LEAST_COST))
            .min(2.0)
            .max(-0.2);
        let gain = (explained - common_change * known) / uncertainty;
        let factor = self.factor * (1.0 + common_change);

        // Slow start: however short the batch looked, enough uncertainty is kept that the next is at most 8 times as large.
        let least_counted = observation
            .resolution
            .min(self.budget / 3.0)
            .max(self.budget / 8.0);
        let unproven = (least_counted - ran).max(0.0) / Estimate::MARGIN;
        let kept = (unproven * unproven / uncertainty).min(1.0);

        self.earn(ran);
        let (mut first_runs, mut first_total) = (0.0, 0.0);
        for term in &batch.terms {
            let old = self.prediction(self.entry(term));
            let change = gain * old.variance * term.units;
            let mean = old.mean
                * if old.is_new_kind {
                    1.0
                } else {
                    1.0 + common_change
                }
                + change;
            if old.is_new_kind {
                (first_runs, first_total) = (first_runs + 1.0, first_total + mean.max(0.0));
            }
            let learned = old.variance * term.units * term.units / prior * sharpness;
            // What is learned of the sum also limits the uncertainty about each part.
            let part = 0.7 * mean.max(ran / (batch.terms.len() as f64).sqrt() / term.units);
            let most = (old.variance * (1.0 - sharpness * uncertainty / prior)).max(part * part);
            let variance = (old.variance * (1.0 - learned).max(0.0)).min(most);
            let new = Prediction {
                mean: mean.max(LEAST_COST),
                variance: variance.max(old.variance * kept),
                provisional: old.is_new_kind,
                ..old
            };
            // A batch of one gives its cost directly, with none of the filter's lag.
            let cost = if batch.pieces() == 1 {
                ran / term.units
            } else {
                new.mean
            };
            self.store(batch, term, (new, factor), cost, observation);
        }
        if first_runs > 0.0 {
            let deviation = (correction.variance() + observation.variance).sqrt();
            self.new_kinds.observe(first_runs, first_total, deviation);
        }
        self.set_factor(factor);
        let learned = common / prior * sharpness;
        self.factor_variance =
            ((self.factor_variance + DRIFT.0 * sharpness) * (1.0 - learned).max(0.0)).min(0.25);

        // The noise level follows how much larger the errors are than the model expects, slowly enough not to be noisy itself.
        let misfit = (error * error / prior).min(16.0) - sharpness;
        let share = self.noise * sums.scatter / prior;
        self.noise = (self.noise * (1.0 + 0.06 * misfit * share))
            .min(0.25)
            .max(1e-4);
    }

    fn earn(&mut self, ran: f64) {
        self.new_kinds.earn(ran);
        self.precautions.ran(ran);
    }

    /// `cost` is what the batch showed of one unit.
    fn store(
        &mut self,
        batch: &Batch,
        term: &Term,
        (prediction, factor): (Prediction, f64),
        cost: f64,
        observation: &Observation,
    ) {
        if self.entry(term).is_none() {
            return;
        }
        let entry = &mut self.table.entries[term.slot];
        (entry.mean, entry.variance) = (
            prediction.mean / factor,
            prediction.variance / (factor * factor),
        );
        (entry.provisional, entry.measured_at) = (prediction.provisional, self.batch - 1);
        entry.state = State::Measured;
        let units = term.squares / term.units;
        let (kind, size) = (entry.kind, entry.size * units);
        if let Some(first) = self.table.by_key(kind) {
            let (pieces, certain) = (
                term.units / units,
                (observation.certain() / observation.least.max(cost * term.units))
                    .min(1.0)
                    .max(0.0),
            );
            self.follow_kind(
                first,
                Reading {
                    size,
                    cost: cost * units,
                    pieces,
                    certain,
                    is_scattered: batch.is_scattered && batch.pieces() == 1,
                    sample: batch.is_sample.then_some(observation.most),
                },
                batch.alone,
            );
            self.table.entries[first].latest = term.key;
        }
    }

    /// Only the product of the factor and a cost is observed, so the factor alone could
    /// wander off for ever. It is folded into the costs long before either could overflow.
    fn set_factor(&mut self, factor: f64) {
        self.factor = factor;
        if !(1e-6..1e6).contains(&factor) {
            let entries = self.table.entries.iter_mut();
            for entry in entries.filter(|it| it.state != State::NewKind) {
                (entry.mean, entry.variance) =
                    (entry.mean * factor, entry.variance * factor * factor);
            }
            self.factor = 1.0;
        }
    }
}
