//! A renderer at 60 Hz, with a diffusion transformer's graph running beside it on the same queue.
//!
//! `compute.rs` is the part to copy.

mod compute;
mod offscreen;
mod scene;
mod window;

use std::{process::ExitCode, time::Duration};

use clap::Parser;
use qslice::Policy;
use qslice_workloads::dit::Scale;

const FRAME: Duration = Duration::from_nanos(16_666_667);

/// Renders at 60 Hz beside a long job. In the window, Space cancels the job or starts it again.
#[derive(Parser)]
struct Args {
    /// Draw to a texture, and compare the policies in a table
    #[arg(long)]
    offscreen: bool,
    /// The job's share of each frame
    #[arg(long, default_value = "10ms", value_parser = humantime::parse_duration)]
    allowance: Duration,
    /// The job's policy. Off screen, repeat it [default: bound=16ms, off screen after batch=all and batch=32]
    #[arg(long)]
    policy: Vec<Policy>,
    /// tiny, small or full
    #[arg(long, default_value = "small")]
    scale: Scale,
    /// How often each policy runs off screen, in shuffled rounds
    #[arg(long, default_value = "1")]
    rounds: std::num::NonZeroUsize,
    /// Don't use timestamp queries, even if the adapter has them
    #[arg(long)]
    no_timestamps: bool,
}

impl Args {
    fn features(&self) -> wgpu::Features {
        let mut features = wgpu::Features::empty();
        features.set(wgpu::Features::TIMESTAMP_QUERY, !self.no_timestamps);
        features
    }
}

fn main() -> ExitCode {
    let args = Args::parse();
    let result = if args.offscreen {
        offscreen::run(&args)
    } else {
        window::run(args)
    };
    if let Err(error) = result {
        eprintln!("error: {error:#}");
        return ExitCode::from(2);
    }
    ExitCode::SUCCESS
}
