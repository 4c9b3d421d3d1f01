//! The `qslice` command. It needs no GPU.

mod replay;
mod sheet;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::Parser;

/// Tools around the qslice GPU scheduler. Times are milliseconds.
#[derive(Parser)]
#[command(name = "qslice", version)]
enum Command {
    /// Runs a recorded workload through the scheduler on a simulated GPU, under any policies
    Replay(replay::Args),
}

fn main() -> ExitCode {
    let output = match Command::parse() {
        Command::Replay(args) => replay::run(&args),
    };
    let written = output.and_then(|text| match writeln!(io::stdout(), "{text}") {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    });
    match written {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
