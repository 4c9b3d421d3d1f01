//! The gap report as a page.

use anyhow::Result;
use maud::{Markup, html};
use qslice_trace::{Band, Cause, Gap, GapReport, Gaps, Label, Timeline};

use super::charts::{self, BUSY, CAUSES, HOST};
use crate::{page::swatch, text::short};

const SHOWN: usize = 24;

fn or_dash(value: Option<f64>) -> String {
    value.map_or("–".into(), short)
}

fn percent(share: Option<f64>) -> String {
    share.map_or("–".into(), |share| format!("{:.1}%", 100.0 * share))
}

pub(super) fn body(timeline: &Timeline, report: &GapReport) -> Result<Markup> {
    let health = &report.health;
    Ok(html! {
        p.conclusion { (report.verdict) }
        @if !report.reliable {
            div.conclusion.invalid { b { "Unreliable" } ul { @for reason in &health.reasons { li { (reason) } } } }
        }
        p.aside {
            @if report.reliable { "Reliable: " }
            (health.buffers) " buffers, " (health.dropped) " dropped, " (health.invalid) " invalid. Sum ÷ union "
            (health.sum_over_union.map_or("–".into(), |ratio| format!("{ratio:.6}"))) ". The gaps reconcile to " (percent(health.reconciliation))
            ". Wall " (short(report.wall_ms)) " ms, GPU busy " (or_dash(report.busy_ms)) " ms. Error between the clocks: "
            (health.clock_error_ms.map_or("not stated".into(), |ms| format!("at most {} ms", short(ms)))) "."
        }
        @if report.all.gaps > 0 { (findings(timeline, report)?) }
    })
}

fn findings<'a>(timeline: &Timeline, report: &'a GapReport) -> Result<Markup> {
    let has_causes = report.all.host_late_ms.is_some();
    let causes = CAUSES
        .into_iter()
        .filter(|it| has_causes != (it.0 == Cause::Unknown));
    let legend =
        html! { @for (cause, index) in causes.clone() { span { (swatch(index)) (cause) } " " } };
    let lengths = timeline.each_gap().map(|gap| (gap.ms(), gap.index()));
    let mut real: Vec<_> = lengths.filter(|(ms, _)| *ms > 0.0).collect();
    let count = real.len();
    let mut ranked = |rank: usize| -> Option<Gap<'_>> {
        real.get(rank)?;
        let (_, &mut (_, index), _) = real.select_nth_unstable_by(rank, |a, b| b.0.total_cmp(&a.0));
        timeline.each_gap().find(|gap| gap.index() == index)
    };

    let close_ups = [
        ("A typical gap", ranked(count / 2)),
        ("The worst gap", ranked(0)),
    ];
    let longest = report.all.gap.map_or(0.0, |gap| gap.max);
    let band = |it: &'a Band| (format!("{} to {}", it.first, it.last), &it.gaps, None);
    let label = |it: &'a Label| (format!("{:.100}", it.label), &it.gaps, it.fill);
    Ok(html! {
        h2 { "Causes over time" }
        (charts::causes_over_time(timeline)?) p.legend { (legend) }
        h2 { "By band" } (table(report.bands.iter().map(band)))
        h2 { "By the label of the buffer after the gap" } (table(report.labels.iter().map(label)))
        @if let Some(bracket) = report.bracket {
            p { "Ordinary bubbles take " (short(bracket.ordinary_ms[0])) " to " (short(bracket.ordinary_ms[1])) " ms, and rare drains "
                (short(bracket.rare_ms[0])) " to " (short(bracket.rare_ms[1])) " ms."
                @if let Some(ms) = report.labelled_rare_ms { " By their labels the drains take " (short(ms)) " ms." } }
        }
        p.aside { "Times are ms. Fill is the host work that must hide behind a buffer, as a share of its running time."
            @if !report.fill_from_spans && has_causes { " With no spans of host work, it counts the host's waits as work." } }
        @for (title, gap) in close_ups { @if let Some(gap) = gap {
            h2 { (title) } (charts::close_up(timeline, &gap)?)
            p.legend { span { (swatch(BUSY)) "GPU busy" } " " span { (swatch(HOST)) "host work" } " " (legend) }
        } }
        h2 { "Histograms" }
        (charts::histogram("whole gap", BUSY, longest, timeline.each_gap().map(|gap| gap.ms()))?)
        @for (cause, index) in causes.skip(1) {
            (charts::histogram(&format!("{cause} part"), index, longest, timeline.each_gap().map(|gap| gap.part(cause)).map(|time| time.end - time.start))?)
        }
    })
}

fn table<'a>(rows: impl ExactSizeIterator<Item = (String, &'a Gaps, Option<f64>)>) -> Markup {
    let more = rows.len().saturating_sub(SHOWN);
    html! {
        table {
            tr { @for title in ["", "Gaps", "Sum", "Median", "p90", "Max", "Host-late", "Driver", "Handoff", "Ahead", "Fill"] { th { (title) } } }
            @for (name, it, fill) in rows.take(SHOWN) { tr {
                td { (name) } td { (it.gaps) }
                @for ms in [it.gap_ms, it.gap.map(|gap| gap.median), it.gap.map(|gap| gap.p90), it.gap.map(|gap| gap.max), it.host_late_ms, it.driver_ms, it.handoff_ms] { td { (or_dash(ms)) } }
                td { (percent(it.host_ahead_fraction)) } td { (percent(fill)) }
            } }
        }
        @if more > 0 { p.aside { (more) " more are in the JSON." } }
    }
}
