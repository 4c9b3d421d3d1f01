use std::{
    mem,
    ops::{Range, RangeInclusive},
    time::Duration,
};

use crate::{
    Batch, Forecast, Quantum, Rule, Slices, Tally,
    cost_model::{Candidate, CostModel, MARGIN, Sums},
};

/// Under a time limit a batch closes at this many kinds, which bounds the memory that it holds.
const MOST_TERMS: usize = 1024;
/// A slice is at most this many times the largest that was measured: a small slice leaves
/// most of a GPU unused, and says little about a large one.
const SLICE_GROWTH: f64 = 8.0;

/// Fills one batch at a time, first in, first out.
#[derive(Clone, Debug)]
pub struct Coalescer {
    rule: Rule,
    open: Batch,
    full: bool,
    /// Present under a time limit.
    timing: Option<Timing>,
    spare: Vec<Batch>,
}

/// Times are seconds.
#[derive(Clone, Debug)]
struct Timing {
    model: CostModel,
    /// The open batch's prediction.
    sums: Sums,
    typical: f64,
    worst: f64,
    latency: f64,
}

impl Timing {
    #[inline]
    fn allows(&self, sums: &Sums) -> bool {
        let room = self.worst - sums.mean;
        sums.mean <= self.typical
            && room >= 0.0
            && MARGIN * MARGIN * self.model.variance(sums) <= room * room
    }

    /// The queue runs empty before a lone batch and after it.
    fn isolation_price(&self) -> f64 {
        2.0 * self.latency
    }

    #[inline]
    fn isolates(&self, candidate: &Candidate) -> bool {
        candidate.newcomer && self.model.newcomers.can_isolate(self.isolation_price())
    }
}

impl Coalescer {
    /// A coalescer that has learned nothing.
    pub fn new(rule: Rule) -> Self {
        let timing = rule.time().map(|limit| {
            let limit = limit.as_secs_f64();
            Timing {
                model: CostModel::new(limit),
                sums: Sums::default(),
                typical: limit,
                worst: limit,
                latency: 0.0,
            }
        });
        Self {
            rule,
            open: Batch::default(),
            full: false,
            timing,
            spare: Vec::new(),
        }
    }

    /// Moves the time limit: a batch's expected time stays within `typical`, and its time
    /// with the margin within `worst`. It does nothing if the rule has no time limit.
    pub fn set_time_limits(&mut self, typical: Duration, worst: Duration) {
        if let Some(timing) = &mut self.timing {
            timing.typical = typical.as_secs_f64();
            timing.worst = worst.as_secs_f64();
            timing.model.set_budget(timing.worst);
        }
    }

    /// Describes the queue: the fixed `latency` of a round trip, which observed times leave
    /// out, and the `jitter` (a standard deviation) of those times.
    pub fn set_latency(&mut self, latency: Duration, jitter: Duration) {
        if let Some(timing) = &mut self.timing {
            timing.latency = latency.as_secs_f64();
            timing.model.jitter = jitter.as_secs_f64();
        }
    }

    /// The batch that is being filled.
    #[inline]
    pub fn open(&self) -> &Batch {
        &self.open
    }

