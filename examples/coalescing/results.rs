//! The arms' figures, as a table or as JSON.

use std::fmt;

use comfy_table::{CellAlignment, Table, presets};
use qslice::{
    Policy, bits,
    trial::{Outcome, Receipt},
};
use qslice_workloads::{dit::Scale, experiment::Run, rounds::ms};
use serde::Serialize;

#[derive(Default, Serialize)]
pub(crate) struct Results {
    adapter: String,
    scale: String,
    pub(crate) cancelled: bool,
    compared_words: u64,
    mismatches: u64,
    arms: Vec<Arm>,
    segment: Option<String>,
    trial: Option<Outcome>,
    /// The fastest arm whose p99 stop time is within the tightest bound among the arms.
    fastest_within_bound: Option<String>,
    /// Known only on the simulator.
    true_speedups: Option<Vec<f64>>,
    #[serde(skip)]
    reference: Vec<f32>,
}

#[derive(Serialize)]
struct Arm {
    policy: String,
    quanta: u64,
    dispatches: u64,
    multiply_adds: u128,
    command_buffers: u64,
    drains: u64,
    max_batch_dispatches: u64,
    max_batch_multiply_adds: u128,
    requested_idle_ms: f64,
    observed_idle_ms: f64,
    wall_ms: f64,
    stage_ms: f64,
    submit_through_drain_ms: f64,
    p99_stop_ms: f64,
    max_stop_ms: f64,
    bound_ms: Option<f64>,
    overruns: u64,
    oversized: u64,
    unconfirmed: u64,
    descriptor_digest: String,
    sha256: String,
    non_finite: u64,
    nonzero: u64,
    max_abs: f64,
}

impl Results {
    pub(crate) fn new(adapter: String, scale: Scale) -> Self {
        Self {
            adapter,
            scale: scale.to_string(),
            ..Self::default()
        }
    }

    pub(crate) fn add(
        &mut self,
        policy: Policy,
        Run {
            report,
            result: latent,
            stage,
        }: Run,
    ) {
        let statistics = bits::statistics(&latent);
        self.arms.push(Arm {
            policy: policy.to_string(),
            quanta: report.tally.quanta,
            dispatches: report.tally.dispatches,
            multiply_adds: report.tally.work,
            command_buffers: report.command_buffers,
            drains: report.drains,
            max_batch_dispatches: report.largest_batch.dispatches,
            max_batch_multiply_adds: report.largest_batch.work,
            requested_idle_ms: ms(report.idle.requested),
            observed_idle_ms: ms(report.idle.observed),
            wall_ms: ms(report.wall),
            stage_ms: ms(stage),
            submit_through_drain_ms: ms(report.submit_through_drain),
            p99_stop_ms: ms(report.stop_times.p99()),
            max_stop_ms: ms(report.stop_times.max()),
            bound_ms: report.bound.map(ms),
            overruns: report.overruns,
            oversized: report.oversized,
            unconfirmed: report.unconfirmed,
            descriptor_digest: format!("{:016x}", report.digest),
            sha256: bits::sha256(&latent).to_string(),
            non_finite: statistics.non_finite(),
            nonzero: statistics.nonzero(),
            max_abs: statistics.max_abs(),
        });
        self.choose();
        if self.arms.len() == 1 {
            self.reference = latent;
        } else {
            let comparison = bits::compare(&self.reference, &latent);
            self.compared_words += comparison.compared();
            self.mismatches += comparison.mismatches();
        }
    }

    pub(crate) fn judge(&mut self, receipt: &Receipt, true_speedups: Option<Vec<f64>>) {
        self.segment = receipt.notes().get("segment").cloned();
        (self.trial, self.true_speedups) = (Some(receipt.outcome()), true_speedups);
        self.choose();
    }

    fn bound_ms(&self) -> Option<f64> {
        self.arms
            .iter()
            .filter_map(|arm| arm.bound_ms)
            .reduce(f64::min)
    }

    /// Stop times come from the whole runs. Speeds come from the rounds, if there were any.
    fn choose(&mut self) {
        let speed = |(index, arm): &(usize, &Arm)| match &self.trial {
            Some(_) if *index == 0 => 1.0,
            Some(trial) => trial.candidates[index - 1].speedup.unwrap_or(0.0),
            None => arm.wall_ms.recip(),
        };
        let keeps = |(_, arm): &(usize, &Arm)| Some(arm.p99_stop_ms) <= self.bound_ms();
        let kept = self.arms.iter().enumerate().filter(keeps);
        let fastest = kept.max_by(|a, b| speed(a).total_cmp(&speed(b)));
        self.fastest_within_bound = fastest.map(|(_, arm)| arm.policy.clone());
    }

    fn write_choice(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.bound_ms(), &self.fastest_within_bound) {
            (None, _) => Ok(()),
            (Some(bound), None) => writeln!(f, "\nNo arm kept a p99 stop time of {bound} ms."),
            (Some(bound), Some(arm)) => writeln!(
                f,
                "\nAmong the arms that kept a p99 stop time of {bound} ms, the fastest is {arm}."
            ),
        }
    }

    pub(crate) fn is_exact(&self) -> bool {
        let same =
            |a: &Arm, b: &Arm| a.sha256 == b.sha256 && a.descriptor_digest == b.descriptor_digest;
        let mut segments = self.trial.iter().flat_map(|trial| &trial.candidates);
        self.arms.iter().all(|arm| same(arm, &self.arms[0]))
            && segments.all(|it| it.evidence.exact != Some(false))
    }
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(first) = self.arms.first() else {
            return Ok(());
        };
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header([
            "policy",
            "buffers",
            "idle ms",
            "wall ms",
            "speed",
            "p99 stop ms",
            "max stop ms",
            "overruns",
            "latent",
        ]);
        for arm in &self.arms {
            table.add_row([
                arm.policy.clone(),
                arm.command_buffers.to_string(),
                format!("{:.0}", arm.requested_idle_ms),
                format!("{:.1}", arm.wall_ms),
                format!("{:.2}×", first.wall_ms / arm.wall_ms),
                format!("{:.1}", arm.p99_stop_ms),
                format!("{:.1}", arm.max_stop_ms),
                arm.bound_ms
                    .map_or("-".into(), |_| arm.overruns.to_string()),
                arm.sha256[..8].to_owned(),
            ]);
        }
        for column in table.column_iter_mut().skip(1) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        writeln!(
            f,
            "\n{} quanta and {} dispatches, scale {}, on {}\n\n{table}\n",
            first.quanta, first.dispatches, self.scale, self.adapter,
        )?;
        for arm in self.arms.iter().filter(|arm| arm.oversized > 0) {
            writeln!(
                f,
                "{}: {} quanta passed the bound by themselves.",
                arm.policy, arm.oversized
            )?;
        }
        writeln!(
            f,
            "{} words compared with the first arm, {} mismatches. It has {} nonzero and {} non-finite.",
            self.compared_words, self.mismatches, first.nonzero, first.non_finite,
        )?;
        writeln!(
            f,
            "Each arm ran once, in this order, so these speeds may be drift."
        )?;
        let (Some(trial), Some(segment)) = (&self.trial, &self.segment) else {
            return self.write_choice(f);
        };
        writeln!(
            f,
            "\nIn balanced rounds, on a segment of {segment}:\n\n{trial}"
        )?;
        for (it, truth) in trial
            .candidates
            .iter()
            .zip(self.true_speedups.iter().flatten())
        {
            writeln!(
                f,
                "The simulator's true speed-up of {}, on the hot chip, is {truth:.3}.",
                it.name
            )?;
        }
        self.write_choice(f)
    }
}
