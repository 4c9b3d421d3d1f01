//! `qslice replay`: what a workload would do under other policies.

mod checks;
mod device;
mod outcome;
mod plot;
mod sweep;
mod workload;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use device::{Changes, time};
use outcome::{Arm, Outcome};
use qslice_drain::Policy;

use crate::{Output, outputs};

/// The JSON lists every batch and job of every policy, and is built in memory.
const MAX_LISTED: usize = 8_000_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A CSV file with a row for each quantum: kind, gpu_ms, and optionally work, dispatches, host_ms, items, wait, job, priority, arrive_ms
    file: PathBuf,
    /// The modelled device: a file that `measure device` wrote, or a preset such as native, browser, laggy or browser-busy
    #[arg(long, value_name = "NAME|FILE", default_value = "native")]
    device: PathBuf,
    /// A policy to run, such as bound=16ms. Repeat it [default: a sweep of bounds, and the peers' rules]
    #[arg(long)]
    policy: Vec<Policy>,
    /// Count the overruns of policies that have no bound against this one [default: the first --policy's that has one]
    #[arg(long, value_name = "TIME", value_parser = time)]
    bound: Option<Duration>,
    /// Draw wall time against stop time
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Print one JSON document in place of the table
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Changes to the device")]
    changes: Changes,
}

pub(crate) fn run(args: &Args) -> Result<Output> {
    outputs::check(&[args.file.clone(), args.device.clone()], &[&args.plot])?;
    let workload = workload::read(&args.file).with_context(|| args.file.display().to_string())?;
    let (name, device) = args.changes.device(&args.device)?;
    let policies = if args.policy.is_empty() {
        sweep::policies(&workload)?
    } else {
        args.policy.iter().map(|&policy| (None, policy)).collect()
    };
    let first_bound = args.policy.iter().find_map(Policy::bound);
    for &(_, policy) in &policies {
        checks::check_size(&workload, policy)?;
    }
    for &policy in &args.policy {
        for part in checks::unused_parts(&workload, policy) {
            tell!("warning: in {policy}, {part}");
        }
    }
    let floor = workload.floor(device);
    let (mut arms, mut listed) = (Vec::new(), 0);
    for (peer, policy) in policies {
        let queue = args.changes.queue(device);
        let replay = workload.replay(queue, policy).context(policy)?;
        // A job's entry is as long as several of a batch.
        listed += replay.batches.len() + 4 * replay.jobs.len();
        ensure!(
            !args.json || listed <= MAX_LISTED,
            "the JSON would pass the limit of {MAX_LISTED} batches: give fewer policies with --policy, or leave out --json"
        );
        let bound = policy.bound().or(args.bound).or(first_bound);
        let run = (&workload, &replay);
        arms.push(Arm::new(peer, policy, run, floor, bound, args.json));
    }
    let outcome = Outcome::new(name, device, &workload, floor, arms);
    if let Some(path) = &args.plot {
        outputs::write(path, &plot::svg(&outcome)?)?;
    }
    Output::of(&outcome, args.json)
}
