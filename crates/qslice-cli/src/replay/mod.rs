//! `qslice replay`: what a workload would do under other policies.

mod outcome;
mod plot;
mod sweep;
mod workload;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use outcome::{Arm, Outcome};
use qslice_drain::Policy;
use qslice_sim::{Device, SimQueue};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A CSV file with a row for each quantum: kind, gpu_ms, and optionally work, dispatches, host_ms
    file: PathBuf,
    /// The modelled device
    #[arg(long, default_value = "native")]
    device: Preset,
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

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Preset {
    /// A round trip of 0.11 ms
    Native,
    /// A round trip of 1.2 ms
    Browser,
    /// A browser that reports completions 12 ms late
    Laggy,
}

#[derive(clap::Args)]
struct Changes {
    /// Host time to encode one dispatch
    #[arg(long, value_name = "TIME", value_parser = time)]
    encode: Option<Duration>,
    /// Host time for a submit
    #[arg(long, value_name = "TIME", value_parser = time)]
    submit: Option<Duration>,
    /// From the end of a submit until an idle GPU starts on it
    #[arg(long, value_name = "TIME", value_parser = time)]
    launch: Option<Duration>,
    /// GPU time for each command buffer, besides its quanta
    #[arg(long, value_name = "TIME", value_parser = time)]
    buffer: Option<Duration>,
    /// From the end of a buffer until the host can know of it
    #[arg(long, value_name = "TIME", value_parser = time)]
    notice: Option<Duration>,
    /// A busy host sees a completion only when it next looks
    #[arg(long)]
    late: bool,
}

fn time(text: &str) -> Result<Duration> {
    let time = crate::time::parse(text)?;
    ensure!(time <= Duration::from_secs(3600), "the limit is one hour");
    Ok(time)
}

impl Args {
    fn device(&self) -> Device {
        let mut device = match self.device {
            Preset::Native => Device::NATIVE,
            Preset::Browser => Device::BROWSER,
            Preset::Laggy => Device::LAGGY,
        };
        let changes = &self.changes;
        device.encode = changes.encode.unwrap_or(device.encode);
        device.submit = changes.submit.unwrap_or(device.submit);
        device.launch = changes.launch.unwrap_or(device.launch);
        device.buffer = changes.buffer.unwrap_or(device.buffer);
        device.notice = changes.notice.unwrap_or(device.notice);
        device
    }
}

pub(crate) fn run(args: &Args) -> Result<String> {
    crate::outputs::check(std::slice::from_ref(&args.file), &[&args.plot])?;
    let workload = workload::read(&args.file).with_context(|| args.file.display().to_string())?;
    let device = args.device();
    let policies = if args.policy.is_empty() {
        sweep::policies(&workload)?
    } else {
        args.policy.iter().map(|&policy| (None, policy)).collect()
    };
    let judged_by = args
        .bound
        .or_else(|| args.policy.iter().find_map(Policy::bound));
    let floor = workload.floor(device);
    let mut arms = Vec::new();
    for (peer, policy) in policies {
        let queue = SimQueue::new(device);
        let queue = if args.changes.late {
            queue.with_late_notice()
        } else {
            queue
        };
        let replay = workload.replay(queue, policy).context(policy)?;
        arms.push(Arm::new(
            peer,
            policy,
            &replay,
            floor,
            policy.bound().or(judged_by),
        ));
    }
    let name = format!("{:?}", args.device).to_lowercase();
    let outcome = Outcome::new(name, device, &workload, floor, arms);
    if let Some(path) = &args.plot {
        std::fs::write(path, plot::svg(&outcome)?)
            .with_context(|| format!("can't write {}", path.display()))?;
    }
    Ok(if args.json {
        serde_json::to_string(&outcome)?
    } else {
        outcome.to_string()
    })
}
