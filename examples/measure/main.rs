//! Takes the figures of `docs/performance.md`. Run it on an idle machine.

mod cancel;
mod hashing;
mod jobs;
mod pause;
mod priority;
mod read;
#[path = "../own_encoder/runtime.rs"]
mod runtime;
mod simulated;
mod slices;
mod speed;
mod tracing;
mod trials;
mod tuning;
mod wrapped;

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Parser;
use comfy_table::{CellAlignment, Table, presets};
use qslice_workloads::device_file::DeviceFile;

/// Takes the figures of docs/performance.md, and prints them as Markdown tables.
#[derive(Parser)]
enum Command {
    /// Times the DiT graph under several schedules, in interleaved rounds
    Speed(speed::Args),
    /// Cancels the DiT graph at random moments from another thread, and times the return
    Cancel(cancel::Args),
    /// Pauses the DiT graph at random moments from another thread, and times the queue's emptying
    Pause(cancel::Args),
    /// Times an urgent job behind many of low priority
    Priority(priority::Args),
    /// Times one long dispatch, whole and in slices
    Slices(slices::Args),
    /// Times many open async jobs
    Jobs(jobs::Args),
    /// Runs trivial dispatches on a plain or a wrapped device
    Wrapped(wrapped::Args),
    /// Times a long read, and cancels of it
    Read(read::Args),
    /// Records the adapter's own costs and delays, for `qslice replay --device FILE`
    Device {
        /// Where to write them
        #[arg(default_value = "device.json")]
        file: PathBuf,
    },
    /// Shows how often a trial's verdict is right, on made-up machines
    Calibration(trials::Calibration),
    /// Runs trials of a policy against itself
    Twins(trials::Twins),
    /// Compares the small graph with and without a timeline
    Recording(tracing::Args),
    /// Checks that a timeline measures a planted sleep
    Planted,
    /// Shows how often a sweep's verdict is right, and times the planner
    Tuning {
        #[arg(long, default_value_t = 2_000)]
        trials: u64,
    },
    /// Replays the twelve scenarios on the simulator
    Scenarios {
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Records a scenario under batch=1 on the simulator, and prints it for `qslice replay`
    Export { name: String },
    /// Replays random workloads on the simulator
    Random {
        /// The first seed
        #[arg(long, default_value_t = 10_000)]
        seed: u64,
        #[arg(long, default_value_t = 2_000)]
        count: u64,
        /// Give each device a random mix of delays, timers and rivals
        #[arg(long)]
        scattered: bool,
    },
    /// Replays four workloads on the simulated devices whose completions scatter
    Devices {
        #[arg(long, default_value_t = 5)]
        seeds: u64,
        /// Use this many random mixes of delays in place of the presets
        #[arg(long)]
        mixes: Option<u64>,
    },
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Speed(args) => speed::run(&args),
        Command::Cancel(args) => cancel::run(&args),
        Command::Pause(args) => pause::run(&args),
        Command::Priority(args) => priority::run(&args),
        Command::Slices(args) => slices::run(&args),
        Command::Jobs(args) => jobs::run(&args),
        Command::Wrapped(args) => wrapped::run(&args),
        Command::Read(args) => read::run(&args),
        Command::Device { file } => device(&file),
        Command::Calibration(args) => trials::calibration(&args),
        Command::Twins(args) => trials::twins(&args),
        Command::Recording(args) => tracing::cost(&args),
        Command::Planted => tracing::planted(),
        Command::Tuning { trials } => tuning::run(trials),
        Command::Scenarios { seed } => simulated::scenarios(seed),
        Command::Export { name } => simulated::export(&name),
        Command::Random {
            seed,
            count,
            scattered,
        } => simulated::random(seed..seed.saturating_add(count), scattered),
        Command::Devices { seeds, mixes } => simulated::devices(seeds, mixes),
    }
}

fn device(file: &Path) -> anyhow::Result<()> {
    let gpu = open_gpu()?;
    let json = pollster::block_on(DeviceFile::measure(&gpu, &gpu.label()))?.to_json();
    print!("{json}");
    std::fs::write(file, json).with_context(|| format!("can't write {}", file.display()))?;
    println!("Saved as {}.", file.display());
    Ok(())
}

fn open_gpu() -> anyhow::Result<qslice_workloads::adapter::Gpu> {
    let gpu = qslice_workloads::adapter::Gpu::open(wgpu::Features::TIMESTAMP_QUERY);
    let gpu = gpu.ok_or_else(|| anyhow::anyhow!("wgpu found no adapter"))?;
    println!("On {}\n", gpu.label());
    Ok(gpu)
}

fn print_table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let mut table = Table::new();
    table
        .load_style(presets::ASCII_MARKDOWN)
        .set_header(header)
        .add_rows(rows);
    for column in table.column_iter_mut().skip(1) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    println!("{table}\n");
}
