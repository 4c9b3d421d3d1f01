//! How far a trial's verdict can be trusted: on made-up machines, and on this one.

use std::time::Duration;

use anyhow::ensure;
use qslice::{
    CancelToken,
    trial::{Estimate, Protocol, Verdict},
};
use qslice_workloads::{calibration::Condition, dit::Scale, experiment::Experiment, stage::Stage};

#[derive(clap::Args)]
pub(crate) struct Calibration {
    /// Trials for each condition and true ratio
    #[arg(long, default_value_t = 4000)]
    trials: u64,
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

pub(crate) fn calibration(args: &Calibration) -> anyhow::Result<()> {
    let vector = [
        1.14, 1.18, 1.12, 1.16, 0.40, 1.15, 1.19, 1.13, 1.17, 3.30, 1.11, 1.16,
    ];
    println!("The test vector: {:.7?}\n", Estimate::of(&vector, 0.025));
    println!(
        "| Condition | Covered | Positive at 1.00 | at 1.10 | at 1.15 | at 1.25 | Bias |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    let mut misses = Vec::new();
    for condition in Condition::ALL {
        let result = condition.calibrate(args.trials, args.seed);
        let shares = [result.coverage]
            .into_iter()
            .chain(result.positive)
            .chain([result.bias]);
        let cells: Vec<String> = shares
            .map(|share| format!("{:.2}%", 100.0 * share))
            .collect();
        println!("| {condition:?} | {} |", cells.join(" | "));
        misses.extend(
            result
                .misses()
                .into_iter()
                .map(|figure| (condition, figure)),
        );
    }
    ensure!(misses.is_empty(), "these miss their targets: {misses:?}");
    Ok(())
}

#[derive(clap::Args)]
pub(crate) struct Twins {
    #[arg(long, default_value_t = 20)]
    trials: u64,
    /// The time of each trial
    #[arg(long, default_value = "2s", value_parser = humantime::parse_duration)]
    budget: Duration,
    #[arg(default_value = "batch=16,idle=1ms")]
    policy: qslice::Policy,
}

pub(crate) fn twins(args: &Twins) -> anyhow::Result<()> {
    let (stage, mut positive) = (Stage::wgpu(crate::open_gpu()?, Scale::Tiny), 0);
    for seed in 0..args.trials {
        let experiment = Experiment {
            policies: vec![args.policy; 2],
            protocol: Protocol::new().with_seed(seed),
            budget: args.budget,
            confirm: false,
        };
        for (receipt, _) in
            pollster::block_on(experiment.run(&stage, &CancelToken::new(), |_| Ok(())))?.iter()
        {
            let twin = &receipt.outcome().candidates[0];
            let [speedup, low, high] =
                [twin.speedup, twin.low, twin.high].map(|ratio| ratio.unwrap_or(f64::NAN));
            println!("{} {speedup:.3} in {low:.3} to {high:.3}", twin.verdict);
            positive += u32::from(twin.verdict == Verdict::Positive);
        }
    }
    println!("{positive} of {} trials were positive", args.trials);
    Ok(())
}
