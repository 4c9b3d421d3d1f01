use std::{
    mem,
    ops::{Range, RangeInclusive},
    sync::Arc,
    time::Duration,
};

use crate::{
    Batch, Quantum, Rule, SavedCosts, Slices, Tally,
    policy::{CostModel, Cut, Estimate, Limits, Observation, Query, Sizing, Sums, last_that_fits},
};

/// Under a time limit a batch closes at this many kinds, which bounds the memory that it holds.
const MOST_TERMS: usize = 1024;

/// Fills one batch at a time, first in, first out.
#[derive(Clone, Debug)]
pub struct Coalescer {
    rule: Rule,
    open: Batch,
    full: bool,
    /// Present under a time limit.
    sizing: Option<Sizing>,
    saved: Option<Arc<SavedCosts>>,
    spare: Vec<Batch>,
}

impl Coalescer {
    /// A coalescer that has learned nothing.
    pub fn new(rule: Rule) -> Self {
        let mut coalescer = Self {
            rule,
            open: Batch::default(),
            full: false,
            sizing: None,
            saved: None,
            spare: Vec::new(),
        };
        coalescer.set_rule(rule);
        coalescer
    }

    /// Changes the rule, and drops the open batch. What was learned is kept if the new rule
    /// has a time limit too.
    pub fn set_rule(&mut self, rule: Rule) {
        let open = self.close();
        self.recycle(open);
        self.rule = rule;
        self.sizing = rule.time().map(|limit| {
            let limit = limit.as_secs_f64();
            let mut model = self.sizing.take().map(|old| old.model).unwrap_or_else(|| {
                let mut model = CostModel::new();
                model.start_from(self.saved.clone());
                model
            });
            model.set_budget(limit, 0.0);
            Sizing {
                model,
                sums: Sums::default(),
                limits: Limits {
                    typical: limit,
                    worst: limit,
                    longest: limit,
                    ..Limits::default()
                },
            }
        });
    }

    /// The rule that it follows.
    #[inline]
    pub fn rule(&self) -> Rule {
        self.rule
    }

    /// Takes these costs as its first guess of the kinds that it has not seen.
    pub fn start_from(&mut self, saved: Option<Arc<SavedCosts>>) {
        if let Some(sizing) = &mut self.sizing {
            sizing.model.start_from(saved.clone());
        }
        self.saved = saved;
    }

    /// The costs that it has measured.
    pub fn learned_costs(&self) -> SavedCosts {
        let learned = self
            .sizing
            .as_ref()
            .map(|sizing| sizing.model.learned_costs());
        learned.unwrap_or_default()
    }

