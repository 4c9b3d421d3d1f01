//! What to expect of a kind that has never run, from the first runs of other kinds.

/// Each of a program's first kinds runs alone: until then nothing says what is typical.
const ALWAYS_ALONE: f64 = 3.0;
/// The share of the running time that may go to running later new kinds alone.
const CAUTION_SHARE: f64 = 0.01;

/// The population of first runs.
#[derive(Clone, Debug, Default)]
pub(crate) struct NewKinds {
    seen: f64,
    batches: f64,
    mean: f64,
    variance: f64,
    /// Time that may still be spent on leaving the queue empty around new kinds.
    credit: f64,
}

impl NewKinds {
    /// The mean and variance of a new kind's cost, where a batch may take `budget`.
    pub(super) fn prior(&self, budget: f64) -> (f64, f64) {
        // With no evidence, twenty fill a batch. Costs span decades, so the margin must reach much further.
        let ignorance = budget / (1.0 + self.seen * self.seen);
        let deviation = 2.0 * self.variance.sqrt() + ignorance;
        (self.mean + 0.05 * ignorance, deviation * deviation)
    }

    /// Whether the next new kind runs alone, at a loss of `price`.
    ///
    /// That is the only sure way with a kind that turns out longer than the budget. It costs
    /// a round trip, so it is done as often as the running time pays for.
    pub(super) fn can_isolate(&self, price: f64) -> bool {
        self.seen < ALWAYS_ALONE || self.credit > price
    }

    pub(crate) fn pay(&mut self, price: f64) {
        self.credit = (self.credit - price).max(0.0);
    }

    pub(super) fn earn(&mut self, ran: f64) {
        self.credit += CAUTION_SHARE * ran;
    }

    /// Takes it that `count` new kinds cost `total`, though the delay hides what they really took.
    pub(super) fn assume(&mut self, count: f64, total: f64) {
        (self.seen, self.mean) = (self.seen + count, total / count);
        self.variance = 0.0;
    }

    /// Learns that `count` new kinds took `total` between them, give or take `deviation`.
    pub(super) fn observe(&mut self, count: f64, total: f64, deviation: f64) {
        self.seen += count;
        // The last twenty batches count most, so that the figures follow a program through its phases.
        self.batches = (self.batches + 1.0).min(20.0);
        let excess = total - count * self.mean;
        let proven = (excess.abs() - deviation).max(0.0);
        self.variance += (proven * proven / count - self.variance) / self.batches;
        self.mean += self.batches.recip().max(count / self.seen) * excess / count;
    }
}