    /// Whether the open batch will take nothing more, so that it can close at once.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.full
    }

    /// Adds a quantum to the open batch, if it fits. If not, [`close`](Self::close) the batch
    /// and push again: an empty batch takes anything.
    #[inline]
    #[must_use = "a quantum that doesn't fit was not added"]
    pub fn push(&mut self, quantum: &Quantum<'_>) -> bool {
        let tally = self.open.tally + quantum.tally();
        if self.full || !(self.open.is_empty() || self.rule.allows(&tally)) {
            return false;
        }
        if self.timing.is_some() && !self.admit(quantum.kind_id, quantum.size()) {
            return false;
        }
        self.count(quantum, tally);
        true
    }

    /// Cuts the longest next slice of a divisible quantum that fits, and adds it to the open
    /// batch. `None` means that the batch must close first. The quantum is complete when
    /// [`Slices::remaining`] is empty after a push.
    #[must_use = "the slice must be encoded"]
    pub fn push_slice(&mut self, quantum: &Quantum<'_>, slices: &mut Slices) -> Option<Range<u64>> {
        if self.full {
            return None;
        }
        let fits = |granules| {
            self.rule
                .allows(&(self.open.tally + slices.tally(quantum, granules)))
                && self.timing.as_ref().is_none_or(|timing| {
                    let (model, kind) = (&timing.model, quantum.kind_id);
                    let size = slices.size(quantum, granules);
                    let sums = model
                        .consider(&self.open.terms, timing.sums, kind, size)
                        .sums;
                    (granules == 1 || size <= SLICE_GROWTH * model.largest_measured(kind))
                        && timing.allows(&sums)
                })
        };
        let longest = slices.longest();
        let granules = if fits(longest) {
            longest
        } else if self.open.is_empty() || fits(1) {
            last_that_fits(longest, fits)
        } else {
            return None;
        };
        if !self.admit(quantum.kind_id, slices.size(quantum, granules)) {
            return None;
        }
        self.count(quantum, self.open.tally + slices.tally(quantum, granules));
        self.full |= granules < longest;
        Some(slices.cut(granules))
    }

    #[inline]
    fn count(&mut self, quantum: &Quantum<'_>, tally: Tally) {
        self.open.name(quantum);
        self.open.tally = tally;
        self.open.pieces += 1;
        self.full |= self.rule.quanta() == Some(self.open.pieces);
    }

    /// Adds a quantum to the open batch's prediction, if the time limit allows.
    fn admit(&mut self, kind: u64, size: f64) -> bool {
        let Some(timing) = &mut self.timing else {
            return true;
        };
        let open = &mut self.open;
        let candidate = timing.model.consider(&open.terms, timing.sums, kind, size);
        let (alone, allowed) = (timing.isolates(&candidate), timing.allows(&candidate.sums));
        if !open.is_empty() && (alone || !allowed) {
            return false;
        }
        timing.model.admit(&mut open.terms, &candidate);
        timing.sums = candidate.sums;
        if alone {
            timing.model.newcomers.pay(timing.isolation_price());
        }
        open.alone = alone;
        self.full = alone || !allowed || open.terms.len() == MOST_TERMS;
        true
    }

    /// Takes the open batch, and begins an empty one.
    #[inline]
    pub fn close(&mut self) -> Batch {
        self.full = false;
        if let Some(timing) = &mut self.timing {
            timing.sums = Sums::default();
            timing.model.begin_batch();
        }
        mem::replace(&mut self.open, self.spare.pop().unwrap_or_default())
    }

    /// How long a batch of this coalescer should run, by what is known now.
    pub fn forecast(&self, batch: &Batch) -> Forecast {
        self.timing
            .as_ref()
            .map_or_else(Forecast::default, |timing| {
                timing.model.forecast(&timing.model.sums(&batch.terms))
            })
    }

    /// The expected time of the open batch. This takes constant time.
    #[inline]
    pub fn expected_of_open(&self) -> Duration {
        let seconds = self.timing.as_ref().map_or(0.0, |timing| timing.sums.mean);
        Duration::from_nanos((seconds * 1e9) as u64)
    }

    /// Learns how long a batch of this coalescer ran. Where its start or end is not known
    /// exactly, give the whole interval: a wide one teaches little, but nothing wrong.
    pub fn observe(&mut self, batch: &Batch, took: RangeInclusive<Duration>) {
        if let Some(timing) = &mut self.timing
            && !batch.terms.is_empty()
        {
            let (least, most) = (took.start().as_secs_f64(), took.end().as_secs_f64());
            timing.model.observe(&batch.terms, least.min(most), most);
            timing.sums = timing.model.sums(&self.open.terms);
        }
    }

    /// Takes back a batch's memory, so that later batches allocate nothing.
    #[inline]
    pub fn recycle(&mut self, mut batch: Batch) {
        batch.clear();
        self.spare.push(batch);
    }
}

/// Bisects `1..too_many` for the last count that fits, or gives 1.
fn last_that_fits(mut too_many: u64, fits: impl Fn(u64) -> bool) -> u64 {
    let mut enough = 1;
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
