use std::ops::Range;

use serde::Serialize;

use crate::{
    Gaps, Timeline,
    timeline::{ROUNDING, is_sound},
};

/// No driver takes this long to start on an empty queue.
const LONGEST_HANDOFF: f64 = 100.0;

/// Whether a timeline can be believed.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Health {
    /// What makes it unreliable, in words. Buffers are counted from 1.
    pub reasons: Vec<String>,
    /// The buffers that it holds.
    pub buffers: u64,
    /// Buffers that are missing, or lack the GPU times that others have.
    pub dropped: u64,
    /// Buffers that end before they start, or run before their submit.
    pub invalid: u64,
    /// The sum of the GPU's intervals over their union. Above 1 they overlap.
    pub sum_over_union: Option<f64>,
    /// The sum of the gaps, over the wall time less the busy time.
    pub reconciliation: Option<f64>,
    /// How far the GPU's times may be from the host's clock, if the timeline says. Up to this much
    /// of each gap may belong to a neighbouring cause.
    pub clock_error_ms: Option<f64>,
}

/// How many buffers have one fault, and the number of the first.
#[derive(Default)]
struct Fault {
    times: u64,
    first: usize,
}

impl Fault {
    fn add(&mut self, happened: bool, index: usize) {
        if happened && self.times == 0 {
            self.first = index + 1;
        }
        self.times += u64::from(happened);
    }

    fn reason(&self, what: &str) -> Option<String> {
        let Self { times, first } = self;
        (*times > 0).then(|| format!("{what}: {times} in all, first at buffer {first}"))
    }
}

/// Sorts intervals, and joins those that touch.
pub(crate) fn union(mut times: Vec<Range<f64>>) -> Vec<Range<f64>> {
    times.sort_unstable_by(|a, b| a.start.total_cmp(&b.start));
    times.dedup_by(|next, last| {
        let joins = next.start <= last.end;
        if joins {
            last.end = last.end.max(next.end);
        }
        joins
    });
    times
}

pub(crate) fn total<'a>(times: impl IntoIterator<Item = &'a Range<f64>>) -> f64 {
    times
        .into_iter()
        .fold(0.0, |sum, time| sum + (time.end - time.start))
}

impl Timeline {
    /// A GPU that sat idle with work waiting long before any gap is more likely on another clock.
    pub(crate) fn clock_mismatch(&self, all: &Gaps, busy: Option<f64>) -> Option<String> {
        let waits = self
            .buffers
            .iter()
            .filter_map(|it| Some(self.valid_span(it)?.start - it.submit.end));
        let least = waits.reduce(f64::min)?;
        (least > LONGEST_HANDOFF.max(2.0 * all.gap?.max) && all.gap_ms? > 0.01 * busy?).then(|| {
            format!("no buffer starts within {least:.0} ms of its submit: are the GPU's times on the host's clock?")
        })
    }

    /// Gives the timeline's health, its wall time, and the GPU's busy time if it has GPU times.
    pub(crate) fn health(&self) -> (Health, f64, Option<f64>) {
        let timed = self.buffers.iter().any(|buffer| buffer.gpu.is_some());
        let [mut untimed, mut missing, mut invalid] = <[Fault; 3]>::default();
        let [mut overlaps, mut backwards] = <[Fault; 2]>::default();
        let (mut spans, mut last_submit) = (Vec::<Range<f64>>::new(), f64::MIN);
        let (mut first, mut last, mut dropped) = (f64::MAX, f64::MIN, 0);
        for (index, buffer) in self.buffers.iter().enumerate() {
            let span = self.valid_span(buffer);
            untimed.add(timed && buffer.gpu.is_none(), index);
            missing.add(buffer.dropped_after > 0, index);
            dropped += u64::from(buffer.dropped_after);
            let has_bad_span = buffer.gpu.is_some() && span.is_none();
            invalid.add(!is_sound(&buffer.submit) || has_bad_span, index);
            let mut back = buffer.submit.start + ROUNDING < last_submit;
            if is_sound(&buffer.submit) {
                last_submit = buffer.submit.start;
                first = first.min(last_submit);
                last = last.max(span.map_or(buffer.submit.end, |span| span.end));
            }
            if let Some((before, span)) = spans.last().zip(span) {
                back |= span.start + ROUNDING < before.start;
                let starts_early = span.start + ROUNDING < before.end;
                overlaps.add(starts_early && span.end > before.start, index);
            }
            backwards.add(back, index);
            spans.extend(span.cloned());
        }
        let (sum, busy) = (total(&spans), total(&union(spans)));
        missing.times = dropped;
        if self.source.is_concurrent {
            // Streams overlap, and overtake each other.
            (backwards, overlaps) = Default::default();
        }
        let reasons = [
            backwards.reason(
                "a clock runs backwards, or the buffers are not in the order of their submits",
            ),
            overlaps.reason("GPU intervals overlap, as those of two queues would"),
            invalid.reason("invalid times, which end before they start or run before their submit"),
            untimed.reason("dropped buffers, which have no GPU times"),
            missing.reason("dropped buffers, which were not recorded"),
            (!timed).then(|| {
                "it has no GPU times, so it can't give gaps, busy time, host lead or handoff".into()
            }),
        ];
        let reasons = reasons.into_iter().flatten();
        let health = Health {
            reasons: reasons.chain(self.source.faults.clone()).collect(),
            buffers: self.buffers.len() as u64,
            dropped: dropped + untimed.times,
            invalid: invalid.times,
            sum_over_union: (busy > 0.0).then(|| sum / busy),
            reconciliation: None,
            clock_error_ms: self.source.clock_error_ms,
        };
        (health, (last - first).max(0.0), timed.then_some(busy))
    }
}
