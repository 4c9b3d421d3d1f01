//! The time bound on modelled devices whose completions scatter, beside the best fixed rule.

use std::time::Duration;

use qslice_drain::{Policy, Purpose, WorkQueue};
use qslice_sim::{Device, Replay, SimQueue, Workload};
use rand::RngExt;

use crate::{
    rounds::{ms, percentile},
    scenarios::{Builder, millis},
};

/// The sizes and depths that the best fixed rule is chosen from.
const SIZES: [u64; 16] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256];
const DEPTHS: [usize; 4] = [1, 2, 3, 4];

/// The presets that stand for browsers and busy machines.
pub fn presets() -> &'static [(&'static str, Device)] {
    &Device::PRESETS[3..]
}

/// Pages with long tasks and machines under load: a browser whose delay alone passes a bound of 16 ms.
pub fn starved() -> Vec<(String, Device)> {
    let with = |scatter: f64, poll: f64, timer: f64| {
        let mut device = Device::BROWSER;
        [device.scatter, device.poll, device.timer] = [scatter, poll, timer].map(millis);
        device
    };
    let scattered = [4.0, 8.0, 16.0, 30.0].map(|ms| (format!("scatter {ms}"), with(ms, 0.0, 1.0)));
    // Under the first, the thread runs only between tasks of 50 ms.
    let ticking = [(50.0, 50.0), (100.0, 1.0)]
        .map(|(ms, timer)| (format!("tick {ms}"), with(0.0, ms, timer)));
    scattered.into_iter().chain(ticking).collect()
}

/// The medians of some cold runs on a starved device: the wall time over 1.3 times the work's plus 25
/// mean round trips, and the p99 stop time over twice the allowed one. Neither should pass 1.
pub fn judge_starved(
    workload: &Workload,
    device: Device,
    bound: Duration,
    seeds: impl Iterator<Item = u64>,
) -> (f64, f64) {
    let policy = Policy::stop_within(bound).expect("the bound is not zero");
    let work: Duration = workload.rows().iter().map(|row| row.cost.gpu).sum();
    let round_trip = device.round_trip() + device.scatter + device.poll / 2;
    let (wall, stop) = (
        work.mul_f64(1.3) + 25 * round_trip,
        2 * allowed_stop_time(device, bound),
    );
    let runs: Vec<_> = seeds
        .map(|seed| replay(workload, device, policy, seed))
        .collect();
    let median = |figure: fn(&Replay) -> Duration, limit| {
        percentile(
            runs.iter().map(|run| figure(run).div_duration_f64(limit)),
            0.5,
        )
    };
    (
        median(Replay::wall, wall),
        median(Replay::p99_stop_time, stop),
    )
}

/// A random mix of the terms of the presets.
pub fn random(seed: u64) -> Device {
    let mut b = Builder::new(!seed, 0.0);
    let mut device = [Device::NATIVE, Device::BROWSER][b.rng.random_range(0..2)];
    let mut term = |least, most| {
        let present = b.rng.random_bool(0.35);
        f64::from(present) * b.log_uniform(least, most)
    };
    device.buffer += millis(term(0.1, 1.0));
    device.scatter = millis(term(0.05, 2.0) + term(0.05, 1.0));
    (device.spike, device.spike_share) = (millis(term(2.0, 20.0)), 0.01 + term(0.02, 0.1));
    (device.poll, device.apart) = (millis(term(0.5, 4.0)), millis(term(0.02, 0.1)));
    (device.timer, device.timer_late) = (millis(term(1.0, 16.0)), millis(term(0.1, 1.0)));
    (device.clock, device.rival) = (millis(term(0.005, 0.1)), millis(term(1.0, 4.0)));
    device.idle_slowdown = term(0.3, 2.0);
    device
}

/// The DiT graph at two speeds, one kind of quantum, and 120 kinds.
pub fn workloads(seed: u64) -> [(&'static str, Workload); 4] {
    let build = |shape: fn(&mut Builder)| {
        let mut builder = Builder::new(seed, 0.05);
        shape(&mut builder);
        builder.workload
    };
    [
        ("dit-tiny", build(|b| b.dit(|_| 0.003))),
        ("dit-small", build(|b| b.dit(|_| 0.05))),
        ("one-kind", build(|b| b.steady(5000, 0.2))),
        ("many-kinds", build(|b| b.many_kinds(40))),
    ]
}

/// The stop time that a schedule can be held to: the bound, or the p99 stop time of an empty
/// buffer plus half the bound, whichever is more.
pub fn allowed_stop_time(device: Device, bound: Duration) -> Duration {
    let queue = SimQueue::new(device).with_log();
    for _ in 0..10_000 {
        let empty = queue.close(queue.begin(Purpose::Probe));
        let done = empty.and_then(|buffer| queue.submit(buffer));
        done.and_then(|()| queue.wait(Duration::MAX))
            .expect("no fault is planted");
    }
    let stops = queue.log().into_iter().map(|buffer| ms(buffer.stop_time()));
    bound.max(millis(percentile(stops, 0.99)) + bound / 2)
}

/// The p99 stop time that is held against the allowed one. A lone quantum on an idle GPU doesn't
/// count, since no schedule could shorten it.
pub fn judged_stop_time(run: &Replay) -> Duration {
    let counted = run.batches.iter().filter(|batch| !batch.ran_alone());
    let mut times: Vec<_> = counted.map(|batch| batch.stop_time()).collect();
    times.sort_unstable();
    let rank = (99 * times.len()).div_ceil(100);
    rank.checked_sub(1).map_or(Duration::ZERO, |at| times[at])
}

/// Runs a workload from a cold start.
pub fn replay(workload: &Workload, device: Device, policy: Policy, seed: u64) -> Replay {
    let queue = SimQueue::new(device).with_seed(seed);
    workload.replay(queue, policy).expect("no fault is planted")
}

/// The fastest fixed size and depth whose judged stop time is `allowed`, chosen with hindsight.
pub fn best_fixed_rule(
    workload: &Workload,
    device: Device,
    allowed: Duration,
    seed: u64,
) -> (Policy, Replay) {
    let rule = |size, depth| Policy::batch(size).and_then(|policy| policy.with_depth(depth));
    let runs = DEPTHS.into_iter().flat_map(|depth| {
        let policies = SIZES.into_iter().flat_map(move |size| rule(size, depth));
        policies
            .map(|policy| (policy, replay(workload, device, policy, seed)))
            .take_while(|(_, run)| judged_stop_time(run) <= 2 * allowed)
    });
    runs.filter(|(_, run)| judged_stop_time(run) <= allowed)
        .min_by_key(|(_, run)| run.wall())
        .expect("one quantum at a time always qualifies")
}

/// One cold run under a bound.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The run.
    pub run: Replay,
    /// Its wall time over that of the best fixed rule with the same seed.
    pub slowdown: f64,
    /// Its judged stop time over the allowed one.
    pub stop: f64,
}

/// Runs a workload under `bound` once for each seed.
pub fn judge(
    workload: &Workload,
    device: Device,
    bound: Duration,
    seeds: impl Iterator<Item = u64>,
) -> Vec<Outcome> {
    let allowed = allowed_stop_time(device, bound);
    let policy = Policy::stop_within(bound).expect("the bound is not zero");
    let outcome = |seed| {
        let run = replay(workload, device, policy, seed);
        let (_, fixed) = best_fixed_rule(workload, device, allowed, seed);
        Outcome {
            slowdown: run.wall().div_duration_f64(fixed.wall()),
            stop: judged_stop_time(&run).div_duration_f64(allowed),
            run,
        }
    };
    seeds.map(outcome).collect()
}
