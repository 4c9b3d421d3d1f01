//! Self-contained HTML pages. The template engine escapes all text, and charts hold only numbers.

use std::{ops::Range, path::Path};

use anyhow::{Context, Result};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use plotters::{coord::types::RangedCoordf64, prelude::*};

/// Okabe and Ito's colours, which stay apart under colour blindness.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(213, 94, 0),
    RGBColor(86, 180, 233),
    RGBColor(110, 110, 110),
];

pub(crate) type Chart<'a, 'b> =
    ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

pub(crate) fn colour(index: usize) -> RGBColor {
    COLOURS[index % COLOURS.len()]
}

/// The dot that stands for a colour in a legend.
pub(crate) fn swatch(index: usize) -> Markup {
    let RGBColor(red, green, blue) = colour(index);
    html! { span.swatch style={ "background:rgb(" (red) "," (green) "," (blue) ")" } {} }
}

/// A number with three significant digits, or all of its whole ones.
pub(crate) fn short(value: f64) -> String {
    let value = if value.abs() < 1e-9 { 0.0 } else { value };
    let digits = if value == 0.0 {
        0.0
    } else {
        2.0 - value.abs().log10().floor()
    };
    format!("{value:.*}", digits.clamp(0.0, 9.0) as usize)
}

/// One axis of a chart.
pub(crate) struct Axis<'a> {
    pub(crate) title: &'a str,
    pub(crate) range: Range<f64>,
    pub(crate) label: &'a dyn Fn(&f64) -> String,
}

pub(crate) fn chart(
    height: u32,
    x: Axis<'_>,
    y: Axis<'_>,
    draw: impl FnOnce(&mut Chart<'_, '_>) -> Result<()>,
) -> Result<Markup> {
    // The search for ticks never ends on a range that is empty or not finite.
    let sound = |Range { start, end }: Range<f64>| {
        if (end - start).is_finite() && end - start > 1e-9 * start.abs().max(1e-9) {
            start..end
        } else {
            0.0..1.0
        }
    };
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, (920, height)).into_drawing_area();
        let mut builder = ChartBuilder::on(&area);
        builder
            .margin(8)
            .margin_right(24)
            .x_label_area_size(44)
            .y_label_area_size(84);
        let mut chart = builder.build_cartesian_2d(sound(x.range), sound(y.range))?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(RGBColor(232, 232, 232))
            .label_style(("sans-serif", 15))
            .y_labels(6)
            .x_desc(x.title)
            .y_desc(y.title)
            .x_label_formatter(x.label)
            .y_label_formatter(y.label)
            .draw()?;
        draw(&mut chart)?;
    }
    Ok(PreEscaped(svg))
}

pub(crate) fn write(path: &Path, title: &str, body: &Markup) -> Result<()> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { h1 { (title) } (body) }
        }
    };
    std::fs::write(path, page.into_string())
        .with_context(|| format!("can't write {}", path.display()))
}
