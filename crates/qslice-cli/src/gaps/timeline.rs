//! Reads the timeline format.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail, ensure};
use qslice_trace::{Buffer, Source, Timeline};

use super::FORMATS;
use crate::sheet::{LabelCount, Row, Sheet, check_version, refuse_total};

const COLUMNS: [&str; 11] = [
    "submit_start_ms",
    "submit_end_ms",
    "gpu_start_ms",
    "gpu_end_ms",
    "label",
    "iteration",
    "requested_idle_ms",
    "dropped_after",
    "host_start_ms",
    "host_end_ms",
    "thread",
];
/// A row that has both a buffer and a span counts twice.
const MAX_ROWS: usize = 10_000_000;
/// The limit leaves room for milliseconds since 1970.
const LATEST: f64 = 1e14;

fn span(row: &Row<'_>, name: &str, columns: [Option<usize>; 2]) -> Result<Option<Range<f64>>> {
    let time = |column| row.within(column, -LATEST..=LATEST);
    match (time(columns[0])?, time(columns[1])?) {
        (Some(start), Some(end)) => Ok(Some(start..end)),
        (None, None) => Ok(None),
        _ => bail!("it has only one of {name}_start_ms and {name}_end_ms"),
    }
}

pub(super) fn read(text: &str) -> Result<Timeline> {
    check_version(text, "timeline", 2)?;
    let sheet = Sheet::new(text, &COLUMNS[..2]).map_err(|error| anyhow!("{error}. {FORMATS}"))?;
    sheet.check_length(MAX_ROWS)?;
    let mut timeline = Timeline::new();
    let mut preamble = sheet.preamble.iter();
    if let Some(ms) = preamble.find_map(|line| line.strip_prefix("# clock error ms ")) {
        let (mut source, problem) = (Source::default(), format!("the clock error is {ms:?}"));
        source.clock_error_ms = Some(ms.parse().context(problem)?);
        timeline.set_source(source);
    }
    let [
        submit_start,
        submit_end,
        gpu_start,
        gpu_end,
        label,
        iteration,
        idle,
        dropped,
        host_start,
        host_end,
        thread,
    ] = sheet.columns(COLUMNS)?;
    let (mut rows, mut sum, mut labels) = (0, 0.0, LabelCount::default());
    sheet.for_each_row(|row| {
        let label = row.optional(label);
        labels.add(label)?;
        let submit = span(row, "submit", [submit_start, submit_end])?;
        let host = span(row, "host", [host_start, host_end])?;
        let gpu = span(row, "gpu", [gpu_start, gpu_end])?;
        rows += usize::from(submit.is_some()) + usize::from(host.is_some());
        ensure!(
            rows <= MAX_ROWS,
            "the limit is {MAX_ROWS} rows of buffers and spans"
        );
        if let Some(host) = host.clone() {
            ensure!(
                host.start <= host.end,
                "its host work ends before it starts"
            );
            let thread = row.count(thread, u32::MAX.into())?.unwrap_or_default();
            timeline.push_span(thread as u32, label, host);
        }
        let Some(submit) = submit else {
            ensure!(
                host.is_some() && gpu.is_none(),
                "it has no submit_start_ms and submit_end_ms"
            );
            return Ok(());
        };
        refuse_total(label, submit.start, sum)?;
        sum += submit.start;
        let mut buffer = Buffer::new(submit);
        (buffer.gpu, buffer.iteration) = (gpu, row.count(iteration, u64::MAX)?);
        buffer.requested_idle_ms = row.number(idle, LATEST)?.unwrap_or_default();
        buffer.dropped_after = row.count(dropped, u32::MAX.into())?.unwrap_or_default() as u32;
        timeline.push(label, buffer);
        Ok(())
    })?;
    ensure!(
        timeline.buffers().len() > 0,
        "it has a header and no command buffers"
    );
    Ok(timeline)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_frozen_samples_lose_nothing_when_they_are_read_and_written_again() {
        for version in 1..=2 {
            let path = format!(
                "{}/tests/data/timeline-{version}.csv",
                env!("CARGO_MANIFEST_DIR")
            );
            let (text, mut csv) = (std::fs::read_to_string(path).unwrap(), Vec::new());
            read(&text).unwrap().write_csv(&mut csv).unwrap();
            assert_eq!(str::from_utf8(&csv).unwrap(), text);
        }
    }
}
