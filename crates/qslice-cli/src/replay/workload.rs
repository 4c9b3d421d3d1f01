//! Reads the workload format.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use qslice_sim::{Cost, Workload};

use crate::{
    inputs::read_text,
    sheet::{Sheet, check_version, refuse_total},
};

const COLUMNS: [&str; 5] = ["kind", "gpu_ms", "work", "dispatches", "host_ms"];
const MOST_ROWS: usize = 10_000_000;
/// A day.
const LONGEST_MS: f64 = 86_400_000.0;

pub(super) fn read(path: &Path) -> Result<Workload> {
    let text = read_text(path)?;
    check_version(&text, "workload", 1)?;
    let sheet = Sheet::new(&text, &COLUMNS[..2])?;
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
        refuse_total(row.text(kind), cost.gpu.as_secs_f64(), sum.as_secs_f64())?;
        sum += cost.gpu;
        let work = row.count(work, u64::MAX)?.unwrap_or(0);
        workload.push(row.text(kind), work, cost);
        Ok(())
    })?;
    ensure!(!workload.rows().is_empty(), "it has a header and no quanta");
    Ok(workload)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A replay's figures don't show the kinds or the work, so this looks at the rows themselves.
    #[test]
    fn the_frozen_sample_is_read_whole() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/workload-1.csv");
        let workload = read(path.as_ref()).unwrap();
        let rows = workload.rows().iter().map(|row| {
            let [gpu, host] = [row.cost.gpu, row.cost.host].map(|time| time.as_nanos());
            (&*row.kind, row.work, row.cost.dispatches, gpu, host)
        });
        assert_eq!(
            rows.collect::<Vec<_>>(),
            [
                ("matmul", 28_588_376_064, 3, 1_500_000, 250_000),
                ("norm, \"rms\"", 0, 1, 125_000, 0),
                ("matmul", 1000, 3, 2_000_000, 0),
                ("attention", 100, 2, 375_000, 1_500_000),
            ]
        );
    }
}
