//! The figures of a replay, as a table or as JSON. All are the simulator's true times.

use std::{
    fmt,
    iter::{once, zip},
    time::Duration,
};

use comfy_table::{CellAlignment, Row, Table, presets};
use itertools::Itertools;
use qslice_drain::Policy;
use qslice_sim::{Device, Replay, Workload};
use serde::Serialize;

use super::checks;
use crate::{text::plain, time::ms};

#[derive(Serialize)]
pub(super) struct Outcome {
    pub(super) device: String,
    round_trip_ms: f64,
    pub(super) quanta: usize,
    pub(super) floor_ms: f64,
    pub(super) arms: Vec<Arm>,
    /// What would help, if quanta were oversized or their cost is uneven.
    advice: Option<String>,
    /// The indices of the jobs that the text shows.
    #[serde(skip)]
    shown: Vec<usize>,
}

#[derive(Serialize)]
pub(super) struct Arm {
    pub(super) policy: String,
    /// The runtime whose rule this is.
    pub(super) peer: Option<&'static str>,
    pub(super) wall_ms: f64,
    wall_over_floor: f64,
    command_buffers: usize,
    probes: u64,
    p99_stop_ms: f64,
    pub(super) max_stop_ms: f64,
    /// What `overruns` and `oversized` are counted against. Without it they are zero.
    bound_ms: Option<f64>,
    overruns: usize,
    oversized: usize,
    latency_hides_bound: bool,
    achievable_stop_ms: Option<f64>,
    jobs: Vec<Job>,
    batches: Vec<Batch>,
    #[serde(skip)]
    bound: Option<Duration>,
    #[serde(skip)]
    pub(super) is_time_bound: bool,
}

#[derive(Serialize)]
struct Job {
    name: String,
    priority: String,
    arrive_ms: f64,
    wall_ms: f64,
}

#[derive(Serialize)]
struct Batch {
    quanta: u64,
    submit_start_ms: f64,
    stop_ms: f64,
}

/// The text has a column for each of this many jobs, the most urgent first.
const JOBS_SHOWN: usize = 6;

impl Arm {
    fn title(&self) -> String {
        match self.peer {
            Some(peer) => format!("{peer}: {}", self.policy),
            None => self.policy.clone(),
        }
    }

    pub(super) fn new(
        peer: Option<&'static str>,
        policy: Policy,
        (workload, replay): (&Workload, &Replay),
        floor: Duration,
        bound: Option<Duration>,
        lists_batches: bool,
    ) -> Self {
        let limit = bound.unwrap_or(Duration::MAX);
        let overruns = replay.overruns(limit);
        let listed: &[_] = if lists_batches { &replay.batches } else { &[] };
        let batches = listed.iter().map(|batch| Batch {
            quanta: batch.pieces,
            submit_start_ms: ms(batch.submit.start),
            stop_ms: ms(batch.stop_time()),
        });
        let late = replay.batches.iter().filter(|it| it.stop_time() > limit);
        let floor = floor.max(Duration::from_nanos(1));
        let jobs = zip(workload.jobs(), &replay.jobs).map(|(plan, job)| Job {
            name: plan.name.clone(),
            priority: plan.priority.to_string(),
            arrive_ms: ms(job.span.start),
            wall_ms: ms(job.span.end - job.span.start),
        });
        Self {
            jobs: jobs.collect(),
            bound,
            policy: policy.to_string(),
            peer,
            wall_ms: ms(replay.wall()),
            wall_over_floor: replay.wall().div_duration_f64(floor),
            command_buffers: replay.batches.len(),
            probes: replay.jobs.iter().map(|job| job.report.probes).sum(),
            p99_stop_ms: ms(replay.p99_stop_time()),
            max_stop_ms: ms(replay.max_stop_time()),
            bound_ms: bound.map(ms),
            overruns,
            oversized: late.count() - overruns,
            latency_hides_bound: replay.report.latency_hides_bound,
            achievable_stop_ms: replay.report.achievable_stop_time.map(ms),
            batches: batches.collect(),
            is_time_bound: policy.bound().is_some(),
        }
    }
}

