//! The picture of measured frame times in the README.

use std::fmt::{self, Write};

use crate::{measure::Figures, ticks::PERIOD};

const SHOWN_MS: f64 = 3000.0;
const LEFT: f64 = 70.0;
const WIDTH: f64 = 770.0;
/// The height of a factor of ten, of which a panel has three.
const DECADE: f64 = 30.0;

/// Each frame is a bar that is as wide as it took, on a logarithmic scale of the same time.
fn panel(svg: &mut String, bottom: f64, title: &str, color: &str, times: &[f64]) -> fmt::Result {
    let (period, top) = (PERIOD.as_secs_f64() * 1e3, bottom - 3.0 * DECADE);
    let y = |ms: f64| bottom - DECADE * ms.log10().clamp(0.0, 3.0);
    let x = |ms: f64| LEFT + WIDTH * ms.min(SHOWN_MS) / SHOWN_MS;
    let title_y = top - 10.0;
    writeln!(
        svg,
        r#"<text x="{LEFT}" y="{title_y}" font-weight="bold">{title}</text>"#
    )?;
    write!(svg, r#"<path fill="{color}" d=""#)?;
    let mut start = 0.0;
    for &ms in times {
        if start < SHOWN_MS {
            let (left, right) = (x(start), x(start + ms).max(x(start) + 2.0));
            write!(svg, "M{left:.1} {bottom}V{:.1}H{right:.1}V{bottom}z", y(ms))?;
        }
        start += period * (ms / period).ceil();
    }
    writeln!(svg, r#""/>"#)?;
    for (ms, label) in [(1.0, "1 ms"), (period, "16.7 ms"), (1000.0, "1 s")] {
        let (y, text_x) = (y(ms), LEFT - 6.0);
        let line =
            format!(r##"<path d="M{LEFT} {y:.1}h{WIDTH}" stroke="#777" stroke-dasharray="3 4"/>"##);
        let place = format!(r#"x="{text_x}" y="{:.1}" text-anchor="end""#, y + 4.0);
        writeln!(
            svg,
            r##"{line}<text {place} font-size="13" fill="#555">{label}</text>"##
        )?;
    }
    Ok(())
}

pub fn plot(figures: &Figures) -> Result<String, fmt::Error> {
    let mut svg = String::from(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 290" width="860" font-family="sans-serif" font-size="15" role="img">
<title>The time of each of egui's frames beside heavy compute work, with and without qslice</title>
<rect width="860" height="290" fill="#fff"/>
"##,
    );
    let percent = |share: f64| (100.0 * share).round();
    let plain = format!(
        "One queue: {}% of frames are on time",
        percent(figures.plain_frames_on_time)
    );
    let wrapped = format!(
        "With a background queue: {}% are on time",
        percent(figures.frames_on_time)
    );
    panel(
        &mut svg,
        122.0,
        &plain,
        "#d55e00",
        &figures.plain_frame_ms_under_load,
    )?;
    panel(&mut svg, 255.0, &wrapped, "#0072b2", &figures.frame_ms)?;
    let adapter = figures.adapter.replace('&', "&amp;").replace('<', "&lt;");
    let caption =
        format!("Three seconds of egui's frames at 60 Hz beside heavy compute work, on {adapter}");
    writeln!(
        svg,
        r##"<text x="{LEFT}" y="279" font-size="13" fill="#555">{caption}</text>"##
    )?;
    Ok(svg + "</svg>\n")
}
