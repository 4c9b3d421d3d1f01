//! Times the DiT graph's dispatches under CubeCL and under qslice, on one adapter.
//!
//! Every dispatch runs the same trivial kernel, so the figures are overheads, not the time of a
//! model. CubeCL's default arm also pays for its kernel-launch layer, which resolves a pipeline
//! and builds a bind group for each launch. qslice has no such layer, so the captured graph, which
//! does that work beforehand, is the arm to compare schedules with.
//!
//! Run it with two idle cores or more. CubeCL hands launches to a second thread and spins while it
//! waits for room, so its default arm is many times slower when the two threads share a core.

mod model;
mod on_cubecl;
mod on_qslice;

use std::{num::NonZeroUsize, time::Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use qslice_workloads::{
    dit,
    rounds::{interleave, ms, percentile},
};

use crate::{model::Model, on_cubecl::OnCubecl, on_qslice::OnQslice};

/// Times the DiT graph's dispatches under CubeCL and under qslice
#[derive(Parser)]
struct Args {
    /// Samples of each arm
    #[arg(long, default_value = "21")]
    rounds: NonZeroUsize,
}

#[derive(Clone, Copy)]
enum Arm {
    Launched,
    Captured,
    Cold,
    Warm,
}

const ARMS: [(Arm, &str); 4] = [
    (Arm::Launched, "CubeCL, default"),
    (Arm::Captured, "CubeCL, captured graph"),
    (Arm::Cold, "qslice `bound=16ms`, nothing learned"),
    (Arm::Warm, "qslice `bound=16ms`, warm"),
];

fn main() -> Result<()> {
    let rounds = Args::parse().rounds.get();
    let graph = dit::graph();
    let dispatches = graph.iter().map(|node| node.dispatches).sum();
    let cubecl = OnCubecl::new(dispatches)?;
    let qslice = OnQslice::new(&graph)?;

    println!("- CubeCL adapter: {}", cubecl.adapter);
    println!("- qslice adapter: {}", qslice.adapter);
    ensure!(cubecl.adapter == qslice.adapter, "the adapters differ");
    println!(
        "- {dispatches} dispatches: {} to a submit for CubeCL, in {} quanta for qslice",
        cubecl.tasks_max,
        graph.len()
    );
    println!("- Medians of {rounds} interleaved rounds\n");

    let mut warm = qslice.scheduler()?;
    let (mut cubecl_model, mut qslice_model) = (Model::new(), Model::new());
    // CubeCL has run once already, to prepare its capture.
    cubecl_model.advance(dispatches);
    let mut sample = |index: usize| {
        let (arm, name) = ARMS[index];
        let mut cold = qslice.scheduler()?;
        let start = Instant::now();
        match arm {
            Arm::Launched => cubecl.run_launched(),
            Arm::Captured => cubecl.run_captured(),
            Arm::Cold => qslice.run(&mut cold),
            Arm::Warm => qslice.run(&mut warm),
        }?;
        let wall = ms(start.elapsed());
        let (cells, model) = match arm {
            Arm::Launched | Arm::Captured => (cubecl.read()?, &mut cubecl_model),
            Arm::Cold | Arm::Warm => (qslice.read()?, &mut qslice_model),
        };
        ensure!(cells == model.advance(dispatches), "wrong result: {name}");
        Ok(wall)
    };

    // Discarded: they compile the kernels, fill the allocators and teach the warm scheduler.
    interleave(ARMS.len(), 3, &mut sample)?;
    let medians: Vec<f64> = interleave(ARMS.len(), rounds, &mut sample)?
        .into_iter()
        .map(|walls| percentile(walls, 0.5))
        .collect();

    println!("| Arm | Wall ms | ÷ captured graph |\n|---|--:|--:|");
    for ((_, name), median) in ARMS.iter().zip(&medians) {
        let ratio = median / medians[Arm::Captured as usize];
        println!("| {name} | {median:.1} | {ratio:.2} |");
    }
    Ok(())
}
