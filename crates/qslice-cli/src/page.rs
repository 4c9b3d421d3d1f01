//! Self-contained HTML pages. The template engine escapes all text, and charts hold only numbers.

use std::{ops::Range, path::Path};

use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use plotters::{coord::types::RangedCoordf64, prelude::*};

use crate::{outputs, text::short};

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

/// A filled bar between two corners.
pub(crate) fn bar(x: Range<f64>, y: Range<f64>, index: usize) -> Rectangle<(f64, f64)> {
    Rectangle::new([(x.start, y.start), (x.end, y.end)], colour(index).filled())
}

/// One axis of a chart.
pub(crate) struct Axis<'a> {
    title: &'a str,
    range: Range<f64>,
    label: Box<dyn Fn(&f64) -> String + 'a>,
}

impl<'a> Axis<'a> {
    /// An axis whose ticks are labelled with their values.
    pub(crate) fn new(title: &'a str, range: Range<f64>) -> Self {
        let label = Box::new(|at: &f64| short(*at));
        Self {
            title,
            range,
            label,
        }
    }

    pub(crate) fn labels(mut self, label: impl Fn(f64) -> String + 'a) -> Self {
        self.label = Box::new(move |at| label(*at));
        self
    }

    /// Labels only the ticks at whole numbers.
    pub(crate) fn whole_labels(self, label: impl Fn(f64) -> Option<String> + 'a) -> Self {
        self.labels(move |at| label(at).filter(|_| at.fract() == 0.0).unwrap_or_default())
    }
}

/// Draws a chart's axes and its grid, with up to `x_ticks` ticks along the bottom.
pub(crate) fn axes<'a, 'b>(
    builder: &mut ChartBuilder<'a, '_, SVGBackend<'b>>,
    [x, y]: [Axis<'_>; 2],
    x_ticks: usize,
) -> Result<Chart<'a, 'b>> {
    // The search for ticks never ends on a range that is empty or not finite.
    let sound = |Range { start, end }: Range<f64>| {
        let is_sound = (end - start).is_finite() && end - start > 1e-9 * start.abs().max(1e-9);
        if is_sound { start..end } else { 0.0..1.0 }
    };
    builder.x_label_area_size(44);
    let mut chart = builder.build_cartesian_2d(sound(x.range), sound(y.range))?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(RGBColor(232, 232, 232))
        .label_style(("sans-serif", 15))
        .x_labels(x_ticks)
        .y_labels(6)
        .x_desc(x.title)
        .y_desc(y.title)
        .x_label_formatter(&x.label)
        .y_label_formatter(&y.label)
        .draw()?;
    Ok(chart)
}

/// A chart as wide as a page.
pub(crate) fn chart(
    height: u32,
    x: Axis<'_>,
    y: Axis<'_>,
    draw: impl FnOnce(&mut Chart<'_, '_>) -> Result<()>,
) -> Result<Markup> {
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, (920, height)).into_drawing_area();
        let mut builder = ChartBuilder::on(&area);
        builder.margin(8).margin_right(24).y_label_area_size(84);
        draw(&mut axes(&mut builder, [x, y], 11)?)?;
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
    outputs::write(path, &page.into_string())
}
