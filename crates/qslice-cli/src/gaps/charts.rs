//! The page's pictures. Each has a fixed number of marks, however long the timeline is.

use std::ops::Range;

use anyhow::Result;
use itertools::Itertools;
use maud::{Markup, html};
use plotters::prelude::*;
use qslice_trace::{Cause, Gap, Timeline};

use crate::{
    page::{Axis, bar, chart, colour},
    text::short,
};

const STRETCHES: usize = 120;
const BINS: usize = 60;
/// The most spans of host work in a close-up.
const MAX_SPANS: usize = 100;

/// Each cause's place among the page's colours, in the order of a gap's parts.
pub(super) const CAUSES: [(Cause, usize); 5] = [
    (Cause::RequestedIdle, 6),
    (Cause::HostLate, 4),
    (Cause::Driver, 1),
    (Cause::Handoff, 3),
    (Cause::Unknown, 5),
];
pub(super) const BUSY: usize = 0;
pub(super) const HOST: usize = 2;

pub(super) fn causes_over_time(timeline: &Timeline) -> Result<Markup> {
    let (mut first, mut last) = (f64::MAX, f64::MIN);
    for gap in timeline.each_gap() {
        (first, last) = (gap.time().start.min(first), gap.time().end.max(last));
    }
    let width = ((last - first) / STRETCHES as f64).max(1e-6);
    let mut shares = [[0.0; CAUSES.len()]; STRETCHES];
    for gap in timeline.each_gap() {
        for (cause, (_, time)) in gap.parts().enumerate() {
            let (start, end) = ((time.start - first) / width, (time.end - first) / width);
            let stretches = shares.iter_mut().enumerate().take(end as usize + 1);
            for (stretch, share) in stretches.skip(start as usize) {
                share[cause] += 100.0 * (end.min(stretch as f64 + 1.0) - start.max(stretch as f64));
            }
        }
    }
    let tallest = shares.iter().map(|it| it.iter().sum()).fold(0.0, f64::max);
    let seconds = |stretch: usize| stretch as f64 * width / 1e3;
    let x = Axis::new("seconds since the first gap", 0.0..seconds(STRETCHES));
    let y = Axis::new("idle, % of the time", 0.0..1.05 * tallest);
    chart(270, x, y, |chart| {
        for (stretch, share) in shares.iter().enumerate() {
            let mut below = 0.0;
            for (share, (_, index)) in share.iter().zip(CAUSES).filter(|(share, _)| **share > 0.0) {
                let time = seconds(stretch)..seconds(stretch + 1);
                chart.draw_series([bar(time, below..below + share, index)])?;
                below += share;
            }
        }
        Ok(())
    })
}

/// Both scales are logarithmic, so that rare long values show. Those below a microsecond are counted apart.
pub(super) fn histogram(
    title: &str,
    index: usize,
    longest: f64,
    values: impl Iterator<Item = f64>,
) -> Result<Markup> {
    let top = longest.max(0.01).log10() + 0.1;
    let (width, mut counts, mut none) = ((top + 3.0) / BINS as f64, [0.0_f64; BINS], 0);
    for value in values {
        if value < 1e-3 {
            none += 1;
        } else {
            counts[(((value.log10() + 3.0) / width) as usize).min(BINS - 1)] += 1.0;
        }
    }
    let power = |at: f64| Some(10_f64.powf(at).to_string());
    let title = format!("{title}, ms ({none} more are below 0.001)");
    let tallest = counts.into_iter().fold(10.0, f64::max);
    let x = Axis::new(&title, -3.0..top).whole_labels(power);
    let y = Axis::new("gaps", -0.3..tallest.log10() + 0.2).whole_labels(power);
    chart(170, x, y, |chart| {
        let edge = |bin: usize| bin as f64 * width - 3.0;
        let bars = counts.iter().enumerate().filter(|(_, count)| **count > 0.0);
        let bars = bars.map(|(bin, it)| bar(edge(bin)..edge(bin + 1), -0.3..it.log10(), index));
        chart.draw_series(bars)?;
        Ok(())
    })
}

pub(super) fn close_up(timeline: &Timeline, gap: &Gap<'_>) -> Result<Markup> {
    let first = gap.index().saturating_sub(4);
    let near = timeline.buffers().skip(first).take(8).collect_vec();
    let (before, ran) = near[gap.index() - 1 - first];
    let (after, _) = near[gap.index() - first];
    let length = |cause: &Cause| gap.part(*cause).end - gap.part(*cause).start;
    let causes = gap.parts().map(|(cause, _)| cause);
    let cause = causes.max_by(|a, b| length(a).total_cmp(&length(b)));
    let cause = cause.unwrap_or(Cause::Unknown);
    let running = ran.gpu.as_ref().map_or(0.0, |gpu| gpu.end - gpu.start);
    let margin = (1.2 * running)
        .clamp(0.2 * gap.ms(), 8.0 * gap.ms())
        .max(1e-3);
    let (origin, window) = (gap.time().start, -margin..gap.ms() + margin / 2.0);
    let shown =
        |time: &Range<f64>| time.end - origin > window.start && time.start - origin < window.end;
    let track = |at: f64| {
        let name = ["GPU", "submits", "host work"].get(at as usize)?;
        (at >= 0.0).then(|| (*name).into())
    };
    let x = Axis::new("ms since the gap began", window.clone());
    let y = Axis::new("", -0.6..2.6).whole_labels(track);
    let work = timeline.spans().filter(|span| shown(&span.time));
    let work = work.take(MAX_SPANS).collect_vec();
    // Each bar's row, its time and its colour.
    let mut bars = Vec::new();
    for (_, it) in &near {
        bars.extend((cause != Cause::Unknown).then(|| (1.0, it.submit.clone(), CAUSES[2].1)));
        bars.extend(it.gpu.clone().map(|gpu| (0.0, gpu, BUSY)));
    }
    bars.extend(work.iter().map(|span| (2.0, span.time.clone(), HOST)));
    let parts = CAUSES.map(|(cause, index)| (0.0, gap.part(cause), index));
    bars.extend(parts.into_iter().filter(|bar| !bar.1.is_empty()));
    let picture = chart(170, x, y, |chart| {
        for (row, time, index) in bars.into_iter().filter(|bar| shown(&bar.1)) {
            let [start, end] =
                [time.start, time.end].map(|it| (it - origin).clamp(window.start, window.end));
            let corners = [(start, row - 0.35), (end, row + 0.35)];
            let styles = [colour(index).filled(), colour(index).stroke_width(1)];
            chart.draw_series(styles.map(|style| Rectangle::new(corners, style)))?;
        }
        Ok(())
    })?;
    let names = work.iter().map(|it| it.name).sorted().dedup().collect_vec();
    Ok(html! {
        p { (short(gap.ms())) " ms, mostly " (cause) ", between " q { (before) } " and " q { (after) } " (buffer " (gap.index() + 1) ")."
            @if !names.is_empty() { " Host work nearby: " (names.join(", ")) "." } }
        (picture)
    })
}
