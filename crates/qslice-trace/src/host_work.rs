//! What the spans of host work say about the gaps.

use std::ops::Range;

use crate::{
    Cause, Timeline,
    health::{total, union},
};

/// A label or a span is rare if it comes less than once in this many buffers.
const RARE: usize = 20;

/// Whether each name is rare, from how often it comes. Where names seldom repeat, none is.
pub(crate) fn rare_names(counts: &[usize], timeline: &Timeline) -> Vec<bool> {
    let is_few = |count: &usize| count * RARE < timeline.buffers.len();
    let has_rare = is_few(&counts.iter().copied().filter(is_few).sum());
    counts.iter().map(|it| has_rare && is_few(it)).collect()
}

/// The unions of the spans that come all the time, and of those that are rare.
pub(crate) struct HostWork {
    pub(crate) ordinary: Vec<Range<f64>>,
    pub(crate) rare: Vec<Range<f64>>,
}

impl HostWork {
    pub(crate) fn of(timeline: &Timeline) -> Self {
        let mut counts = vec![0; timeline.names.len()];
        for (name, ..) in &timeline.spans {
            counts[*name as usize] += 1;
        }
        let is_rare = rare_names(&counts, timeline);
        let [ordinary, rare] = [false, true].map(|rare| {
            let spans = timeline.spans.iter();
            let spans = spans.filter(|(name, ..)| is_rare[*name as usize] == rare);
            union(spans.map(|(_, time, _)| time.clone()).collect())
        });
        Self { ordinary, rare }
    }

    /// The host work that had to hide behind a buffer: all that began after its submit, while it was
    /// the oldest in the queue. Without spans, the time from then until the next submit stands in,
    /// which counts any wait as work.
    pub(crate) fn behind(&self, timeline: &Timeline, index: usize) -> Option<f64> {
        let (buffer, gap) = (&timeline.buffers[index], timeline.gap_before(index)?);
        let from = gap.time().start.max(buffer.submit.end);
        let until = timeline.valid_span(buffer)?.end;
        if self.ordinary.is_empty() {
            return Some((timeline.buffers.get(index + 1)?.submit.start - from).max(0.0));
        }
        let later = &self.ordinary[self.ordinary.partition_point(|span| span.start < from)..];
        Some(total(later.iter().take_while(|span| span.start < until)))
    }
}

/// The host-late time within some sorted spans.
pub(crate) fn host_late_within(timeline: &Timeline, spans: &[Range<f64>]) -> f64 {
    if spans.is_empty() {
        return 0.0;
    }
    timeline.each_gap().fold(0.0, |sum, gap| {
        let late = gap.part(Cause::HostLate);
        let later = spans[spans.partition_point(|span| span.end <= late.start)..].iter();
        let within = later.take_while(|span| span.start < late.end);
        within.fold(sum, |sum, span| {
            sum + span.end.min(late.end) - span.start.max(late.start)
        })
    })
}
