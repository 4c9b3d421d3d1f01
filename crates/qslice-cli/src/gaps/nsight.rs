//! Reads the GPU trace of Nsight Systems, as `nsys stats --report cuda_gpu_trace --format csv` writes it.

use anyhow::{Context, Result, ensure};
use qslice_trace::Platform;

use super::kernels::Trace;
use crate::{sheet::Sheet, time::nanoseconds};

/// The limit leaves room for nanoseconds since 1970.
const LATEST: f64 = 1e19;
const COMMAND: &str = "nsys stats --report cuda_gpu_trace --format csv";

/// The column with this name and a unit of time, and that unit's length in ms.
fn time_column(sheet: &Sheet<'_>, name: &str) -> Result<(usize, f64)> {
    let found = sheet.names().find_map(|(column, title)| {
        let unit = title.strip_prefix(name)?.trim_start_matches(['_', ':']);
        // `--timeunit` chooses the unit, and older versions write `nsec` for `ns`.
        Some((column, nanoseconds(&unit.replace("sec", "s"))? / 1e6))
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
    let start = time_column(&sheet, "start")?;
    let length = time_column(&sheet, "duration")?;
    let (name, device) = (sheet.column("name")?, sheet.column("device")?);
    let mut trace = Trace::new(Platform::Cuda);
    sheet.for_each_row(|row| {
        let ms = |(column, unit): (usize, f64)| {
            let number = row.number(Some(column), LATEST)?;
            anyhow::Ok(unit * number.with_context(|| format!("{} is empty", sheet.titles[column]))?)
        };
        // A device is written like "NVIDIA A100 (0)".
        let device = row
            .optional(device)
            .trim_end_matches(')')
            .rsplit('(')
            .next();
        let device = device.and_then(|number| number.parse().ok());
        let (name, time) = (row.optional(name), ms(start)?);
        let time = time..time + ms(length)?;
        trace.add_kernel(name, device.unwrap_or(0), None, time)
    })?;
    Ok(Some(trace))
}
