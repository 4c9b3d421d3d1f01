//! The `qslice` command. It needs no GPU.

#![deny(
    clippy::print_stderr,
    reason = "it panics once a reader such as `head` has left"
)]

/// Prints a line to stderr. The work goes on if nobody reads it.
macro_rules! tell {
    ($($part:tt)*) => {{
        let _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("{}\n", format_args!($($part)*)));
    }};
}

mod capture;
mod command;
mod compare;
mod completions;
mod figure;
mod gaps;
mod inputs;
mod interrupt;
mod outputs;
mod page;
mod replay;
mod sheet;
mod split;
mod sweep;
mod text;
mod time;
mod trial;

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use clap::Parser;
use serde::Serialize;

/// Tools around the qslice GPU scheduler. Times are milliseconds.
#[derive(Parser)]
#[command(name = "qslice", version)]
enum Command {
    /// Runs a recorded workload through the scheduler on a simulated GPU, under any policies
    Replay(replay::Args),
    /// Compares the speed of commands in balanced rounds, so that drift can't decide the result
    Trial(trial::Args),
    /// Checks a trial's receipt, and judges its samples again
    Report(trial::report::Args),
    /// Says where the GPU sat idle in a timeline, and what would help
    Gaps(gaps::Args),
    /// Finds each knob's optimum, in saved results or by running a command over a grid
    Sweep(sweep::Args),
    /// Finds the split of layers over devices that balances their free memory
    Split(split::Args),
    /// Compares the tensors in two files bit for bit, and exits 1 if they differ
    Compare(compare::Args),
    /// Prints a script of completions for a shell
    Completions(completions::Args),
}

/// What a command prints, and whether it found what was hoped for. If not, it exits 1.
struct Output {
    text: String,
    passed: bool,
}

impl Output {
    /// A report as one JSON document, or else as text for people.
    fn of(report: &(impl Serialize + Display), json: bool) -> anyhow::Result<Self> {
        Ok(Self::from(if json {
            serde_json::to_string(report)?
        } else {
            report.to_string()
        }))
    }

    fn passed_if(self, passed: bool) -> Self {
        Self { passed, ..self }
    }
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { text, passed: true }
    }
}

fn main() -> ExitCode {
    let output = match Command::parse() {
        Command::Replay(args) => replay::run(&args),
        Command::Gaps(args) => gaps::run(&args),
        Command::Sweep(args) => sweep::run(&args),
        Command::Split(args) => split::run(&args),
        Command::Trial(args) => trial::run(&args),
        Command::Report(args) => trial::report::run(&args),
        Command::Compare(args) => compare::run(&args),
        Command::Completions(args) => completions::run(&args),
    };
    match output.and_then(print) {
        Ok(passed) => ExitCode::from(u8::from(!passed)),
        Err(error) => {
            tell!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn print(Output { text, passed }: Output) -> anyhow::Result<bool> {
    let text = text.trim_end_matches('\n');
    let end = if text.is_empty() { "" } else { "\n" };
    match write!(io::stdout(), "{text}{end}") {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(passed),
    }
}
