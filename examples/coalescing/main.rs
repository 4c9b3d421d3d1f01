//! The published command-buffer coalescing benchmark, beside the time-bound policy.
//!
//! Each arm runs a diffusion transformer's graph once. The graph has the model's shape, not its
//! weights. Every arm's latent is compared with the first arm's, bit for bit.

mod results;

use std::process::ExitCode;

use anyhow::Context;
use clap::{Parser, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use qslice::{CancelToken, Error, Policy};
use qslice_workloads::{
    adapter::Gpu,
    dit::{self, Scale},
    stage::{PUBLISHED_ARMS, RunError, Stage},
};
use results::Results;

/// Runs a diffusion transformer's graph under several policies, and compares the bits.
#[derive(Parser)]
struct Args {
    /// tiny (overhead dominates), small (about 2 s on a software adapter) or full (for a GPU)
    #[arg(long, default_value = "small")]
    scale: Scale,
    /// auto takes a GPU, else a software adapter, else the CPU queue
    #[arg(long, default_value = "auto")]
    queue: Queue,
    /// An arm, such as batch=8,idle=1ms. Repeat it [default: the published arms and bound=16ms]
    #[arg(long)]
    policy: Vec<Policy>,
    /// Print one JSON document in place of the table
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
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

fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    if args.policy.is_empty() {
        let arms = PUBLISHED_ARMS.into_iter().chain(["bound=16ms"]);
        args.policy = arms.map(str::parse).collect::<Result<_, _>>()?;
    }
    let cancel = CancelToken::new();
    let on_interrupt = cancel.clone();
    ctrlc::set_handler(move || {
        // A second Ctrl-C doesn't wait for an arm that has no bound.
        if on_interrupt.is_cancelled() {
            std::process::exit(130);
        }
        on_interrupt.cancel();
    })?;

    let stage = open(args.queue, args.scale)?;
    eprintln!("Running the {} graph on {}", args.scale, stage.label());
    let mut results = Results::new(stage.label(), args.scale);
    let quanta = dit::graph().len() as u64;
    let style = ProgressStyle::with_template("{msg:20} {wide_bar} {pos}/{len} quanta")?;
    for policy in args.policy {
        let bar = ProgressBar::new(quanta).with_style(style.clone());
        bar.set_message(policy.to_string());
        let run = stage.run(policy, &cancel, |batch| {
            bar.set_position(batch.quanta.end.quanta())
        });
        bar.finish_and_clear();
        match run {
            Ok(run) => {
                eprintln!("{policy:20} {:.1?}", run.report.wall);
                results.add(policy, run);
            }
            Err(RunError::Job(Error::Cancelled(report))) => {
                let done = report.position.quanta();
                eprintln!("Cancelled: {policy} stopped after {done} of {quanta} quanta");
                results.cancelled = true;
                break;
            }
            Err(error) => return Err(error).context(policy),
        }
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
