//! Many open jobs on one scheduler.

use std::{sync::Arc, time::Instant};

use anyhow::ensure;
use qslice::{CancelToken, Policy, Quantum, wgpu::v31::SharedScheduler};
use qslice_workloads::{
    rounds::{interleave, ms, percentile},
    setup::{pipeline, storage},
};

const QUANTA: u32 = 20;
const SHADER: &str = "
@group(0) @binding(0) var<storage, read_write> count: u32;
@compute @workgroup_size(1) fn main() { count += 1u; }";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value = "bound=16ms")]
    policy: Policy,
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    /// How many jobs of 20 quanta are open at once. The first is the baseline
    #[arg(default_values_t = [250, 1_000, 2_000, 10_000])]
    counts: Vec<u32>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let gpu = crate::open_gpu()?;
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let samples = interleave(args.counts.len(), args.rounds, |index| {
        let (count, layout, bindings) = storage(&gpu.device, 4);
        let pipeline = pipeline(&gpu.device, SHADER, "main", &[Some(&layout)]);
        let kernel = Arc::new((pipeline, bindings));
        let scheduler = SharedScheduler::new(&gpu.device, &gpu.queue, args.policy)?;
        let (jobs, cancel, start) = (args.counts[index], CancelToken::new(), Instant::now());
        let spawn = |_| {
            let (mut job, kernel) = (scheduler.async_job(&cancel), kernel.clone());
            runtime.spawn(async move {
                for _ in 0..QUANTA {
                    let encode = |pass: &mut wgpu::ComputePass<'_>| {
                        pass.set_pipeline(&kernel.0);
                        pass.set_bind_group(0, &kernel.1, &[]);
                        pass.dispatch_workgroups(1, 1, 1);
                    };
                    job.compute(Quantum::new("count"), encode).await?;
                }
                job.finish().await
            })
        };
        for task in (0..jobs).map(spawn).collect::<Vec<_>>() {
            runtime.block_on(task)??;
        }
        let wall = ms(start.elapsed());
        let counted: Vec<u32> = scheduler.job(&cancel).read(&count)?;
        ensure!(counted == [jobs * QUANTA], "it counted to {counted:?}");
        Ok(wall / f64::from(jobs))
    })?;
    let median = |runs: &Vec<f64>| percentile(runs.iter().copied(), 0.5);
    let rows = args.counts.iter().zip(&samples).map(|(jobs, runs)| {
        let (each, first) = (median(runs), median(&samples[0]));
        [
            jobs.to_string(),
            format!("{each:.3}"),
            format!("{:.2}", each / first),
        ]
    });
    crate::print_table(["Open jobs", "Wall ms for each", "÷ first"], rows);
    Ok(())
}
