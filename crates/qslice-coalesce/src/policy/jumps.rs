//! Kinds whose cost jumps, as when a camera moves or the rows of a picture reach the ground.
//!
//! No reading foretells that, so there are two precautions. Scattered work begins with a small *sample*, which runs
//! alone. Other work that has jumped keeps the margin of the worst cost that it has shown. Both cost round trips,
//! and are taken only as far as a credit pays for them.

use super::JITTER;

/// A cost that rises by this factor has jumped. Heat and a busy machine do less.
const JUMP: f64 = 4.0;
/// The share of the whole that a sample has. It covers a jump to this many bounds, and a smaller one is lost in the delay.
pub(super) const SAMPLE: u64 = 32;
/// The share of a job's time that samples may take, where nothing has jumped.
const SAMPLE_SHARE: f64 = 0.02;
/// The share that precautions may take of the time that a kind runs at its higher cost, or that the queue is left empty.
const SPARE_SHARE: f64 = 0.25;
/// What is left of a recent high rate after each reading. Slices that miss a hot spot by chance so grow only slowly.
const FADING: f64 = 0.85;
/// The most credit that a job saves for samples, and its first, in budgets.
const SAVINGS: f64 = 8.0;

/// What one kind has cost for each unit of size. Times are seconds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Trend {
    /// The latest reading at about the largest size.
    size: f64,
    rate: f64,
    /// The rate before a jump, or zero, and the highest since.
    low: f64,
    peak: f64,
    credit: f64,
    /// The highest rate of its recent long pieces.
    recent: f64,
    /// The batch of the latest jump. What was measured before it no longer holds.
    pub(super) jumped_at: u64,
    /// Whether two readings in a row have shown a far larger jump, as no stall could.
    is_erratic: bool,
    is_scattered: bool,
}

/// One kind's part of a batch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    pub(super) size: f64,
    pub(super) cost: f64,
    /// How many such pieces it had, and the share of their time that no delay could explain.
    pub(super) pieces: f64,
    pub(super) certain: f64,
    pub(super) is_scattered: bool,
    /// The most that it can have taken, if it is a sample.
    pub(super) sample: Option<f64>,
}

impl Trend {
    /// Says whether the kind has jumped. Any slice costs `least`.
    pub(super) fn read(&mut self, reading: Reading, least: f64, model: &Precautions) -> bool {
        let Reading {
            size,
            cost,
            pieces,
            certain,
            is_scattered,
            sample,
        } = reading;
        let (total, is_sample) = (cost * pieces, sample.is_some());
        let is_small = size < 0.5 * self.size;
        let rate = (certain * cost - if is_small { least } else { 0.0 }) / size;
        let at_full_size = certain * total * (self.size / size).max(1.0);
        let jumped = self.rate > 0.0 && rate > JUMP * self.rate && at_full_size > model.budget;
        if jumped {
            self.low = if self.low > 0.0 {
                self.low.min(self.rate)
            } else {
                self.rate
            };
        }
        // The rate of a short piece is mostly that of its overheads.
        let is_telling = certain * total > 0.25 * model.budget && (least > 0.0 || !is_small);
        let shown = if is_telling { rate } else { 0.0 };
        if self.low > 0.0 && shown > JUMP * self.low {
            self.credit += SPARE_SHARE * total;
            self.is_erratic |= shown.min(self.rate) > JUMP * JUMP * self.low;
        }
        if is_sample || (!self.is_scattered && self.worst() > 2.0 * cost / size) {
            let price = if is_sample {
                model.price
            } else {
                0.5 * model.price
            };
            self.credit = (self.credit - price).max(0.0);
        }
        // A long sample shortens the next slice, even if a delay could explain it.
        let suspected = sample.map_or(0.0, |most| (most - least - 0.5 * model.price) / size);
        self.recent = shown.max(suspected).max(FADING * self.recent);
        if self.low > 0.0 {
            // One long reading may be a stall. Many quanta will soon give a second, and a slice may have been the last.
            let confirmed = if pieces > 1.5 {
                shown.min(self.rate)
            } else {
                shown
            };
            self.peak = self.peak.max(confirmed);
        }
        self.is_scattered |= is_scattered;
        if jumped || !is_small {
            // A reading may be short by a round trip, and the next would then look like a jump.
            let most = cost + (0.5 * model.price + JITTER) / pieces;
            (self.size, self.rate) = (size, most / size);
        }
        jumped
    }

    /// The rate to keep a margin for.
    pub(super) fn worst(&self) -> f64 {
        if self.is_scattered {
            self.recent
        } else if self.credit > 0.0 {
            self.peak
        } else {
            0.0
        }
    }
}

/// What one job can spend on samples. Times are seconds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Precautions {
    /// What a batch may take, and what it costs to leave the queue empty around one.
    pub(super) budget: f64,
    pub(super) price: f64,
    /// The savings that are used up.
    spent: f64,
    /// The time of the work since the job last waited for a result, and of the work before that.
    burst: f64,
    last_burst: f64,
    /// Whether any kind has had a worst cost. Until then none is looked up.
    pub(super) has_margins: bool,
}

impl Precautions {
    pub(super) fn ran(&mut self, time: f64) {
        self.burst += time;
        self.spent = (self.spent - SAMPLE_SHARE * time).max(0.0);
    }

    /// The program has left the queue empty, for longer than it takes to hear of a result.
    pub(crate) fn idled(&mut self, time: f64) {
        self.spent = (self.spent - SPARE_SHARE * (time - self.price).max(0.0)).max(0.0);
    }

    /// Whether a scattered quantum that should take `cost` begins with a sample, which would `waste` this much of the GPU.
    pub(super) fn wants_sample(
        &self,
        trend: &Trend,
        cost: f64,
        waste: f64,
        only_if_jumped: bool,
    ) -> bool {
        let has_jumped = trend.credit > 0.0 || trend.is_erratic;
        let is_cheap = self.price + waste < SAMPLE_SHARE * cost;
        // The savings go to what a program waits for by itself, such as a frame, and not to one layer of a model.
        let stands_out = self.last_burst.max(self.burst) < 4.0 * (cost + self.price);
        has_jumped
            || (!only_if_jumped && (is_cheap || (stands_out && self.spent < SAVINGS * self.budget)))
    }

    /// A sample of a kind was run, which wasted this much of the GPU.
    pub(super) fn pay_for_sample(&mut self, trend: &Trend, waste: f64) {
        if trend.credit == 0.0 {
            self.spent += self.price + waste;
        }
    }

    pub(crate) fn end_burst(&mut self) {
        if self.burst > 0.0 {
            self.last_burst = std::mem::take(&mut self.burst);
        }
    }
}
