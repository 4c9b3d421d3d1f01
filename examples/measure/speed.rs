//! The DiT graph under several schedules.

use qslice::{CancelToken, Policy, bits};
use qslice_workloads::{
    dit::Scale,
    rounds::{interleave, ms, percentile},
    stage::Stage,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value = "tiny")]
    scale: Scale,
    #[arg(long, default_value_t = 21)]
    rounds: usize,
    /// Policies, each run on a scheduler that has learned nothing. The first is the baseline
    #[arg(required = true)]
    arms: Vec<Policy>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let stage = Stage::wgpu(crate::open_gpu()?, args.scale);
    let reference = stage
        .run(Policy::batch(16)?, &CancelToken::new(), |_| ())?
        .latent;
    let samples = interleave(args.arms.len(), args.rounds, |arm| {
        let mut stops = Vec::new();
        let run = stage.run(args.arms[arm], &CancelToken::new(), |batch| {
            stops.push(ms(batch.stop_time))
        })?;
        bits::assert_bits_eq!(run.latent, reference);
        anyhow::Ok((ms(run.report.wall), stops))
    })?;
    let wall = |arm: usize| percentile(samples[arm].iter().map(|run| run.0), 0.5);
    let row = |(arm, runs): (usize, &Vec<(f64, Vec<f64>)>)| {
        [
            args.arms[arm].to_string(),
            format!("{:.1}", wall(arm)),
            format!("{:.3}", wall(arm) / wall(0)),
            format!(
                "{}",
                percentile(runs.iter().map(|run| run.1.len() as f64), 0.5)
            ),
            format!(
                "{:.1}",
                percentile(runs.iter().flat_map(|run| run.1.clone()), 0.99)
            ),
        ]
    };
    crate::print_table(
        ["Schedule", "Wall ms", "÷ first", "Buffers", "p99 stop ms"],
        samples.iter().enumerate().map(row),
    );
    Ok(())
}
