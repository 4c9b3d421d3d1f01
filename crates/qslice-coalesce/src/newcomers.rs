//! What to expect of a kind that has never run, from the first runs of other kinds.

/// Each of a program's first kinds runs alone: until then nothing says what is typical.
const ALWAYS_ALONE: f64 = 3.0;
/// The share of the running time that may go to running later newcomers alone.
const CAUTION_SHARE: f64 = 0.01;
/// The batches without a newcomer that make the first lull.
const LULL: u64 = 4;
/// The least weight of a new sample, so that the figures follow a program through its phases.
const LEAST_WEIGHT: f64 = 0.05;
/// The least weight of a sample below the mean. A delay can raise a sample, and never lowers one.
const LEAST_WEIGHT_DOWN: f64 = 0.6;

/// The population of first runs. Times are seconds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Newcomers {
    seen: f64,
    batches: f64,
    mean: f64,
    spread: f64,
    peak: f64,
    /// Time that may still be spent on leaving the queue empty around newcomers.
    credit: f64,
    /// Batches since the last newcomer, and how often a lull has earned a lone run.
    lull: u64,
    lulls: u64,
}

impl Newcomers {
    /// The mean and variance of a newcomer's cost, where a batch may take `budget`.
    pub(crate) fn prior(&self, budget: f64) -> (f64, f64) {
        // Costs span decades, so the margin must reach well past the most expensive kind so far.
        let ignorance = budget / (1.0 + self.seen * self.seen);
        let deviation = (2.0 * self.spread.sqrt()).max(0.5 * self.peak) + ignorance;
        (self.mean, deviation * deviation)
    }

    /// Whether the next newcomer runs alone, at a loss of `price`.
    ///
    /// That is the only sure way with a kind that turns out longer than the budget. It costs
    /// a round trip, so it is done as often as the running time pays for.
    pub(crate) fn can_isolate(&self, price: f64) -> bool {
        self.seen < ALWAYS_ALONE || self.credit > price || self.follows_lull()
    }

    /// A newcomer after a lull often begins a new phase, of which earlier ones say nothing.
    /// Each lull must be longer than the last, so that a steady trickle costs ever less.
    fn follows_lull(&self) -> bool {
        self.lull >= LULL * (1 + self.lulls)
    }

    pub(crate) fn pay(&mut self, price: f64) {
        self.lulls += u64::from(self.credit <= price && self.follows_lull());
        self.lull = 0;
        self.credit = (self.credit - price).max(0.0);
    }

    pub(crate) fn earn(&mut self, ran: f64) {
        self.credit += CAUTION_SHARE * ran;
        self.lull += 1;
    }

    /// Learns that `count` newcomers took `total` between them, give or take `deviation`.
    pub(crate) fn observe(&mut self, count: f64, total: f64, deviation: f64) {
        self.seen += count;
        self.lull = 0;
        self.batches += 1.0;
        let weight = self.batches.recip().max(LEAST_WEIGHT);
        let excess = total - count * self.mean;
        let longest = (self.mean + excess).min(total) - deviation;
        self.peak = longest.max(self.peak * (1.0 - LEAST_WEIGHT));
        let proven = (excess.abs() - deviation).max(0.0);
        self.spread += weight * (proven * proven / count - self.spread);
        let least = if excess < 0.0 {
            LEAST_WEIGHT_DOWN
        } else {
            weight
        };
        self.mean += weight.max(least).max(count / self.seen) * excess / count;
    }
}
