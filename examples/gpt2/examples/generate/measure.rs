//! Prompt processing, timed.

use std::num::NonZeroUsize;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish};
use qslice::{
    CancelToken, Error, Policy, Report, bits,
    trial::{Protocol, Run, Trial},
    tune::{Grid, Options, Reading, Results},
    wgpu::v31::{Job, Scheduler},
};
use qslice_gpt2::Model;
use qslice_workloads::{
    adapter::Gpu,
    experiment::WAIT_LIMIT,
    rounds::{ms, percentile},
};

pub(crate) struct Bench<'a> {
    pub(crate) gpu: &'a Gpu,
    pub(crate) model: &'a Model<'a>,
    pub(crate) prompt: &'a [u32],
    pub(crate) cancel: &'a CancelToken,
}

impl Bench<'_> {
    fn run(&self, mut job: Job<'_>, ubatch: usize) -> Result<(Vec<f32>, Report), Error> {
        let logits = self.model.logits(&mut job, self.prompt, 0, ubatch)?;
        Ok((logits, job.finish()?))
    }

    pub(crate) fn sweep(&self, scheduler: &mut Scheduler, sizes: &[NonZeroUsize]) -> Result<()> {
        let (grid, mut results) = (Grid::new().knob("ubatch", sizes)?, Results::new());
        // The driver compiles each kernel at its first run.
        self.run(scheduler.job(self.cancel), self.prompt.len())?;
        for (_, cell) in grid.plan(5, 0, &results)? {
            let (_, report) = self.run(
                scheduler.job(self.cancel),
                cell.level("ubatch").unwrap_or_default().parse()?,
            )?;
            let rate = self.prompt.len() as f64 / report.wall.as_secs_f64();
            results.push("prompt tokens a second", cell, Ok(Reading::new(rate)))?;
        }
        println!("{}", results.analyse(&Options::new())?);
        Ok(())
    }

    /// The gate is the speed of a policy that takes 1.05 times as long.
    pub(crate) fn trial(&self, policy: Policy, ubatch: usize, rounds: usize) -> Result<()> {
        let protocol = Protocol::new().with_rounds(rounds)?.with_gate(0.952)?;
        let bar = ProgressBar::new(rounds as u64 + 1).with_finish(ProgressFinish::AndClear);
        let (policies, mut stops) = (["batch=all".parse()?, policy], [Vec::new(), Vec::new()]);
        let mut trial = Trial::new(protocol)
            .until(|| self.cancel.is_cancelled())
            .on_round(move |_| {
                bar.inc(1);
                Ok(())
            });
        for (policy, stops) in policies.into_iter().zip(&mut stops) {
            let mut scheduler = Scheduler::new(&self.gpu.device, &self.gpu.queue, policy)
                .with_wait_limit(WAIT_LIMIT);
            trial = trial.arm(policy, move || {
                let job = scheduler
                    .job(self.cancel)
                    .on_progress(|batch| stops.push(ms(batch.stop_time)));
                let (logits, report) = self.run(job, ubatch)?;
                Ok::<_, Error>(
                    Run::new(report.wall)
                        .digest(bits::sha256(&logits))
                        .stop_time(report.stop_times.max()),
                )
            });
        }
        println!(
            "A prompt of {} tokens\n{}",
            self.prompt.len(),
            trial.run()?.outcome()
        );
        for (policy, stops) in policies.iter().zip(stops) {
            let [median, p99] = [0.5, 0.99].map(|share| percentile(stops.iter().copied(), share));
            println!(
                "{policy}: median stop time {median:.1} ms, p99 {p99:.1} ms, in {} batches",
                stops.len()
            );
        }
        Ok(())
    }
}
