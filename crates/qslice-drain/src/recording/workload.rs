//! A recording as a workload: jobs of whole quanta, with the slices of each joined again.

use std::time::Duration;

use super::{Recorded, Recording};
use crate::Priority;

/// One job of a [`Recording`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RecordedJob<'a> {
    /// Its priority.
    pub priority: Priority,
    /// When it began, counted from the first job's start.
    pub arrival: Duration,
    /// Its quanta, in order.
    pub quanta: Vec<RecordedQuantum<'a>>,
}

/// A whole quantum, with the sums of its slices.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RecordedQuantum<'a> {
    /// What its slices add up to.
    pub sums: Recorded<'a>,
    /// The granules that it can be cut into.
    pub items: u64,
    /// Whether the program waited for it before it went on.
    pub waited_for: bool,
}

impl Recording {
    /// The jobs of which anything is known to have run.
    pub fn jobs(&self) -> Vec<RecordedJob<'_>> {
        let pieces = self.quanta();
        let starts = self.jobs.iter().filter(|job| job.row < pieces.len());
        let origin = starts
            .clone()
            .map(|job| job.moment)
            .min()
            .unwrap_or_default();
        let ends = starts
            .clone()
            .skip(1)
            .map(|job| job.row)
            .chain([pieces.len()]);
        let mut jobs: Vec<RecordedJob<'_>> = Vec::new();
        for (start, end) in starts.zip(ends) {
            let earlier = jobs.pop_if(|job| start.follows && job.priority == start.priority);
            let (arrival, mut quanta) = earlier
                .map_or((start.moment - origin, Vec::new()), |job| {
                    (job.arrival, job.quanta)
                });
            quanta
                .last_mut()
                .into_iter()
                .for_each(|last| last.waited_for = true);
            for (row, &piece) in self.rows[start.row..end]
                .iter()
                .zip(&pieces[start.row..end])
            {
                let (items, waited_for) = (row.piece.granules.max(1), row.waited_for);
                match quanta.last_mut().filter(|_| row.piece.continues) {
                    Some(whole) => {
                        whole.sums.work = whole.sums.work.saturating_add(piece.work);
                        whole.sums.gpu += piece.gpu;
                        whole.sums.host += piece.host;
                        (whole.items, whole.waited_for) = (whole.items + items, waited_for);
                    }
                    None => quanta.push(RecordedQuantum {
                        sums: piece,
                        items,
                        waited_for,
                    }),
                }
            }
            // Every job waits for its last quantum.
            quanta
                .last_mut()
                .into_iter()
                .for_each(|last| last.waited_for = false);
            jobs.push(RecordedJob {
                priority: start.priority,
                arrival,
                quanta,
            });
        }
        jobs
    }

    /// Writes it in the workload format that `qslice replay` reads.
    #[cfg(feature = "csv")]
    pub fn write_csv(&self, mut out: impl std::io::Write) -> std::io::Result<()> {
        writeln!(out, "# qslice workload 2")?;
        let mut csv = csv::Writer::from_writer(out);
        let header = "kind,work,dispatches,gpu_ms,host_ms,items,wait,job,priority,arrive_ms";
        csv.write_record(header.split(','))?;
        let ms = |time: Duration| (time.as_nanos() as f64 / 1e6).to_string();
        for (number, job) in (1_u64..).zip(self.jobs()) {
            let (name, mut start) = (
                number.to_string(),
                [job.priority.to_string(), ms(job.arrival)],
            );
            for RecordedQuantum {
                sums,
                items,
                waited_for,
            } in job.quanta
            {
                let [work, dispatches, items, wait] =
                    [sums.work, sums.dispatches.into(), items, waited_for.into()]
                        .map(|it| it.to_string());
                let ([priority, arrival], [gpu, host]) =
                    (std::mem::take(&mut start), [sums.gpu, sums.host].map(ms));
                csv.write_record([
                    &*crate::spreadsheet::escape(sums.kind),
                    &work,
                    &dispatches,
                    &gpu,
                    &host,
                    &items,
                    &wait,
                    &name,
                    &priority,
                    &arrival,
                ])?;
            }
        }
        csv.flush()
    }
}
