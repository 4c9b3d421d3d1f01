//! Saved costs as the prior of new kinds.
//!
//! They may all be wrong together, as on another clock speed, or singly, as after a shader was
//! edited. So a kind with a saved cost is still a new kind, with a better mean and an uncertainty in proportion
//! to it. The uncertainty that they share falls with each kind that bears its cost out.

use std::sync::Arc;

use super::{
    Estimate, Observation,
    costs::{CostModel, Prediction, Sums},
    table::State,
};
use crate::{SavedCosts, term::Term};

/// The relative deviation of a saved cost. Its margin of 66 times keeps the work in flight within
/// two bounds if the cost is a hundred times too low.
const UNCERTAINTY: f64 = 20.0;
/// Saved costs that are off by this factor are all dropped.
const REFUTED: f64 = 4.0;

impl Sums {
    /// Whether a dispatch may run whole with only a saved cost to show that it fits.
    pub(crate) fn can_rest_on_saved(&self, limit: f64) -> bool {
        UNCERTAINTY * Estimate::MARGIN * self.saved <= limit
    }
}

impl CostModel {
    pub(crate) fn start_from(&mut self, saved: Option<Arc<SavedCosts>>) {
        (self.table.saved, self.saved_error, self.saved_checked) = (saved, UNCERTAINTY, 0);
    }

    pub(crate) fn learned_costs(&self) -> SavedCosts {
        let mut costs = SavedCosts::default();
        for entry in self
            .table
            .entries
            .iter()
            .filter(|it| it.state == State::Measured)
        {
            costs.insert(entry.kind, entry.size, entry.mean * self.factor);
        }
        costs
    }

    /// It is no more uncertain than a kind of which nothing is known.
    pub(super) fn saved_prediction(&self, mean: f64) -> Prediction {
        Prediction {
            mean,
            variance: (UNCERTAINTY * mean).powi(2).min(self.prior.1 + mean * mean),
            is_new_kind: true,
            saved: true,
            provisional: false,
        }
    }

    /// Compares a batch's time with the saved costs in it.
    pub(super) fn check_saved(&mut self, terms: &[Term], observation: &Observation) {
        let predicted = self.sums(terms);
        if predicted.saved == 0.0 {
            return;
        }
        let (saved, others) = (predicted.saved, predicted.mean - predicted.saved);
        let slack = others + 3.0 * observation.variance.sqrt();
        if observation.least - others - slack > REFUTED * saved
            || observation.most + slack < saved / REFUTED
        {
            self.table.forget_saved();
        } else {
            // Even if they had taken all of the batch's time, they are off by no more than this.
            let most_error = (observation.most / saved - 1.0).max(0.0) / Estimate::MARGIN;
            // The first few kinds may be the only ones that are right.
            self.saved_checked += terms
                .iter()
                .filter(|term| self.prediction(self.entry(term)).saved)
                .count();
            let least_error = UNCERTAINTY / (1.0 + self.saved_checked as f64).powi(2);
            self.saved_error = self.saved_error.min(most_error.max(least_error));
        }
    }
}
