//! The figures of a replay, as a table or as JSON. All are the simulator's true times.

use std::{fmt, time::Duration};

use comfy_table::{CellAlignment, Table, presets};
use qslice_drain::Policy;
use qslice_sim::{Device, Replay, Workload};
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct Outcome {
    pub(super) device: String,
    round_trip_ms: f64,
    pub(super) quanta: usize,
    pub(super) floor_ms: f64,
    pub(super) arms: Vec<Arm>,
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
    batches: Vec<Batch>,
    #[serde(skip)]
    pub(super) is_time_bound: bool,
}

#[derive(Serialize)]
struct Batch {
    quanta: u64,
    submit_start_ms: f64,
    stop_ms: f64,
}

fn ms(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

impl Arm {
    pub(super) fn new(
        peer: Option<&'static str>,
        policy: Policy,
        replay: &Replay,
        floor: Duration,
        bound: Option<Duration>,
    ) -> Self {
        let limit = bound.unwrap_or(Duration::MAX);
        let overruns = replay.overruns(limit);
        let batches = replay.batches.iter().map(|batch| Batch {
            quanta: batch.pieces,
            submit_start_ms: ms(batch.submit.start),
            stop_ms: ms(batch.stop_time()),
        });
        Self {
            policy: policy.to_string(),
            peer,
            wall_ms: ms(replay.wall()),
            wall_over_floor: replay
                .wall()
                .div_duration_f64(floor.max(Duration::from_nanos(1))),
            command_buffers: replay.batches.len(),
            probes: replay.report.probes,
            p99_stop_ms: ms(replay.p99_stop_time()),
            max_stop_ms: ms(replay.max_stop_time()),
            bound_ms: bound.map(ms),
            overruns,
            oversized: replay
                .batches
                .iter()
                .filter(|batch| batch.stop_time() > limit)
                .count()
                - overruns,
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
        Self {
            device: name,
            round_trip_ms: ms(device.round_trip()),
            quanta: workload.rows().len(),
            floor_ms: ms(floor),
            arms,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header([
            "policy",
            "wall ms",
            "÷ floor",
            "buffers",
            "p99 stop ms",
            "max stop ms",
            "overruns",
            "oversized",
        ]);
        for arm in &self.arms {
            let judged = |count: usize| arm.bound_ms.map_or("-".into(), |_| count.to_string());
            table.add_row([
                arm.peer
                    .map_or(arm.policy.clone(), |peer| format!("{peer}: {}", arm.policy)),
                format!("{:.1}", arm.wall_ms),
                format!("{:.3}", arm.wall_over_floor),
                arm.command_buffers.to_string(),
                format!("{:.1}", arm.p99_stop_ms),
                format!("{:.1}", arm.max_stop_ms),
                judged(arm.overruns),
                judged(arm.oversized),
            ]);
        }
        for column in table.column_iter_mut().skip(1) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        write!(
            f,
            "{} quanta on a simulated {} device with a least round trip of {} ms. The floor is {:.1} ms.\n\n{table}",
            self.quanta,
            self.device.replace(char::is_control, " "),
            self.round_trip_ms,
            self.floor_ms,
        )?;
        let borrowed = self.arms.iter().find(|arm| !arm.is_time_bound);
        if let Some(bound) = borrowed.and_then(|arm| arm.bound_ms) {
            write!(
                f,
                "\n\nPolicies without a bound are judged against {bound} ms."
            )?;
        }
        for (index, (arm, time)) in self
            .arms
            .iter()
            .filter_map(|arm| Some((arm, arm.achievable_stop_ms?)))
            .enumerate()
        {
            if index == 0 {
                f.write_str("\n\nWhere the delay leaves less than half the bound, the stop time that can be kept is longer:")?;
            }
            write!(f, "\n  {time:.1} ms under {}", arm.policy)?;
        }
        let hidden = self.arms.iter().filter(|arm| arm.latency_hides_bound);
        let hidden: Vec<&str> = hidden.map(|arm| arm.policy.as_str()).collect();
        if !hidden.is_empty() {
            write!(
                f,
                "\n\nUnder {} the delay alone is near the bound or above it, so the bound can't be \
                 confirmed. The work in flight was held to it by prediction.",
                hidden.join(" and "),
            )?;
        }
        Ok(())
    }
}
