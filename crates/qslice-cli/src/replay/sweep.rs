//! The policies that are run when none is given.

use qslice_drain::{Policy, PolicyError};
use qslice_sim::Workload;

const BOUNDS_MS: [u32; 8] = [2, 4, 8, 16, 33, 50, 100, 250];

/// A range of bounds, then each peer's rule with its name. An operation counts as a dispatch.
pub(super) fn policies(
    workload: &Workload,
) -> Result<Vec<(Option<&'static str>, Policy)>, PolicyError> {
    // The smaller of 200 GFLOP, taking work for multiply-adds, and a 40th of the graph.
    let work: u128 = workload.rows().iter().map(|row| u128::from(row.work)).sum();
    let by_work = match (work / 40).min(100_000_000_000) {
        0 => String::new(),
        cap => format!("work={cap},"),
    };
    let peers = [
        ("TensorFlow.js", "dispatches=15,depth=unbounded"),
        ("ONNX Runtime Web", "dispatches=16,depth=unbounded"),
        ("CubeCL", "dispatches=32,depth=unbounded"),
        ("MLX", "dispatches=50,depth=10"),
        ("candle", "dispatches=50,depth=unbounded"),
        ("ggml WebGPU", "dispatches=64,depth=unbounded"),
        (
            "ggml Vulkan",
            &format!("dispatches=100,{by_work}depth=unbounded"),
        ),
        ("TVM, ratchet", "batch=all"),
        ("ACE-Step", "batch=1,depth=2,idle=1ms,idle-every=4"),
    ];
    let bounds = BOUNDS_MS.map(|ms| Ok((None, format!("bound={ms}ms").parse()?)));
    let peers = peers.map(|(name, policy)| Ok((Some(name), policy.parse()?)));
    bounds.into_iter().chain(peers).collect()
}
