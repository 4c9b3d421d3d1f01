//! What fits a batch under a time limit, and how long a slice should be.

use super::{
    Estimate,
    costs::{Candidate, CostModel, Sums},
    jumps::SAMPLE,
    table::Query,
};
use crate::{Batch, Slices};

/// A slice is at most this many times the largest that was measured: a small slice leaves
/// most of a GPU unused, and says little about a large one.
const SLICE_GROWTH: f64 = 8.0;
/// A slice is doubled on trial only if it takes at most this many time limits as it is.
const BOLD: f64 = 4.0;
/// Equal sizes may differ by rounding.
const ROUNDING: f64 = 1.0 + 1e-9;

/// The time that a batch may take, and what is known of the queue. Times are seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// The most that a batch is expected to take.
    pub typical: f64,
    /// The most that it takes with its margin.
    pub worst: f64,
    /// The most that it takes with its margin where a shorter one would leave the GPU partly unused.
    pub longest: f64,
    /// A margin for late completions that has been taken off `worst` already. They are
    /// independent of costs, so the two margins add as squares.
    pub tail: f64,
    /// The price of emptying the queue.
    pub round_trip: f64,
    /// Whether the next batch would wait for one that runs alone, at no greater loss than that.
    pub may_sample: bool,
}

/// The granules of a slice, and how it runs.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cut {
    pub(crate) granules: u64,
    /// Whether it needs a batch to itself, and whether that is to see if the cost has jumped.
    pub(crate) alone: bool,
    pub(crate) is_sample: bool,
}

/// Times are seconds.
#[derive(Clone, Debug)]
pub(crate) struct Sizing {
    pub(crate) model: CostModel,
    /// The open batch's prediction.
    pub(crate) sums: Sums,
    pub(crate) limits: Limits,
}

impl Sizing {
    #[inline]
    pub(crate) fn allows(&self, sums: &Sums) -> bool {
        sums.mean <= self.limits.typical && self.fits_with_margin(sums, self.limits.worst)
    }

    #[inline]
    fn fits_with_margin(&self, sums: &Sums, limit: f64) -> bool {
        let room = limit - sums.mean;
        let margin_squared = Estimate::MARGIN * Estimate::MARGIN * self.model.variance(sums);
        room >= 0.0
            && sums.mean + sums.surplus <= self.limits.longest
            && margin_squared <= room * (room + 2.0 * self.limits.tail)
    }

    /// The next slice, of up to `most` granules.
    pub(crate) fn slice(
        &self,
        open: &Batch,
        kind: u64,
        slices: &Slices,
        most: u64,
        size: impl Fn(u64) -> f64,
    ) -> Cut {
        let (granules, alone) = self.longest_slice(open, kind, most, &size);
        let cut = Cut {
            granules,
            alone,
            is_sample: false,
        };
        if !(slices.is_scattered && slices.offset() == 0 && self.limits.may_sample) || alone {
            return cut;
        }
        let (all, plateau) = (slices.granules_in(slices.items()), self.model.plateau(kind));
        let sample = all.div_ceil(2 * SAMPLE) * 2;
        let query = Query {
            kind,
            size: size(all),
            since: self.model.slices_since(kind),
        };
        let cost = self.model.consider(&[], Sums::default(), query).sums.mean;
        let only_if_jumped = slices.cuts_only_if_long && cost <= self.limits.longest;
        let (trend, waste) = (self.model.trend(kind), plateau.waste(size(sample)));
        if 2 * sample > all
            || !self
                .model
                .precautions
                .wants_sample(&trend, cost, waste, only_if_jumped)
        {
            return cut;
        }
        Cut {
            granules: sample.min(granules),
            alone: true,
            is_sample: true,
        }
    }

    /// The granules that fit, up to `most`, and whether they need a batch to themselves.
    fn longest_slice(
        &self,
        open: &Batch,
        kind: u64,
        most: u64,
        size: impl Fn(u64) -> f64,
    ) -> (u64, bool) {
        let sums = if open.is_empty() {
            Sums::default()
        } else {
            self.sums
        };
        let plateau = self.model.plateau(kind);
        if plateau.size == 0.0 && most > 1 {
            // No size has been tried alone. That can be spared only for what is known to fit.
            let query = Query {
                kind,
                size: size(most),
                since: self.model.trend(kind).jumped_at,
            };
            let whole = self.model.consider(&[], Sums::default(), query);
            let fits = !whole.unknown
                && whole.sums.can_rest_on_saved(self.limits.worst)
                && self.allows(&whole.sums);
            return if fits { (most, false) } else { (1, true) };
        }
        let since = self.model.slices_since(kind);
        let with = |granules| {
            let size = size(granules);
            self.model
                .consider(&open.terms, sums, Query { kind, size, since })
                .sums
        };
        let is_on_plateau = |granules| open.is_empty() && size(granules) <= plateau.size * ROUNDING;
        let mut granules = last_that_fits(most, |granules| {
            is_on_plateau(granules)
                || (size(granules) <= SLICE_GROWTH * plateau.largest * ROUNDING
                    && self.allows(&with(granules)))
        });
        if granules == most {
            return (most, false);
        }
        // Processors come in even numbers, so some idle beside the last of an odd number of granules.
        if granules > 1 && !is_on_plateau(granules) {
            granules -= granules % 2;
        }
        // The model takes cost to follow size, and so would never choose a longer slice that might
        // cost little more. A slice this close to the plateau may leave half the GPU unused.
        if open.is_empty() && size(granules) < 1.5 * plateau.size {
            let doubled = granules.saturating_mul(2).min(most);
            if self.fits_with_margin(&with(doubled), self.limits.longest) {
                return (doubled, false);
            }
            // This is a trial. If the longer slice does cost more, it passes the limit, once.
            if plateau.may_go_on() && plateau.cost <= BOLD * self.limits.worst {
                return (doubled, true);
            }
        }
        // A single granule waits for the next batch, where more may join it.
        (granules, granules == 1 && !open.is_empty())
    }

    /// The queue runs empty before a lone batch and after it.
    pub(crate) fn isolation_price(&self) -> f64 {
        2.0 * self.limits.round_trip
    }

    #[inline]
    pub(crate) fn isolates(&self, candidate: &Candidate) -> bool {
        candidate.unknown && self.model.new_kinds.can_isolate(self.isolation_price())
    }
}

/// Bisects `1..=most` for the last count that fits, or gives 1.
pub(crate) fn last_that_fits(most: u64, fits: impl Fn(u64) -> bool) -> u64 {
    if most == 1 || fits(most) {
        return most;
    }
    let (mut enough, mut too_many) = (1, most);
    while too_many - enough > 1 {
        let middle = enough + (too_many - enough) / 2;
        if fits(middle) {
            enough = middle;
        } else {
            too_many = middle;
        }
    }
    enough
}
