//! Wall time against stop time. The best place is the lower left.

use anyhow::Result;
use plotters::prelude::*;

use super::outcome::{Arm, Outcome};
use crate::text::plain;

const BOUND: RGBColor = RGBColor(0, 102, 178);
const FIXED: RGBColor = RGBColor(204, 85, 0);
const FONT: (&str, i32) = ("sans-serif", 15);
const KEY_ROW: i32 = 22;

/// Points crowd each other, so each has a number, and a key beside the chart names it.
pub(super) fn svg(outcome: &Outcome) -> Result<String> {
    let mut svg = String::new();
    let height = (KEY_ROW as u32 * outcome.arms.len() as u32 + 90).max(500);
    let root = SVGBackend::with_string(&mut svg, (1060, height)).into_drawing_area();
    root.fill(&WHITE)?;
    let (left, key) = root.split_horizontally(700);

    let point = |arm: &Arm| (arm.max_stop_ms.max(1e-3), arm.wall_ms);
    let xs = outcome.arms.iter().map(|arm| point(arm).0);
    let ys = outcome.arms.iter().map(|arm| arm.wall_ms);
    let stops = xs.clone().fold(f64::MAX, f64::min) / 2.0..xs.fold(0.0, f64::max) * 2.0;
    let floor = outcome.floor_ms;
    let span = (ys.fold(floor, f64::max) - floor)
        .max(0.02 * floor)
        .max(1e-3);
    let walls = (floor - 0.08 * span).max(0.0)..floor + 1.12 * span;
    let device = plain(&outcome.device);
    let title = format!("{} quanta on a simulated {device} device", outcome.quanta);
    let mut chart = ChartBuilder::on(&left)
        .caption(title, (FONT.0, 20))
        .margin(14)
        .x_label_area_size(46)
        .y_label_area_size(76)
        .build_cartesian_2d(stops.clone().log_scale(), walls)?;
    let rounded = |value: &f64| ((value * 1e4).round() / 1e4).to_string();
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.1))
        .label_style(FONT)
        .x_label_formatter(&rounded)
        .y_label_formatter(&rounded)
        .x_desc("longest stop time, ms")
        .y_desc("wall time, ms")
        .draw()?;
    let ends = [(stops.start, floor), (stops.end, floor)];
    chart.draw_series(LineSeries::new(ends, BLACK))?;
    chart.draw_series([EmptyElement::at(ends[0]) + Text::new("floor", (6, 4), FONT)])?;

    let mut labelled: Vec<(i32, i32)> = Vec::new();
    for (row, arm) in (0..).zip(&outcome.arms) {
        let colour = if arm.is_time_bound { BOUND } else { FIXED };
        let (number, style) = ((row + 1).to_string(), FONT.into_font().color(&colour));
        let (x, y) = chart.backend_coord(&point(arm));
        let mut label = (x - 4, y - 19);
        while labelled
            .iter()
            .any(|other| (other.0 - label.0).abs() < 16 && (other.1 - label.1).abs() < 13)
        {
            label.1 -= 13;
        }
        labelled.push(label);
        if label.1 < y - 19 {
            let leader = [(x, y), (x, label.1 + 12)];
            root.draw(&PathElement::new(leader, colour.mix(0.25)))?;
        }
        root.draw(&Circle::new((x, y), 4, colour.filled()))?;
        root.draw(&Text::new(number.clone(), label, style.clone()))?;
        let name = arm
            .peer
            .map_or(arm.policy.clone(), |peer| format!("the rule of {peer}"));
        key.draw(&Text::new(number, (4, 50 + KEY_ROW * row), style))?;
        key.draw(&Text::new(name, (30, 50 + KEY_ROW * row), FONT))?;
    }
    root.present()?;
    drop((chart, key, left, root));
    Ok(svg)
}
