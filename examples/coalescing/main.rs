//! The published command-buffer coalescing benchmark, beside the time-bound policy.
//!
//! The graph is a diffusion transformer's, with the model's shape and not its weights. Each arm runs
//! it once, and its latent is compared with the first arm's, bit for bit. Speed is then judged on a
//! segment, in balanced rounds.

mod results;

use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::Context;
use clap::{Parser, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use qslice::{CancelToken, Error, Policy, trial::Protocol};
use qslice_workloads::{
    adapter::Gpu,
    dit::{self, Scale},
    experiment::{Event, Experiment, RunError},
    stage::Stage,
};
use results::Results;

/// Runs a diffusion transformer's graph under several policies, and compares their bits and speed.
#[derive(Parser)]
struct Args {
    /// tiny (overhead dominates), small (about 2 s on a software adapter) or full (for a GPU)
    /// [default: small, and full on the simulator]
    #[arg(long)]
    scale: Option<Scale>,
    /// auto takes a GPU, else a software adapter, else the CPU queue
    #[arg(long, default_value = "auto")]
    queue: Queue,
    /// An arm, such as batch=8,idle=1ms. Repeat it [default: the published arms and bound=16ms]
    #[arg(long)]
    policy: Vec<Policy>,
    /// The time for the rounds. 0s leaves them out [default: 30s, and 3min at full]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    budget: Option<Duration>,
    /// Fewer than 10 are always inconclusive
    #[arg(long, default_value_t = 24)]
    rounds: usize,
    /// The speed-up that a candidate must pass
    #[arg(long, default_value_t = 1.10)]
    gate: f64,
    /// The seed of the order of runs
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Choose only among arms whose longest stop time is within this
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    stop_limit: Option<Duration>,
    /// After a positive result, pair whole runs of the baseline and the chosen arm
    #[arg(long)]
    confirm: bool,
    /// Write a receipt for `qslice report`, after every round
    #[arg(long, value_name = "FILE.json")]
    receipt: Option<PathBuf>,
    /// Print one JSON document in place of the tables
    #[arg(long)]
    json: bool,
}

impl Args {
    fn experiment(&self, scale: Scale) -> anyhow::Result<Experiment> {
        let usual = Experiment::new(scale);
        let protocol = Protocol::new()
            .with_rounds(self.rounds)?
            .with_gate(self.gate)?
            .with_seed(self.seed);
        Ok(Experiment {
            policies: if self.policy.is_empty() {
                usual.policies
            } else {
                self.policy.clone()
            },
            protocol: self
                .stop_limit
                .map_or(protocol, |limit| protocol.with_stop_limit(limit)),
            budget: self.budget.unwrap_or(usual.budget),
            confirm: self.confirm,
        })
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Queue {
    Auto,
    Wgpu,
    Cpu,
    Sim,
}

fn main() -> ExitCode {
    run(Args::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

fn run(args: Args) -> anyhow::Result<ExitCode> {
    let scale = args.scale.unwrap_or(if args.queue == Queue::Sim {
        Scale::Full
    } else {
        Scale::Small
    });
    let experiment = args.experiment(scale)?;
    let cancel = CancelToken::new();
    let on_interrupt = cancel.clone();
    ctrlc::set_handler(move || {
        // A second Ctrl-C doesn't wait for an arm that has no bound.
        if on_interrupt.is_cancelled() {
            std::process::exit(130);
        }
        on_interrupt.cancel();
    })?;

    let stage = open(args.queue, scale)?;
    let (adapter, quanta) = (stage.label(), dit::graph().len() as u64);
    eprintln!("Running the {scale} graph on {adapter}");
    let mut results = Results::new(adapter.clone(), scale);
    let bar = ProgressBar::new(quanta).with_style(ProgressStyle::with_template(
        "{msg:20} {wide_bar} {pos}/{len}",
    )?);
    let show = |what: String, done, total| {
        bar.set_message(what);
        bar.set_length(total);
        bar.set_position(done);
    };
    let trial = pollster::block_on(experiment.run(&stage, &cancel, |event| {
        match event {
            Event::Progress(policy, batch) => {
                show(policy.to_string(), batch.positions.end.quanta(), quanta)
            }
            Event::Checked(policy, run) => {
                bar.suspend(|| eprintln!("{policy:20} {:.1?}", run.report.wall));
                results.add(policy, *run);
            }
            Event::Receipt(receipt) => {
                show(
                    "rounds".into(),
                    receipt.outcome().rounds as u64,
                    args.rounds as u64,
                );
                receipt.set_adapter(&adapter);
                receipt.note("scale", scale);
                args.receipt
                    .iter()
                    .try_for_each(|path| receipt.save(path))?;
            }
        }
        Ok(())
    }));
    bar.finish_and_clear();
    results.cancelled = cancel.is_cancelled();
    match trial {
        Ok(Some((receipt, segment))) => results.judge(
            &receipt,
            stage.true_speedups(&experiment.policies, &segment)?,
        ),
        Ok(None) => args
            .receipt
            .iter()
            .for_each(|_| eprintln!("warning: with no rounds there is no receipt")),
        Err(RunError::Job(error @ Error::Cancelled(_))) => eprintln!("The run was {error}"),
        Err(error) => return Err(error.into()),
    }

    if args.json {
        println!("{}", serde_json::to_string_pretty(&results)?);
    } else {
        print!("{results}");
    }
    Ok(ExitCode::from(
        match (results.is_exact(), results.cancelled) {
            (false, _) => 1,
            (true, true) => 130,
            (true, false) => 0,
        },
    ))
}

fn open(queue: Queue, scale: Scale) -> anyhow::Result<Stage> {
    let wgpu = || Gpu::open(wgpu::Features::TIMESTAMP_QUERY).map(|gpu| Stage::wgpu(gpu, scale));
    Ok(match queue {
        Queue::Auto => wgpu().unwrap_or_else(|| Stage::cpu(scale)),
        Queue::Wgpu => {
            wgpu().context("wgpu found no adapter: install a driver, or use --queue cpu")?
        }
        Queue::Cpu => Stage::cpu(scale),
        Queue::Sim => Stage::sim(scale),
    })
}