    /// Moves the time limit. It does nothing if the rule has none.
    pub fn set_limits(&mut self, limits: Limits) {
        if let Some(sizing) = &mut self.sizing {
            sizing.limits = limits;
            sizing
                .model
                .set_budget(limits.worst.min(limits.longest), sizing.isolation_price());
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
        if self.full || !(self.rule.allows(&tally) || self.open.is_empty()) {
            return false;
        }
        if self.sizing.is_some() && !self.admit(quantum.kind_id, quantum.size(), 0) {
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
        let longest = slices.longest();
        if slices.offset() == 0 && !self.open.is_empty() {
            let tally = self.open.tally + slices.tally(quantum, longest);
            if self.rule.allows(&tally)
                && self.admit_again(quantum.kind_id, slices.size(quantum, longest))
            {
                self.count(quantum, tally);
                self.open.is_scattered = slices.is_scattered;
                return Some(slices.cut(longest));
            }
        }
        let size = |granules| slices.size(quantum, granules);
        let tally = |granules| self.open.tally + slices.tally(quantum, granules);
        let most = last_that_fits(longest, |granules| self.rule.allows(&tally(granules)));
        let (mut cut, mut since, mut least_cost) = (
            Cut {
                granules: most,
                ..Cut::default()
            },
            0,
            0.0,
        );
        if let Some(sizing) = &self.sizing {
            cut = sizing.slice(&self.open, quantum.kind_id, slices, most, size);
            if cut.granules < most && !self.open.is_empty() && slices.would_rather_wait() {
                let empty = Batch::default();
                if sizing
                    .slice(&empty, quantum.kind_id, slices, most, size)
                    .granules
                    == most
                {
                    return None;
                }
            }
            since = sizing.model.slices_since(quantum.kind_id);
            least_cost = sizing.model.plateau(quantum.kind_id).cost;
        }
        let Cut {
            granules,
            alone,
            is_sample,
        } = cut;
        let (size, tally) = (size(granules), tally(granules));
        let fits = self.open.is_empty() || (!alone && self.rule.allows(&tally));
        if !fits || !self.admit(quantum.kind_id, size, since) {
            return None;
        }
        self.count(quantum, tally);
        self.open.alone |= alone;
        (self.open.is_scattered, self.open.is_sample) = (slices.is_scattered, is_sample);
        let limit = self.rule.time().unwrap_or(Duration::MAX);
        self.open.cuttable |= granules > 1 && least_cost < limit.as_secs_f64();
        self.full |= alone || granules < longest;
        Some(slices.cut(granules))
    }

    /// Whether a divisible quantum would be cut, even in an empty batch.
    pub fn would_cut(&self, quantum: &Quantum<'_>, slices: &Slices) -> bool {
        let (most, size) = (slices.longest(), |granules| slices.size(quantum, granules));
        let cut =
            |sizing: &Sizing| sizing.slice(&Batch::default(), quantum.kind_id, slices, most, size);
        self.sizing
            .as_ref()
            .is_some_and(|sizing| cut(sizing).granules < most)
    }

    /// Hears that the program has waited for all that it pushed.
    pub fn end_burst(&mut self) {
        self.sizing
            .iter_mut()
            .for_each(|it| it.model.precautions.end_burst());
    }

    /// Hears that the program has left the queue empty for this long.
    pub fn idled(&mut self, time: Duration) {
        self.sizing
            .iter_mut()
            .for_each(|it| it.model.precautions.idled(time.as_secs_f64()));
    }

    #[inline]
    fn count(&mut self, quantum: &Quantum<'_>, tally: Tally) {
        self.open.names.get_or_insert_default().add(quantum);
        self.open.tally = tally;
        self.open.pieces += 1;
        self.full |= self.rule.quanta() == Some(self.open.pieces);
    }

    /// Adds a quantum to the open batch's prediction, if the time limit allows.
    #[inline]
    fn admit(&mut self, kind: u64, size: f64, since: u64) -> bool {
        let Some(sizing) = &mut self.sizing else {
            return true;
        };
        let open = &mut self.open;
        let candidate =
            sizing
                .model
                .consider(&open.terms, sizing.sums, Query { kind, size, since });
        let (alone, allowed) = (sizing.isolates(&candidate), sizing.allows(&candidate.sums));
        if !open.is_empty() && (alone || !allowed) {
            return false;
        }
        sizing.model.admit(&mut open.terms, &candidate);
        sizing.sums = candidate.sums;
        if alone {
            sizing.model.new_kinds.pay(sizing.isolation_price());
        }
        open.alone = alone;
        self.full = alone || !allowed || open.terms.len() == MOST_TERMS;
        true
    }

    /// The same for a kind and a size that the open batch holds already. Whether to cut it was decided then.
    #[inline]
    fn admit_again(&mut self, kind: u64, size: f64) -> bool {
        let Some(sizing) = &mut self.sizing else {
            return false;
        };
        let query = Query {
            kind,
            size,
            since: 0,
        };
        let candidate = sizing.model.consider(&self.open.terms, sizing.sums, query);
        let fits = candidate.is_in_batch && sizing.allows(&candidate.sums);
        if fits {
            sizing.model.admit(&mut self.open.terms, &candidate);
            sizing.sums = candidate.sums;
        }
        fits
    }

    /// Takes the open batch, and begins an empty one.
    #[inline]
    pub fn close(&mut self) -> Batch {
        self.full = false;
        if let Some(sizing) = &mut self.sizing {
            sizing.sums = Sums::default();
            sizing.model.begin_batch();
        }
        mem::replace(&mut self.open, self.spare.pop().unwrap_or_default())
    }

    /// How long a batch of this coalescer should run, by what is known now. `None` unless the batch was filled under a time limit, and there
    /// still is one.
    pub fn estimate(&self, batch: &Batch) -> Option<Estimate> {
        let model = &self.sizing.as_ref()?.model;
        (!batch.terms.is_empty()).then(|| model.estimate(&batch.terms))
    }

    /// The expected seconds of the open batch. This takes constant time.
    #[inline]
    pub fn expected_of_open(&self) -> f64 {
        self.sizing.as_ref().map_or(0.0, |sizing| sizing.sums.mean)
    }

    /// Learns how long a batch of this coalescer ran. Where its start or end is not known
    /// exactly, give the whole interval: a wide one teaches little, but nothing wrong.
    pub fn observe(&mut self, batch: &Batch, took: RangeInclusive<Duration>) {
        let (least, most) = (took.start().as_secs_f64(), took.end().as_secs_f64());
        self.learn(batch, &Observation::between(least, most));
    }

    /// [`observe`](Self::observe), for a completion that comes with a random delay.
    pub fn learn(&mut self, batch: &Batch, observation: &Observation) {
        if let Some(sizing) = &mut self.sizing
            && !batch.terms.is_empty()
        {
            sizing.model.observe(batch, observation);
            sizing.sums = sizing.model.sums(&self.open.terms);
        }
    }

    /// Takes back a batch's memory, so that later batches allocate nothing.
    #[inline]
    pub fn recycle(&mut self, mut batch: Batch) {
        batch.clear();
        self.spare.push(batch);
    }
}
