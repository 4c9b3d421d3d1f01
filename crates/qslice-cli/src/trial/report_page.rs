//! A receipt as a page.

use anyhow::Result;
use itertools::Itertools;
use maud::{Markup, html};
use plotters::prelude::*;
use qslice_trial::{Evidence, Outcome, Phase, Receipt, Sample};

use crate::{
    page::{Axis, chart, colour, swatch},
    text::short,
};

/// A longer trial is thinned out, so that the page stays small.
const MAX_DOTS: usize = 3000;
const NOT_MEASURED: &str = "not measured";

pub(super) fn body(receipt: &Receipt, outcome: &Outcome) -> Result<Markup> {
    let ratio = |value: Option<f64>| value.map_or("–".into(), |value| format!("{value:.3}"));
    let evidence = [&outcome.baseline]
        .into_iter()
        .chain(outcome.candidates.iter().map(|it| &it.evidence));
    let legend = html! { p.legend { @for (index, arm) in receipt.arms().iter().enumerate() { span { (swatch(index)) (arm.name) } " " } } };
    Ok(html! {
        p.conclusion.(outcome.conclusion) { "The conclusion is " b { (outcome.conclusion) } ", since " (outcome.reason) "." }
        h2 { "Speed-up over " (outcome.baseline_name) }
        table {
            tr { th { "Candidate" } th { "Verdict" } th { "Speed-up" } th { "Low" } th { "High" } th { "Totals" } th { "Literal gate" } }
            @for (arm, it) in (1..).zip(&outcome.candidates) {
                tr {
                    td { (swatch(arm)) (it.name) br; small.aside { (it.reason) } }
                    td { (it.verdict) }
                    @for value in [it.speedup, it.low, it.high, it.total_ratio] { td { (ratio(value)) } }
                    td { @if let Some(literal) = it.literal_gate { (literal) } @else { "–" } }
                }
            }
        }
        (intervals(outcome)?)
        p.aside { "Each bar is a " (format!("{:.1}", 100.0 * outcome.confidence)) "% interval. The black line is the gate, " (outcome.gate) "×, and the grey one the baseline." }
        h2 { "Samples over time" }
        (over_time(receipt, "time of the run, ms", |sample| sample.ms)?) (legend)
        h2 { "Stop times" }
        (over_time(receipt, "stop time, ms", |sample| sample.stop_ms)?)
        @if receipt.samples().iter().any(|sample| sample.temperature.is_some()) {
            h2 { "Temperature" }
            (over_time(receipt, "before the run, °C", |sample| sample.temperature)?)
        }
        h2 { "Arms" }
        table {
            tr { th { "Arm" } th { "Exact" } th { "Clean" } th { "Median ms" } th { "Slowest ms" } th { "Longest stop ms" } }
            @for (arm, evidence) in evidence.enumerate() { (arm_row(receipt, arm, evidence)) }
        }
        h2 { "Protocol" }
        table.words { @for (name, value) in facts(receipt, outcome) { tr { th { (name) } td { (value.as_deref().unwrap_or(NOT_MEASURED)) } } } }
    })
}

fn arm_row(receipt: &Receipt, index: usize, it: &Evidence) -> Markup {
    let arm = &receipt.arms()[index];
    let counts = arm.structure.iter();
    let counts = counts.map(|(name, it)| format!("{name} {it}")).join(", ");
    html! { tr {
        td { (swatch(index)) (arm.name) br; small.aside { (counts) } }
        @for flag in [it.exact, it.clean] { td { (flag.map_or(NOT_MEASURED, |flag| if flag { "yes" } else { "no" })) } }
        @for ms in [it.median_ms, it.slowest_ms, it.longest_stop_ms] { td { (ms.map_or(NOT_MEASURED.into(), short)) } }
    } }
}

