//! Reads the GPU trace of Nsight Systems, as `nsys stats --report cuda_gpu_trace --format csv` writes it.

use anyhow::{Context, Result, ensure};
use qslice_trace::Platform;

use super::kernels::Trace;
use crate::sheet::Sheet;

/// Each with its length in ms. `--timeunit` chooses one, and older versions have the longer names.
const UNITS: [(&str, f64); 10] = [
    ("ns", 1e-6),
    ("nsec", 1e-6),
    ("us", 1e-3),
    ("µs", 1e-3),
    ("μs", 1e-3),
    ("usec", 1e-3),
    ("ms", 1.0),
    ("msec", 1.0),
    ("s", 1e3),
    ("sec", 1e3),
];
/// Room for nanoseconds since 1970.
const LATEST: f64 = 1e19;
const COMMAND: &str = "nsys stats --report cuda_gpu_trace --format csv";

/// The column with this name and a unit of time, and that unit's length.
fn time_column(sheet: &Sheet<'_>, name: &str) -> Result<(usize, f64)> {
    let found = sheet.names().find_map(|(column, title)| {
        let unit = title.strip_prefix(name)?.trim_start_matches(['_', ':']);
        Some((column, UNITS.iter().find(|it| it.0 == unit)?.1))
    });
    found.with_context(|| {
        format!("it has no column {name:?} with a unit of time: write it with {COMMAND}")
    })
}

/// `None` if the text has no such header.
pub(super) fn read(text: &str) -> Result<Option<Trace>> {
    let Ok(sheet) = Sheet::new(text, &["corrid", "name"]) else {
        return Ok(None);
    };
    ensure!(
        sheet.column("tid")?.is_none(),
        "it has the calls of the host's threads, and not the GPU's work: write it with {COMMAND}"
    );
    let (start, length) = (
        time_column(&sheet, "start")?,
        time_column(&sheet, "duration")?,
    );
    let (name, device) = (sheet.column("name")?, sheet.column("device")?);
    let mut trace = Trace::new(Platform::Cuda);
    sheet.for_each_row(|row| {
        let ms = |(column, unit): (usize, f64)| {
            let number = row.number(Some(column), LATEST)?;
            anyhow::Ok(unit * number.with_context(|| format!("{} is empty", sheet.titles[column]))?)
        };
        // A device is written like "NVIDIA A100 (0)".
        let device = device.and_then(|column| {
            let number = row.text(column).trim_end_matches(')').rsplit('(').next();
            number?.parse().ok()
        });
        let (name, time) = (name.map_or("", |it| row.text(it)), ms(start)?);
        let time = time..time + ms(length)?;
        trace.add_kernel(name, device.unwrap_or(0), None, time)
    })?;
    Ok(Some(trace))
}