impl Outcome {
    pub(super) fn new(
        name: String,
        device: Device,
        workload: &Workload,
        floor: Duration,
        arms: Vec<Arm>,
    ) -> Self {
        let oversized = arms.iter().filter(|arm| arm.oversized > 0);
        let bound = oversized.filter_map(|arm| arm.bound).max();
        let overran = arms.iter().any(|arm| arm.is_time_bound && arm.overruns > 0);
        let mut shown: Vec<_> = (0..workload.jobs().len()).collect();
        shown.sort_by_key(|&index| std::cmp::Reverse(workload.jobs()[index].priority));
        shown.truncate(JOBS_SHOWN);
        Self {
            advice: bound
                .and_then(|bound| checks::advice(workload, device.round_trip(), bound))
                .or_else(|| overran.then(|| checks::advice_on_uneven_cost(workload))?),
            shown,
            device: name,
            round_trip_ms: ms(device.round_trip()),
            quanta: workload.rows().len(),
            floor_ms: ms(floor),
            arms,
        }
    }

    fn write_jobs(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let jobs = self.arms.first().map(|arm| &arm.jobs);
        let Some(jobs) = jobs.filter(|jobs| jobs.len() > 1) else {
            return Ok(());
        };
        let heading = |&index: &usize| {
            let Job { name, priority, .. } = &jobs[index];
            format!("{} ({priority})", plain(name))
        };
        let header = once("policy".into()).chain(self.shown.iter().map(heading));
        let rows = self.arms.iter().map(|arm| {
            let wall = |&index: &usize| format!("{:.1}", arm.jobs[index].wall_ms);
            once(arm.title()).chain(self.shown.iter().map(wall))
        });
        f.write_str("\n\nEach job's time from its arrival until its end, in ms:")?;
        write!(f, "\n\n{}", table(header, rows))?;
        if jobs.len() > self.shown.len() {
            write!(f, "\n\n--json has all {} jobs.", jobs.len())?;
        }
        Ok(())
    }
}

fn table(header: impl Into<Row>, rows: impl Iterator<Item = impl Into<Row>>) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(header).add_rows(rows);
    for column in table.column_iter_mut().skip(1) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header = [
            "policy",
            "wall ms",
            "÷ floor",
            "buffers",
            "p99 stop ms",
            "max stop ms",
            "overruns",
            "oversized",
        ];
        let rows = self.arms.iter().map(|arm| {
            let judged = |count: usize| arm.bound_ms.map_or("-".into(), |_| count.to_string());
            [
                arm.title(),
                format!("{:.1}", arm.wall_ms),
                format!("{:.3}", arm.wall_over_floor),
                arm.command_buffers.to_string(),
                format!("{:.1}", arm.p99_stop_ms),
                format!("{:.1}", arm.max_stop_ms),
                judged(arm.overruns),
                judged(arm.oversized),
            ]
        });
        let table = table(header, rows);
        write!(
            f,
            "{} quanta on a simulated {} device with a least round trip of {} ms. The floor is {:.1} ms.\n\n{table}",
            self.quanta,
            plain(&self.device),
            self.round_trip_ms,
            self.floor_ms,
        )?;
        self.write_jobs(f)?;
        if let Some(advice) = &self.advice {
            write!(f, "\n\n{advice}")?;
        }
        let borrowed = self.arms.iter().find(|arm| !arm.is_time_bound);
        if let Some(bound) = borrowed.and_then(|arm| arm.bound_ms) {
            write!(
                f,
                "\n\nPolicies without a bound are judged against {bound} ms."
            )?;
        }
        let kept = self
            .arms
            .iter()
            .filter_map(|arm| Some((arm, arm.achievable_stop_ms?)));
        for (index, (arm, time)) in kept.enumerate() {
            if index == 0 {
                f.write_str("\n\nWhere the delay leaves less than half the bound, the stop time that can be kept is longer:")?;
            }
            write!(f, "\n  {time:.1} ms under {}", arm.policy)?;
        }
        let hidden = self.arms.iter().filter(|arm| arm.latency_hides_bound);
        let hidden = hidden.map(|arm| &arm.policy).join(" and ");
        if !hidden.is_empty() {
            write!(
                f,
                "\n\nUnder {hidden} the delay alone is near the bound or above it, so the bound can't be \
                 confirmed. Each batch was held to it by prediction.",
            )?;
        }
        Ok(())
    }
}
