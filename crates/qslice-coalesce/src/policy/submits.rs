//! What a submit costs the host, and whether it waits for the work ahead. Times are seconds.

use super::JITTER;

#[derive(Clone, Debug, Default)]
pub(super) struct Submits {
    /// The cost of a submit that doesn't wait.
    pub(super) cost: f64,
    /// The time of the latest submit behind other work, until a poll shows what became of that work.
    unsettled: Option<f64>,
    /// The share of recent such submits that waited for it.
    blocking: f64,
}

impl Submits {
    /// Whether a submit waits for the work ahead, as lavapipe's does. Batches can't overlap on
    /// such a driver, and the GPU stands still for a moment between any two.
    pub(super) fn block(&self) -> bool {
        self.blocking > 0.5
    }

    fn is_slow(&self, took: f64) -> bool {
        took > 3.0 * (self.cost + JITTER)
    }

    /// Learns from a submit, and says whether it may have waited for earlier work.
    pub(super) fn timed(&mut self, took: f64, behind_work: bool) -> bool {
        self.unsettled = behind_work.then_some(took);
        // The evidence fades, so that a wrong conclusion is tested again.
        self.blocking *= 0.995;
        let waited = behind_work && self.is_slow(took);
        if !waited {
            self.learn_cost(took);
        }
        waited
    }

    /// The polls after a submit are over, and found the work ahead of it running or not.
    pub(super) fn settle(&mut self, ahead_is_running: bool) {
        let Some(took) = self.unsettled.take() else {
            return;
        };
        if ahead_is_running {
            self.blocking *= 0.75;
            if self.is_slow(took) {
                self.learn_cost(took);
            }
        } else if self.is_slow(took) {
            self.blocking = 0.75 * self.blocking + 0.25;
        }
    }

    fn learn_cost(&mut self, took: f64) {
        self.cost = if self.cost == 0.0 {
            took
        } else {
            (0.75 * self.cost + 0.25 * took.min(2.0 * self.cost)).min(2.0 * took)
        };
    }
}
