//! Twelve modelled workloads, generated from a seed. Costs carry 5% of log-normal noise.

use std::time::Duration;

use qslice_sim::{Cost, Device, Replay, Workload};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::dit;

/// A workload, with the device and the bound that it is judged on.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// What it is called.
    pub name: String,
    /// The device.
    pub device: Device,
    /// The bound.
    pub bound: Duration,
    /// The quanta.
    pub workload: Workload,
}

/// What a quantum of this kind of the DiT graph costs on a cool Apple M3, in milliseconds.
pub fn m3_ms(kind: &str) -> f64 {
    match kind {
        "gate" | "up" | "down" | "input" => 45.0,
        "full-attention" => 28.4,
        "full-attention-tail" => 24.5,
        "timestep" => 21.0,
        "cross-o" => 17.5,
        "q-proj" | "o-proj" | "cross-q" | "sliding-attention" => 16.4,
        "condition" | "cross-cache" | "v-proj" => 9.5,
        "k-proj" | "cross-attention" => 7.3,
        "output" => 6.0,
        _ => 0.1,
    }
}

/// Builds a workload from costs in milliseconds, with noise.
pub(crate) struct Builder {
    pub(crate) rng: ChaCha8Rng,
    pub(crate) noise: f64,
    pub(crate) workload: Workload,
}

impl Builder {
    pub(crate) fn new(seed: u64, noise: f64) -> Self {
        Self {
            rng: ChaCha8Rng::seed_from_u64(seed),
            noise,
            workload: Workload::new(),
        }
    }

    pub(crate) fn push(
        &mut self,
        kind: &str,
        work: u64,
        dispatches: u32,
        gpu_ms: f64,
        host_ms: f64,
    ) {
        let noise = (self.noise * self.rng.sample::<f64, _>(StandardNormal)).exp();
        let cost = Cost::new(millis(gpu_ms * noise)).host(millis(host_ms));
        self.workload.push(kind, work, cost.dispatches(dispatches));
    }

    pub(crate) fn log_uniform(&mut self, least: f64, most: f64) -> f64 {
        least * (most / least).powf(self.rng.random())
    }

    pub(crate) fn steady(&mut self, count: usize, gpu_ms: f64) {
        (0..count).for_each(|_| self.push("step", 1, 1, gpu_ms, 0.0));
    }

    /// `slowdown` takes the GPU time so far, in milliseconds.
    pub(crate) fn dit(&mut self, slowdown: impl Fn(f64) -> f64) {
        let mut elapsed = 0.0;
        for node in dit::graph() {
            let cost = m3_ms(node.kind) * slowdown(elapsed);
            elapsed += cost;
            self.push(node.kind, node.multiply_adds, node.dispatches, cost, 0.0);
        }
    }

    fn growing_context(&mut self) {
        for step in 0..1600 {
            let work = 100 + step * 9900 / 1599;
            self.push("matmul", 1000, 3, 0.15, 0.0);
            self.push("attention", work, 2, 0.0006 * work as f64, 0.0);
        }
    }

    fn cold_and_mixed(&mut self) {
        let mut compiles = [20.0; 7];
        for _ in 0..50 {
            for _ in 0..self.rng.random_range(30..210) {
                let kind = self.rng.random_range(0..6);
                let compile = std::mem::take(&mut compiles[kind]);
                self.push(&format!("tiny-{kind}"), 1, 1, 0.01 + compile, 0.0);
            }
            for _ in 0..self.rng.random_range(1..5) {
                self.push("conv", 1, 1, 50.0 + std::mem::take(&mut compiles[6]), 0.0);
            }
        }
    }

    fn contended(&mut self) {
        for round in 0..1800 {
            let slowdown = if (600..1200).contains(&round) {
                3.0
            } else {
                1.0
            };
            for (kind, cost) in [0.1, 0.4, 0.2, 1.5, 0.3].into_iter().enumerate() {
                self.push(&format!("op-{kind}"), 1, 1, cost * slowdown, 0.0);
            }
        }
    }

    fn training_loop(&mut self) {
        for _ in 0..1500 {
            self.push("forward", 1, 12, 2.0, 0.1);
            let host = self.rng.random_range(1.0..2.65);
            self.push("backward", 1, 20, 6.379, host);
        }
    }

    pub(crate) fn many_kinds(&mut self, rounds: usize) {
        let costs: Vec<f64> = (0..120).map(|_| self.log_uniform(0.01, 2.0)).collect();
        for (kind, &cost) in costs.iter().enumerate().cycle().take(120 * rounds) {
            self.push(&format!("node-{kind}"), 1, 1, cost, 0.0);
        }
    }
}

pub(crate) fn millis(ms: f64) -> Duration {
    Duration::from_secs_f64(ms / 1e3)
}

/// The twelve scenarios.
pub fn all(seed: u64) -> Vec<Scenario> {
    type Shape = fn(&mut Builder);
    let (native, browser) = (Device::NATIVE, Device::BROWSER);
    let shapes: [(&str, Device, u64, Shape); 12] = [
        ("dit-cool", browser, 100, |b| b.dit(|_| 1.0)),
        ("dit-heating", browser, 250, |b| {
            b.dit(|ms| 2.6 - 1.6 * (-ms / 30e3).exp())
        }),
        ("dit-fast-gpu", browser, 16, |b| b.dit(|_| 0.02)),
        ("tiny-ops", native, 4, |b| b.steady(20_000, 0.005)),
        ("frame-budget", browser, 8, |b| b.steady(5_000, 0.2)),
        ("watchdog", native, 100, |b| b.steady(1_000, 25.0)),
        ("growing-context", native, 33, Builder::growing_context),
        ("cold-and-mixed", browser, 100, Builder::cold_and_mixed),
        ("contended", native, 16, Builder::contended),
        ("training-loop", native, 16, Builder::training_loop),
        ("many-kinds", browser, 16, |b| b.many_kinds(80)),
        ("late-notice", Device::LAGGY, 50, |b| b.steady(5_000, 1.0)),
    ];
    let build = |(name, device, bound, shape): (&str, Device, u64, Shape)| {
        let mut builder = Builder::new(seed, 0.05);
        shape(&mut builder);
        Scenario {
            name: name.to_owned(),
            device,
            bound: Duration::from_millis(bound),
            workload: builder.workload,
        }
    };
    shapes.map(build).into()
}

/// The same workload on a host that stalls for 7 to 20 ms before a `share` of the quanta.
pub fn with_stalls(workload: &Workload, share: f64, seed: u64) -> Workload {
    let (mut rng, mut stalled) = (ChaCha8Rng::seed_from_u64(seed), Workload::new());
    for row in workload.rows() {
        let mut cost = row.cost;
        if rng.random_bool(share) {
            cost.host += millis(rng.random_range(7.0..20.0));
        }
        stalled.push(&row.kind, row.work, cost);
    }
    stalled
}

/// Whether at most 4 batches overran `bound` (or 0.5%, if that is more), and none of those took
/// over three times as long.
pub fn keeps(run: &Replay, bound: Duration) -> bool {
    run.overruns(bound) <= (run.batches.len() / 200).max(4) && run.overruns(3 * bound) == 0
}
