//! Random workloads from a seed, to test the time bound on shapes that nobody chose.

use std::time::Duration;

use qslice_sim::Device;
use rand::{RngExt, seq::IndexedRandom};

use crate::{
    devices,
    scenarios::{Builder, Scenario, with_stalls},
};

const BOUNDS_MS: [u64; 7] = [4, 8, 16, 33, 50, 100, 250];
const MOST_QUANTA: usize = 40_000;

/// How costs change over a run.
#[derive(Clone, Copy, Debug)]
enum Change {
    Steady,
    /// Every kind's cost moves gradually to this multiple.
    Ramp(f64),
    /// Every kind's cost is this multiple during the middle third.
    Step(f64),
    /// Only the costs of every fourth kind are.
    KindStep(f64),
    /// The size of every fourth kind grows 100 times.
    Growth,
    /// The first run of each kind takes this many milliseconds more.
    Compiles(f64),
}

impl Change {
    fn name(self) -> &'static str {
        match self {
            Self::Steady => "steady",
            Self::Ramp(_) => "ramp",
            Self::Step(_) => "step",
            Self::KindStep(_) => "step in some kinds",
            Self::Growth => "growth",
            Self::Compiles(_) => "compiles",
        }
    }

    /// A kind's size and slowdown when this `share` of the run has passed.
    fn at(self, kind: usize, share: f64) -> (f64, f64) {
        let (middle, chosen) = ((1.0..2.0).contains(&(3.0 * share)), kind.is_multiple_of(4));
        match self {
            Self::Ramp(factor) => (1.0, factor.powf(share)),
            Self::Step(factor) if middle => (1.0, factor),
            Self::KindStep(factor) if middle && chosen => (1.0, factor),
            Self::Growth if chosen => (0.01 + 0.99 * share, 1.0),
            _ => (1.0, 1.0),
        }
    }
}

/// A random scenario. Its name lists its traits, joined by commas.
///
/// It has 1 to 500 kinds that cost from 1 µs to 50 ms, in a cycle, in runs or in no order, with
/// up to 20% of noise. Its bound is at least three round trips of its device. It lasts about
/// 300 bounds and 20 runs of each kind, if 40,000 quanta allow.
pub fn scenario(seed: u64) -> Scenario {
    let mut b = Builder::new(seed, 0.0);
    b.noise = b.rng.random_range(0.0..0.2);
    let devices = [
        ("native", Device::NATIVE),
        ("browser", Device::BROWSER),
        ("laggy", Device::LAGGY),
    ];
    let (device_name, device) = devices[b.rng.random_range(0..3)];
    let bounds: Vec<Duration> = BOUNDS_MS
        .map(Duration::from_millis)
        .into_iter()
        .filter(|&bound| bound >= 3 * device.round_trip())
        .collect();
    let bound = bounds.choose(&mut b.rng).copied().unwrap_or_default();
    let bound_ms = bound.as_secs_f64() * 1e3;

    let kinds = b.log_uniform(1.0, 501.0) as usize;
    let dearest = b.log_uniform(0.01, 50.0);
    let cheapest = b.log_uniform(0.001, dearest);
    let costs: Vec<(f64, u32)> = (0..kinds)
        .map(|_| (b.log_uniform(cheapest, dearest), b.rng.random_range(1..=4)))
        .collect();
    let factor = b.log_uniform(1.0 / 3.0, 3.0);
    let changes = [
        Change::Steady,
        Change::Ramp(factor),
        Change::Step(factor),
        Change::KindStep(factor),
        Change::Growth,
        Change::Compiles(b.log_uniform(1.0, 20.0)),
    ];
    let change = changes[b.rng.random_range(0..changes.len())];
    let order = ["cycle", "runs", "shuffled"][b.rng.random_range(0..3)];
    let sizes = ["no work figures", "work figures", "varying work"][b.rng.random_range(0..3)];
    let stalls = b.rng.random_bool(0.25);

    let mean = costs.iter().map(|&(cost, _)| cost).sum::<f64>() / kinds as f64;
    let count = ((300.0 * bound_ms / mean) as usize)
        .max(20 * kinds)
        .clamp(300, MOST_QUANTA);
    let (mut kind, mut ran) = (0, vec![false; kinds]);
    for index in 0..count {
        kind = match order {
            "cycle" => index % kinds,
            "runs" if b.rng.random_bool(0.9) => kind,
            _ => b.rng.random_range(0..kinds),
        };
        let (mut size, slowdown) = change.at(kind, index as f64 / count as f64);
        if sizes == "varying work" {
            size *= b.log_uniform(0.125, 1.0);
        }
        let (cost, dispatches) = costs[kind];
        let mut cost = (cost * size).max(0.001) * slowdown;
        if let (Change::Compiles(compile), false) =
            (change, std::mem::replace(&mut ran[kind], true))
        {
            cost += compile;
        }
        let work = if sizes == "no work figures" {
            0.0
        } else {
            size * 1e6 * (kind + 1) as f64
        };
        b.push(&format!("kind-{kind}"), work as u64, dispatches, cost, 0.0);
    }

    let mut workload = b.workload;
    if stalls {
        // About one stall in 100 ms of GPU work.
        workload = with_stalls(&workload, (mean / 100.0).min(0.05), seed);
    }
    let fits = if costs.iter().any(|&(cost, _)| cost > bound_ms / 2.0) {
        "a quantum over half the bound"
    } else {
        "short quanta"
    };
    let traits = [
        device_name,
        ["1 to 9 kinds", "10 to 99 kinds", "100 to 500 kinds"][kinds.ilog10() as usize],
        order,
        sizes,
        change.name(),
        if stalls {
            "host stalls"
        } else {
            "no host stalls"
        },
        if b.noise > 0.1 {
            "noise over 10%"
        } else {
            "noise under 10%"
        },
        fits,
    ];
    Scenario {
        name: traits.join(", "),
        device,
        bound,
        workload,
    }
}

/// [`scenario`] on a [random mix](devices::random) of delays, with its device's least round trip.
pub fn scattered(seed: u64) -> Scenario {
    let (mut scenario, mut device) = (scenario(seed), devices::random(seed));
    device.notice = scenario.device.notice;
    device.launch = scenario.device.launch;
    scenario.device = device;
    scenario
}
