//! `qslice trial`: a drift-proof comparison of shell commands, or of times measured elsewhere.

mod plan;
pub(crate) mod report;
mod report_page;
mod samples;

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use qslice_trial::{Protocol, Receipt, Run, Trial};

use crate::{
    Output,
    command::{self, Stdout},
    figure::{Figure, last_number},
    interrupt, time,
};

/// Up to this many runs, the receipt is saved after every round.
const ALWAYS_SAVED_RUNS: usize = 1000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Shell commands: the baseline, then the candidates. With --plan or --samples, only names
    #[arg(value_name = "COMMAND", required_unless_present = "samples")]
    arms: Vec<String>,
    /// Fewer than 10 are always inconclusive [default: 24]
    #[arg(long, value_name = "N")]
    rounds: Option<usize>,
    /// Run up to 48 rounds, and stop at 12 or 24 if all is decided
    #[arg(long, conflicts_with_all = ["rounds", "plan"])]
    early_stop: bool,
    /// The speed-up that a candidate's whole interval must pass
    #[arg(long, default_value_t = 1.10)]
    gate: f64,
    /// The seed of the order of runs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Print the order of runs as CSV, for times that are measured elsewhere
    #[arg(long, conflicts_with_all = ["samples", "json", "html", "receipt", "check"])]
    plan: bool,
    /// Judge a plan whose times are filled in
    #[arg(long, value_name = "FILE", conflicts_with = "rounds")]
    samples: Option<PathBuf>,
    /// With --samples: choose only among arms whose stop_ms keep this limit
    #[arg(long, value_name = "TIME", value_parser = time::parse, requires = "samples")]
    stop_limit: Option<Duration>,
    /// Write a receipt, and keep it up to date while the trial runs
    #[arg(long, value_name = "FILE.json")]
    receipt: Option<PathBuf>,
    #[command(flatten)]
    show: report::Show,
    #[command(flatten, next_help_heading = "Running commands")]
    running: Running,
}

#[derive(clap::Args)]
#[group(conflicts_with_all = ["plan", "samples"])]
struct Running {
    /// A run's time: its wall time, or the last number that it prints, in milliseconds
    #[arg(long, default_value = "wall")]
    figure: Figure,
    /// A run that takes longer is ended, and makes its arm invalid
    #[arg(long, value_name = "TIME", default_value = "10min", value_parser = time::parse)]
    timeout: Duration,
    /// An arm is invalid unless every run prints what the baseline printed
    #[arg(long)]
    same_output: bool,
    /// A command that no arm can affect, run before each round to show the drift
    #[arg(long, value_name = "COMMAND")]
    control: Option<String>,
    /// Wait this long before each run
    #[arg(long, value_name = "TIME", value_parser = time::parse)]
    cool_down: Option<Duration>,
    /// A command whose last number is a temperature in °C, recorded before each run
    #[arg(long, value_name = "COMMAND")]
    temperature: Option<String>,
}

impl Running {
    fn run(&self, line: &str, wanted: Stdout) -> Result<command::Finished> {
        command::run(command::shell(line), self.timeout, wanted)
    }

    fn arm(&self, line: &str) -> Result<Run> {
        let wanted = match self.figure {
            Figure::Stdout => Stdout::Tail,
            Figure::Wall if self.same_output => Stdout::Digest,
            Figure::Wall => Stdout::Nothing,
        };
        let finished = self.run(line, wanted)?;
        let run = match self.figure {
            Figure::Wall => Run::new(finished.wall),
            Figure::Stdout => Run::from_ms(last_number(&finished.stdout)?),
        };
        Ok(finished.stdout_sha256.into_iter().fold(run, Run::digest))
    }
}

pub(crate) fn run(args: &Args) -> Result<Output> {
    crate::outputs::check(args.samples.as_slice(), &[&args.receipt, &args.show.html])?;
    let mut protocol = Protocol::new().with_gate(args.gate)?.with_seed(args.seed);
    if let Some(rounds) = args.rounds {
        protocol = protocol.with_rounds(rounds)?;
    }
    if let Some(limit) = args.stop_limit {
        protocol = protocol.with_stop_limit(limit);
    }
    if args.early_stop {
        protocol = protocol.with_early_stop();
    }
    ensure!(
        args.arms.iter().all(|arm| !arm.trim().is_empty()),
        "a command is empty"
    );
    if args.plan {
        return Ok(plan::write(protocol, args.seed, &args.arms)?.into());
    }
    let receipt = match &args.samples {
        Some(path) => {
            samples::read(path, protocol, args).with_context(|| path.display().to_string())?
        }
        None => run_commands(args, protocol)?,
    };
    if let Some(path) = &args.receipt {
        receipt.save(path)?;
    }
    args.show.output(&receipt)
}

fn run_commands(args: &Args, protocol: Protocol) -> Result<Receipt> {
    let running = &args.running;
    ensure!(
        !(running.same_output && running.figure == Figure::Stdout),
        "--same-output can't go with --figure stdout, since the times that are printed differ"
    );
    interrupt::catch()?;
    let mut trial = Trial::new(protocol).until(interrupt::is_interrupted);
    for line in &args.arms {
        trial = trial.arm(line, || running.arm(line));
    }
    if let Some(line) = &running.control {
        let control = || running.run(line, Stdout::Nothing);
        control().context("the control command failed")?;
        trial = trial.control(async move || control().ok().map(|it| it.wall));
    }
    if let Some(line) = &running.temperature {
        let read = || last_number(&running.run(line, Stdout::Tail)?.stdout);
        read().context("the temperature command failed")?;
        trial = trial.thermometer(move || read().ok());
    }
    if let Some(time) = running.cool_down {
        trial = trial.cool_down(async move || interrupt::pause(time));
    }
    let style = ProgressStyle::with_template("{wide_bar} round {pos}/{len}, {eta} left")?;
    let bar = ProgressBar::new(protocol.rounds() as u64).with_style(style);
    let mut next_save = Instant::now();
    let receipt = trial.on_round(|receipt| {
        receipt.note("figure", format!("{:?}", running.figure).to_lowercase());
        let last = receipt.samples().last();
        bar.set_position(last.map_or(0, |last| last.round as u64 + 1));
        // A long trial's receipt takes a while to save, so that gets a tenth of the time at most.
        let (start, is_long) = (Instant::now(), receipt.samples().len() > ALWAYS_SAVED_RUNS);
        let is_due = !is_long || start >= next_save;
        if let Some(path) = args.receipt.as_ref().filter(|_| is_due) {
            receipt.save(path)?;
            next_save = start + 10 * start.elapsed();
        }
        Ok(())
    });
    let receipt = receipt.run();
    bar.finish_and_clear();
    Ok(receipt?)
}
