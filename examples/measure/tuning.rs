//! How often a sweep's verdict is right, and how long the planner takes.

use std::time::Instant;

use qslice::tune::split::Deployment;
use qslice_workloads::grids::{Drift, score};

pub(crate) fn run(trials: u64) -> anyhow::Result<()> {
    println!(
        "| Order | Drift | Optimum found | Fastest level right | Wrong optimum | Flat knob called an optimum |\n|---|---|--:|--:|--:|--:|"
    );
    for (order, grid_order) in [("Shuffled rounds", false), ("Grid order", true)] {
        for drift in [Drift::Linear, Drift::Exponential, Drift::Step] {
            let it = score(drift, grid_order, trials)?;
            let shares = [it.found, it.fastest, it.wrong, it.flat_optimum]
                .map(|share| format!("{:.1}%", 100.0 * share));
            println!("| {order} | {drift:?} | {} |", shares.join(" | "));
        }
    }
    let (sizes, start) = (
        (0..200).map(|layer| 0.5 + 0.1 * f64::from(layer % 7)),
        Instant::now(),
    );
    let deployment = Deployment::new(["gpu"; 8], sizes.collect())?.measured(
        &[1.0; 8],
        512,
        &[1.0, 9.0, 3.0, 7.0, 2.0, 8.0, 4.0, 6.0],
    )?;
    let split = deployment.plan(None, &[])?.tensor_split;
    println!(
        "\n8 devices and 200 layers: {split}, in {:.1?}",
        start.elapsed()
    );
    Ok(())
}
