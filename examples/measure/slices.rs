//! One dispatch of about 2 s over a grid in two dimensions, whole and in slices.

use std::time::Duration;

use qslice::{CancelToken, Policy, Quantum, bits, wgpu::v31::Scheduler};
use qslice_workloads::rounds::{interleave, ms, percentile};

use crate::hashing::Hashing;

/// The workgroups along each side.
const SIDE: u32 = 256;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value_t = 21)]
    rounds: usize,
    #[arg(long, default_value = "bound=16ms")]
    policy: Policy,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let gpu = crate::open_gpu()?;
    let run = |kernel: &Hashing, policy: Policy| {
        let (mut scheduler, cancel) = (
            Scheduler::new(&gpu.device, &gpu.queue, policy),
            CancelToken::new(),
        );
        let mut clearing = Scheduler::new(&gpu.device, &gpu.queue, Policy::batch(1)?);
        let mut clear = clearing.job(&cancel);
        clear.encode(Quantum::new("clear"), |encoder| {
            encoder.clear_buffer(&kernel.words, 0, None)
        })?;
        clear.drain()?;
        let mut stops = Vec::new();
        let mut job = scheduler
            .job(&cancel)
            .on_progress(|batch| stops.push(ms(batch.stop_time)));
        kernel.push(&mut job, "hash")?;
        let report = job.finish()?;
        anyhow::Ok((report, stops, clear.read::<u32>(&kernel.words)?))
    };

    let (kernel, whole) = (
        Hashing::lasting(&gpu, SIDE, Duration::from_secs(2))?,
        "batch=all".parse()?,
    );
    let (arms, reference) = ([whole, args.policy], run(&kernel, whole)?.2);
    // The driver compiles the rewritten shader at its first run.
    run(&kernel, args.policy)?;
    let samples = interleave(2, args.rounds, |arm| {
        let (report, stops, words) = run(&kernel, arms[arm])?;
        bits::assert_bits_eq!(words, reference);
        anyhow::Ok((report, stops))
    })?;
    let wall = |arm: usize| percentile(samples[arm].iter().map(|run| ms(run.0.wall)), 0.5);
    let row = |arm: usize| {
        [
            arms[arm].to_string(),
            format!("{:.0}", wall(arm)),
            format!("{:.3}", wall(arm) / wall(0)),
            percentile(
                samples[arm].iter().map(|run| run.0.tally.dispatches as f64),
                0.5,
            )
            .to_string(),
            format!(
                "{:.1}",
                percentile(samples[arm].iter().flat_map(|run| run.1.clone()), 0.99)
            ),
        ]
    };
    crate::print_table(
        ["Policy", "Wall ms", "÷ first", "Slices", "p99 stop ms"],
        [0, 1].map(row),
    );
    Ok(())
}
