//! Reads the workload format.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use qslice_drain::Priority;
use qslice_sim::{Cost, Workload};

use crate::{
    inputs::read_text,
    sheet::{LabelCount, Row, Sheet, check_version, refuse_total},
};

const COLUMNS: [&str; 12] = [
    "kind",
    "gpu_ms",
    "work",
    "dispatches",
    "host_ms",
    "items",
    "wait",
    "job",
    "priority",
    "arrive_ms",
    "profile",
    "order",
];
/// How many of them each version of the format has.
const COLUMNS_OF_VERSION: [usize; 3] = [5, 10, 12];
const MAX_MIB: u64 = 512;
/// A recording holds this many quanta. With a batch for each, a replay stays under 2 GB.
pub(super) const MAX_ROWS: usize = 4_000_000;
/// A row with a profile takes thousands of steps to replay.
const MAX_PROFILES: usize = 20_000;
const MAX_JOBS: usize = 100_000;
/// Each policy's outcome repeats a job's name.
const LONGEST_JOB_NAME: usize = 256;
/// A day.
const LONGEST_MS: f64 = 86_400_000.0;

pub(super) fn read(path: &Path) -> Result<Workload> {
    let text = read_text(path, MAX_MIB)?;
    let version = check_version(&text, "workload", 3)?;
    let sheet = Sheet::new(&text, &COLUMNS[..2])?;
    sheet.check_length(MAX_ROWS)?;
    let [
        kind,
        gpu,
        work,
        dispatches,
        host,
        items,
        wait,
        job,
        priority,
        arrival,
        profile,
        order,
    ] = sheet.first_columns(&COLUMNS[..COLUMNS_OF_VERSION[version as usize - 1]])?;

    let (mut workload, mut sum) = (Workload::new(), Duration::ZERO);
    let (mut has_priority, mut labels, mut profiles) = (Vec::new(), LabelCount::default(), 0);
    sheet.for_each_row(|row| {
        ensure!(workload.rows().len() < MAX_ROWS, "the limit is {MAX_ROWS} quanta");
        let text = |column| row.optional(column);
        labels.add(text(kind))?;
        let cost = Cost::new(time(row, gpu)?.context("gpu_ms is empty")?)
            .host(time(row, host)?.unwrap_or_default())
            .dispatches(row.count(dispatches, 1_000_000)?.unwrap_or(1) as u32);
        refuse_total(text(kind), cost.gpu.as_secs_f64(), sum.as_secs_f64())?;
        sum += cost.gpu;

        let (name, known) = (text(job), workload.jobs().len());
        let (priority, arrival) = (read_priority(text(priority))?, time(row, arrival)?);
        workload.select_job(name);
        let (work, items) = (row.count(work, u64::MAX)?, row.count(items, u64::MAX)?);
        workload.push_divisible(text(kind), work.unwrap_or(0), cost, items.unwrap_or(1));
        if !text(profile).is_empty() {
            profiles += 1;
            ensure!(profiles <= MAX_PROFILES, "the limit is {MAX_PROFILES} rows with a profile");
            workload.vary(&read_profile(text(profile))?);
        }
        if read_order(text(order))? {
            workload.scatter();
        }
        if read_wait(text(wait))? {
            workload.wait();
        }
        let (jobs, index) = (workload.jobs().len(), workload.rows().last().map_or(0, |row| row.job));
        if jobs > known {
            ensure!(name.len() <= LONGEST_JOB_NAME, "the limit for the name of a job is {LONGEST_JOB_NAME} bytes");
            ensure!(jobs <= MAX_JOBS, "the limit is {MAX_JOBS} jobs");
            ensure!(
                known == 0 || !(name.is_empty() || workload.jobs()[0].name.is_empty()),
                "some rows name a job and some don't: name it in every row"
            );
            workload.select_job(name).arrival = arrival.unwrap_or_default();
            has_priority.push(false);
        }
        if let Some(priority) = priority {
            let before = std::mem::replace(&mut workload.select_job(name).priority, priority);
            let was_given = std::mem::replace(&mut has_priority[index], true);
            ensure!(
                !was_given || before == priority,
                "priority is {priority}, and an earlier row of its job has {before}: a job has only one"
            );
        }
        Ok(())
    })?;
    ensure!(!workload.rows().is_empty(), "it has a header and no quanta");
    Ok(workload)
}

fn read_profile(text: &str) -> Result<Vec<u32>> {
    let weights: Option<Vec<u32>> = text.split_whitespace().map(|it| it.parse().ok()).collect();
    let weights = weights.filter(|it| it.iter().any(|&weight| weight > 0));
    weights.context(
        "a profile must be whole numbers with spaces between, such as 1 1 40, and not all zero",
    )
}

/// Whether the items are scattered.
fn read_order(text: &str) -> Result<bool> {
    Ok(match &*text.to_ascii_lowercase() {
        "scattered" => true,
        "sequential" | "" => false,
        _ => bail!("order is {text:?}, and must be sequential or scattered"),
    })
}

fn time(row: &Row<'_>, column: Option<usize>) -> Result<Option<Duration>> {
    let ms = row.number(column, LONGEST_MS)?;
    Ok(ms.map(|ms| Duration::from_secs_f64(ms / 1e3)))
}

fn read_priority(text: &str) -> Result<Option<Priority>> {
    Ok(Some(match &*text.to_ascii_lowercase() {
        "" => return Ok(None),
        "low" => Priority::Low,
        "normal" => Priority::Normal,
        "high" => Priority::High,
        _ => bail!("priority is {text:?}, and must be low, normal or high"),
    }))
}

fn read_wait(text: &str) -> Result<bool> {
    Ok(match &*text.to_ascii_lowercase() {
        "1" | "1.0" | "true" | "yes" => true,
        "0" | "0.0" | "false" | "no" | "" => false,
        _ => bail!("wait is {text:?}, and must be 1 or 0, true or false, or yes or no"),
    })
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

    #[test]
    fn the_third_frozen_sample_is_read_whole() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/workload-3.csv");
        let workload = read(path.as_ref()).unwrap();
        let rows = workload
            .rows()
            .iter()
            .map(|row| (&*row.kind, row.items, &*row.profile, row.is_scattered));
        assert_eq!(
            rows.collect::<Vec<_>>(),
            [
                ("picture", 14_400, &[1, 1, 1, 400][..], true),
                ("list", 500, &[3, 4], false),
                ("blur", 1, &[], false)
            ]
        );
    }

    #[test]
    fn the_second_frozen_sample_is_read_whole() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/workload-2.csv");
        let workload = read(path.as_ref()).unwrap();
        let rows = workload
            .rows()
            .iter()
            .map(|row| (&*row.kind, row.items, row.wait, row.job));
        assert_eq!(
            rows.collect::<Vec<_>>(),
            [
                ("matmul", 1, true, 0),
                ("norm, \"rms\"", 1, false, 0),
                ("bake", 500, false, 0),
                ("attention", 1, false, 1)
            ]
        );
        let jobs = workload
            .jobs()
            .iter()
            .map(|job| (&*job.name, job.priority, job.arrival.as_millis()));
        assert_eq!(
            jobs.collect::<Vec<_>>(),
            [("1", Priority::Low, 0), ("2", Priority::High, 50)]
        );
    }
}
