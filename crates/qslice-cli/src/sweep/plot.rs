//! A panel for each knob of each test: its levels, their intervals, and the margin below the best.

use anyhow::{Result, ensure};
use plotters::prelude::*;
use qslice_tune::Analysis;

use crate::{
    page::{Axis, axes, colour},
    text::plain,
};

const MAX_PANELS: usize = 48;
const PANEL: (u32, u32) = (560, 330);

pub(super) fn svg(analysis: &Analysis) -> Result<String> {
    let panels = analysis
        .tests
        .iter()
        .flat_map(|test| test.knobs.iter().map(move |knob| (test, knob)));
    let mut panels: Vec<_> = panels.filter(|(_, knob)| !knob.levels.is_empty()).collect();
    ensure!(!panels.is_empty(), "no knob has two levels to draw");
    if panels.len() > MAX_PANELS {
        tell!(
            "warning: the plot shows the first {MAX_PANELS} of {} curves",
            panels.len()
        );
        panels.truncate(MAX_PANELS);
    }
    let (columns, rows, mut svg) = (panels.len().min(2), panels.len().div_ceil(2), String::new());
    let root = SVGBackend::with_string(&mut svg, (PANEL.0 * columns as u32, PANEL.1 * rows as u32))
        .into_drawing_area();
    root.fill(&WHITE)?;
    for (area, (test, knob)) in root.split_evenly((rows, columns)).into_iter().zip(panels) {
        let (levels, count) = (&knob.levels, knob.levels.len() as f64);
        let best = levels.iter().find(|it| it.level == knob.best);
        let best = best.unwrap_or(&levels[0]).figure;
        let edge =
            best * (1.0 + analysis.margin).powi(if analysis.lower_is_better { 1 } else { -1 });
        let within = |value: f64, figure: f64| value.clamp(figure / 10.0, figure * 10.0);
        let ends = levels.iter().flat_map(|it| {
            [it.low, it.high].map(|end| within(end.unwrap_or(it.figure), it.figure))
        });
        let (low, high) = ends.fold((edge, edge), |(low, high), end| {
            (end.min(low), end.max(high))
        });
        let pad = 0.08 * (high - low) + 0.002 * best;
        let caption = format!("{:.48}: {}", plain(&test.name), knob.verdict);
        let mut builder = ChartBuilder::on(&area);
        builder.margin(12).y_label_area_size(64);
        builder.caption(caption, ("sans-serif", 18));
        let name = plain(&knob.name);
        let title = format!("{name:.24} (shaded: within the margin of the best)");
        let x = Axis::new(&title, -0.5..count - 0.5)
            .whole_labels(|at| Some(format!("{:.12}", plain(&levels.get(at as usize)?.level))));
        let y = Axis::new("", low - pad..high + pad);
        let mut chart = axes(&mut builder, [x, y], levels.len().min(10) + 1)?;
        let corners = [(-0.5, best), (count - 0.5, edge)];
        chart.draw_series([Rectangle::new(corners, colour(2).mix(0.15).filled())])?;
        let points = || (0..).zip(levels).map(|(index, it)| (f64::from(index), it));
        let line = points().map(|(at, it)| (at, it.figure));
        chart.draw_series(LineSeries::new(line, colour(0).mix(0.5)))?;
        for (at, it) in points() {
            let paint = colour(if it.level == knob.best { 4 } else { 0 });
            if let Some((low, high)) = it.low.zip(it.high) {
                let [low, high] = [low, high].map(|end| within(end, it.figure));
                chart.draw_series([ErrorBar::new_vertical(at, low, it.figure, high, paint, 8)])?;
            }
            chart.draw_series([Circle::new((at, it.figure), 4, paint.filled())])?;
        }
    }
    drop(root);
    Ok(svg)
}
