//! The page's pictures. Each has a fixed number of marks, however long the timeline is.

use std::ops::Range;

use anyhow::Result;
use maud::{Markup, html};
use plotters::prelude::*;
use qslice_trace::{Cause, Gap, Timeline};

use crate::page::{Axis, chart, colour, short};

const STRETCHES: usize = 120;
const BINS: usize = 60;
/// The most spans of host work in a close-up.
const MOST_SPANS: usize = 100;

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
    let (first, last) = timeline
        .each_gap()
        .fold((f64::MAX, f64::MIN), |(first, last), gap| {
            (gap.time().start.min(first), gap.time().end.max(last))
        });
    let width = ((last - first) / STRETCHES as f64).max(1e-6);
    let mut shares = [[0.0; CAUSES.len()]; STRETCHES];
    for gap in timeline.each_gap() {
        for (cause, (_, time)) in gap.parts().enumerate() {
            let (start, end) = ((time.start - first) / width, (time.end - first) / width);
            for (stretch, share) in shares
                .iter_mut()
                .enumerate()
                .take(end as usize + 1)
                .skip(start as usize)
            {
                share[cause] += 100.0 * (end.min(stretch as f64 + 1.0) - start.max(stretch as f64));
            }
        }
    }
    let tallest = shares
        .iter()
        .map(|share| share.iter().sum())
        .fold(0.0, f64::max);
    let seconds = |stretch: usize| stretch as f64 * width / 1e3;
    let x = Axis {
        title: "seconds since the first gap",
        range: 0.0..seconds(STRETCHES),
        label: &|at| short(*at),
    };
    let y = Axis {
        title: "idle, % of the time",
        range: 0.0..1.05 * tallest,
        label: &|at| short(*at),
    };
    chart(270, x, y, |chart| {
        for (stretch, share) in shares.iter().enumerate() {
            let mut below = 0.0;
            for (share, (_, index)) in share.iter().zip(CAUSES).filter(|(share, _)| **share > 0.0) {
                let corners = [
                    (seconds(stretch), below),
                    (seconds(stretch + 1), below + share),
                ];
                chart.draw_series([Rectangle::new(corners, colour(index).filled())])?;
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
    let whole = |at: &f64| {
        if at.fract() == 0.0 {
            10_f64.powf(*at).to_string()
        } else {
            String::new()
        }
    };
    let title = format!("{title}, ms ({none} more are below 0.001)");
    let x = Axis {
        title: &title,
        range: -3.0..top,
        label: &whole,
    };
    let y = Axis {
        title: "gaps",
        range: -0.3..counts.iter().fold(10.0, |a, b| b.max(a)).log10() + 0.2,
        label: &whole,
    };
    chart(170, x, y, |chart| {
        let edge = |bin: usize| bin as f64 * width - 3.0;
        let bars = counts.iter().enumerate().filter(|(_, count)| **count > 0.0);
        chart.draw_series(bars.map(|(bin, count)| {
            Rectangle::new(
                [(edge(bin), -0.3), (edge(bin + 1), count.log10())],
                colour(index).filled(),
            )
        }))?;
        Ok(())
    })
}

pub(super) fn close_up(timeline: &Timeline, gap: &Gap<'_>) -> Result<Markup> {
    let near: Vec<_> = timeline
        .buffers()
        .skip(gap.index().saturating_sub(4))
        .take(8)
        .collect();
    let [(before, ran), (after, _)] =
        [gap.index() - 1, gap.index()].map(|index| near[index - gap.index().saturating_sub(4)]);
    let running = ran.gpu.as_ref().map_or(0.0, |gpu| gpu.end - gpu.start);
    let margin = (1.2 * running)
        .clamp(0.2 * gap.ms(), 8.0 * gap.ms())
        .max(1e-3);
    let (origin, window) = (gap.time().start, -margin..gap.ms() + margin / 2.0);
    let shown =
        |time: &Range<f64>| time.end - origin > window.start && time.start - origin < window.end;
    let track = |at: &f64| {
        ["GPU", "submits", "host work"]
            .get(*at as usize)
            .filter(|_| at.fract() == 0.0 && *at >= 0.0)
            .map_or(String::new(), |name| (*name).into())
    };
    let x = Axis {
        title: "ms since the gap began",
        range: window.clone(),
        label: &|at| short(*at),
    };
    let y = Axis {
        title: "",
        range: -0.6..2.6,
        label: &track,
    };
    let work: Vec<_> = timeline
        .spans()
        .filter(|span| shown(&span.time))
        .take(MOST_SPANS)
        .collect();
    let picture = chart(170, x, y, |chart| {
        let buffers = near.iter().flat_map(|(_, it)| {
            [
                (gap.cause() != Cause::Unknown).then(|| (1.0, it.submit.clone(), CAUSES[2].1)),
                it.gpu.clone().map(|gpu| (0.0, gpu, BUSY)),
            ]
        });
        let parts = gap
            .parts()
            .zip(CAUSES)
            .map(|((_, time), (_, index))| (0.0, time, index));
        let bars = buffers
            .flatten()
            .chain(work.iter().map(|span| (2.0, span.time.clone(), HOST)))
            .chain(parts.filter(|bar| !bar.1.is_empty()));
        for (row, time, index) in bars.filter(|bar| shown(&bar.1)) {
            let place = |moment: f64| (moment - origin).clamp(window.start, window.end);
            let corners = [
                (place(time.start), row - 0.35),
                (place(time.end), row + 0.35),
            ];
            chart.draw_series(
                [colour(index).filled(), colour(index).stroke_width(1)]
                    .map(|style| Rectangle::new(corners, style)),
            )?;
        }
        Ok(())
    })?;
    let mut names: Vec<&str> = work.iter().map(|span| span.name).collect();
    names.sort_unstable();
    names.dedup();
    Ok(html! {
        p { (short(gap.ms())) " ms, mostly " (gap.cause()) ", between " q { (before) } " and " q { (after) } " (buffer " (gap.index() + 1) ")."
            @if !names.is_empty() { " Host work nearby: " (names.join(", ")) "." } }
        (picture)
    })
}