/// Each fact's title and its text, unless it was not measured.
fn facts<'a>(receipt: &'a Receipt, outcome: &Outcome) -> Vec<(&'a str, Option<String>)> {
    let drift = |drift| format!("{drift:.2}× as long in the last quarter as in the first");
    let samples = || receipt.samples().iter();
    let waits = samples().filter_map(|it| it.cool_down_ms).sum1();
    let waits = waits.map(|ms: f64| format!("{} s in all", short(ms / 1e3)));
    let hottest = samples().filter_map(|it| it.temperature).reduce(f64::max);
    let hottest = hottest.map(|degrees| format!("{} °C", short(degrees)));
    let (done, planned) = (outcome.rounds, receipt.protocol().rounds());
    let end = if outcome.finished {
        ""
    } else {
        ", interrupted"
    };
    let rounds = format!("{done} of {planned}{end}, {:?} order", outcome.order);
    let mut facts = receipt.conditions();
    facts.extend([
        ("Rounds", Some(rounds.to_lowercase())),
        ("Drift of the baseline", outcome.drift.map(drift)),
        ("Drift of the control", outcome.control_drift.map(drift)),
        ("Cool-down", waits),
        ("Highest temperature", hottest),
    ]);
    let notes = receipt.notes().iter();
    facts.extend(notes.map(|(name, text)| (&**name, Some(text.clone()))));
    facts
}

/// The extent of some values, with a margin.
fn around(values: impl Iterator<Item = f64>) -> std::ops::Range<f64> {
    let (least, most) = values.minmax().into_option().unwrap_or_default();
    let margin = 0.06 * (most - least) + 0.002;
    least - margin..most + margin
}

fn intervals(outcome: &Outcome) -> Result<Markup> {
    let candidates = outcome.candidates.iter();
    let ends = candidates.flat_map(|it| [it.low, it.speedup, it.high]);
    let logs = ends.flatten().chain([1.0, outcome.gate]).map(f64::log10);
    let rows = outcome.candidates.len() as f64;
    let x = Axis::new("speed-up, on a logarithmic scale", around(logs))
        .labels(|log| format!("{}×", short(10_f64.powf(log))));
    let y = Axis::new("", -rows - 0.6..-0.4).labels(|_| String::new());
    chart(80 + 26 * rows as u32, x, y, |chart| {
        for (at, style) in [(1.0, RGBColor(160, 160, 160)), (outcome.gate, BLACK)] {
            let line = [(at.log10(), -rows - 0.6), (at.log10(), -0.4)];
            chart.draw_series(LineSeries::new(line, style.stroke_width(2)))?;
        }
        for (arm, it) in (1..).zip(&outcome.candidates) {
            let point = |ratio: f64| (ratio.log10(), -(arm as f64));
            let line = [it.low, it.high].into_iter().flatten().map(point);
            chart.draw_series(LineSeries::new(line, colour(arm).stroke_width(4)))?;
            let dot = |ratio| Circle::new(point(ratio), 5, colour(arm).filled());
            chart.draw_series(it.speedup.map(dot))?;
        }
        Ok(())
    })
}

fn over_time(receipt: &Receipt, title: &str, field: fn(&Sample) -> Option<f64>) -> Result<Markup> {
    let samples = receipt.samples().iter();
    let timed = samples.filter(|sample| sample.phase == Phase::Timed);
    let dots: Vec<_> = (1..)
        .zip(timed)
        .filter_map(|(run, sample)| Some((f64::from(run), field(sample)?, sample.arm)))
        .collect();
    let Some(&(last, ..)) = dots.last() else {
        return Ok(html! { p.aside { "Not measured." } });
    };
    let (least, most) = dots.iter().fold((f64::MAX, 0.0), |(least, most), dot| {
        (dot.1.min(least), dot.1.max(most))
    });
    let logarithmic = least > 0.0 && most > 8.0 * least;
    let height = |value: f64| if logarithmic { value.log10() } else { value };
    let x = Axis::new("timed runs, in order", 0.0..last + 1.0)
        .whole_labels(|run| Some(run.to_string()));
    let y = Axis::new(title, around([least, most].into_iter().map(height)))
        .labels(|at| short(if logarithmic { 10_f64.powf(at) } else { at }));
    chart(280, x, y, |chart| {
        let shown = dots.iter().step_by(dots.len().div_ceil(MAX_DOTS));
        chart.draw_series(shown.map(|&(run, value, arm)| {
            Circle::new((run, height(value)), 3, colour(arm).filled())
        }))?;
        Ok(())
    })
}
