//! Reads the workload format.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use qslice_sim::{Cost, Workload};

use crate::sheet::{Sheet, read_text};

const COLUMNS: [&str; 5] = ["kind", "gpu_ms", "work", "dispatches", "host_ms"];
const TOTALS: [&str; 3] = ["total", "totals", "sum"];
const VERSION: u32 = 1;
const MOST_ROWS: usize = 10_000_000;
/// A day.
const LONGEST_MS: f64 = 86_400_000.0;

pub(super) fn read(path: &Path) -> Result<Workload> {
    let text = read_text(path)?;
    let sheet = Sheet::new(&text, &COLUMNS[..2])?;
    for line in &sheet.preamble {
        if let Some(version) = line.strip_prefix("# qslice workload ") {
            ensure!(
                version.parse() == Ok(VERSION),
                "it is in version {version:?} of the workload format, and this qslice reads version {VERSION}",
            );
        }
    }
    let [kind, gpu, work, dispatches, host] = sheet.columns(COLUMNS)?;
    let kind = kind.unwrap_or_default();

    let time = |ms: f64| Duration::from_secs_f64(ms / 1e3);
    let (mut workload, mut sum) = (Workload::new(), Duration::ZERO);
    sheet.for_each_row(|row| {
        ensure!(
            workload.rows().len() < MOST_ROWS,
            "the limit is {MOST_ROWS} quanta"
        );
        let cost = Cost::new(time(
            row.number(gpu, LONGEST_MS)?.context("gpu_ms is empty")?,
        ))
        .host(time(row.number(host, LONGEST_MS)?.unwrap_or(0.0)))
        .dispatches(row.count(dispatches, 1_000_000)?.unwrap_or(1) as u32);
        let is_total = TOTALS
            .iter()
            .any(|name| row.text(kind).eq_ignore_ascii_case(name));
        ensure!(
            !(is_total && workload.rows().len() > 1 && cost.gpu.abs_diff(sum) <= sum / 1000),
            "this row is the total of those above it, not a quantum: remove it, or give it \
             another kind",
        );
        sum += cost.gpu;
        let work = row.count(work, u64::MAX)?.unwrap_or(0);
        workload.push(row.text(kind), work, cost);
        Ok(())
    })?;
    ensure!(!workload.rows().is_empty(), "it has a header and no quanta");
    Ok(workload)
}
