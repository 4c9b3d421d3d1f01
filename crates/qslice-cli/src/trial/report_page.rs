//! A receipt as a page.

use anyhow::Result;
use maud::{Markup, html};
use plotters::prelude::*;
use qslice_trial::{Evidence, Outcome, Phase, Receipt, Sample};

use crate::page::{Axis, chart, colour, short, swatch};

/// A longer trial is thinned out, so that the page stays small.
const MOST_DOTS: usize = 3000;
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
        table.words { @for (name, value) in facts(receipt, outcome) { tr { th { (name) } td { (value) } } } }
    })
}

fn arm_row(receipt: &Receipt, index: usize, it: &Evidence) -> Markup {
    let arm = &receipt.arms()[index];
    let counts: Vec<String> = arm
        .structure
        .iter()
        .map(|(name, count)| format!("{name} {count}"))
        .collect();
    html! { tr {
        td { (swatch(index)) (arm.name) br; small.aside { (counts.join(", ")) } }
        @for flag in [it.exact, it.clean] { td { (flag.map_or(NOT_MEASURED, |flag| if flag { "yes" } else { "no" })) } }
        @for ms in [it.median_ms, it.slowest_ms, it.longest_stop_ms] { td { (ms.map_or(NOT_MEASURED.into(), short)) } }
    } }
}

fn facts(receipt: &Receipt, outcome: &Outcome) -> Vec<(String, String)> {
    let (protocol, build) = (receipt.protocol(), receipt.build());
    let drift = |drift: Option<f64>| {
        drift.map(|drift| format!("{drift:.2}× as long in the last quarter as in the first"))
    };
    let sum = |field: fn(&Sample) -> Option<f64>| {
        receipt
            .samples()
            .iter()
            .filter_map(field)
            .reduce(|a, b| a + b)
    };
    let hottest = receipt
        .samples()
        .iter()
        .filter_map(|sample| sample.temperature)
        .reduce(f64::max);
    let interrupted = if outcome.finished {
        ""
    } else {
        ", interrupted"
    };
    let facts = [
        ("Adapter", receipt.adapter().map(str::to_owned)),
        (
            "Build",
            Some(format!(
                "qslice {} on {}{}",
                build.qslice,
                build.target,
                if build.debug { ", debug" } else { "" }
            )),
        ),
        (
            "Rounds",
            Some(
                format!(
                    "{} of {}{interrupted}, {:?} order, seed {}",
                    outcome.rounds,
                    protocol.rounds(),
                    outcome.order,
                    protocol.seed()
                )
                .to_lowercase(),
            ),
        ),
        (
            "Limit on stop time",
            Some(
                protocol
                    .stop_limit_ms()
                    .map_or("none".into(), |ms| format!("{ms} ms")),
            ),
        ),
        ("Drift of the baseline", drift(outcome.drift)),
        ("Drift of the control", drift(outcome.control_drift)),
        (
            "Cool-down",
            sum(|sample| sample.cool_down_ms).map(|ms| format!("{} s in all", short(ms / 1e3))),
        ),
        (
            "Highest temperature",
            hottest.map(|degrees| format!("{} °C", short(degrees))),
        ),
    ];
    let facts = facts.map(|(name, value)| (name.to_owned(), value.unwrap_or(NOT_MEASURED.into())));
    facts.into_iter().chain(receipt.notes().clone()).collect()
}

/// The extent of some values, with a margin.
fn around(values: impl Iterator<Item = f64> + Clone) -> std::ops::Range<f64> {
    let (least, most) = (
        values.clone().fold(f64::MAX, f64::min),
        values.fold(f64::MIN, f64::max),
    );
    let margin = 0.06 * (most - least) + 0.002;
    least - margin..most + margin
}

fn intervals(outcome: &Outcome) -> Result<Markup> {
    let ends = outcome
        .candidates
        .iter()
        .flat_map(|it| [it.low, it.speedup, it.high])
        .flatten();
    let rows = outcome.candidates.len() as f64;
    let x = Axis {
        title: "speed-up, on a logarithmic scale",
        range: around(ends.chain([1.0, outcome.gate]).map(f64::log10)),
        label: &|log| format!("{}×", short(10_f64.powf(*log))),
    };
    let y = Axis {
        title: "",
        range: -rows - 0.6..-0.4,
        label: &|_| String::new(),
    };
    chart(80 + 26 * rows as u32, x, y, |chart| {
        for (at, style) in [(1.0, RGBColor(160, 160, 160)), (outcome.gate, BLACK)] {
            chart.draw_series(LineSeries::new(
                [(at.log10(), -rows - 0.6), (at.log10(), -0.4)],
                style.stroke_width(2),
            ))?;
        }
        for (arm, it) in (1..).zip(&outcome.candidates) {
            let point = |ratio: f64| (ratio.log10(), -(arm as f64));
            chart.draw_series(LineSeries::new(
                [it.low, it.high].into_iter().flatten().map(point),
                colour(arm).stroke_width(4),
            ))?;
            chart.draw_series(
                it.speedup
                    .map(|ratio| Circle::new(point(ratio), 5, colour(arm).filled())),
            )?;
        }
        Ok(())
    })
}

fn over_time(receipt: &Receipt, title: &str, field: fn(&Sample) -> Option<f64>) -> Result<Markup> {
    let timed = receipt
        .samples()
        .iter()
        .filter(|sample| sample.phase == Phase::Timed);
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
    let x = Axis {
        title: "timed runs, in order",
        range: 0.0..last + 1.0,
        label: &|run| {
            if run.fract() == 0.0 {
                run.to_string()
            } else {
                String::new()
            }
        },
    };
    let y = Axis {
        title,
        range: around([least, most].into_iter().map(height)),
        label: &|at| short(if logarithmic { 10_f64.powf(*at) } else { *at }),
    };
    chart(280, x, y, |chart| {
        let shown = dots.iter().step_by(dots.len().div_ceil(MOST_DOTS));
        chart.draw_series(shown.map(|&(run, value, arm)| {
            Circle::new((run, height(value)), 3, colour(arm).filled())
        }))?;
        Ok(())
    })
}
