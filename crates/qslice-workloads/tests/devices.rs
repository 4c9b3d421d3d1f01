//! The time bound where completions scatter, judged by the simulator's true times.

use std::{cell::Cell, time::Duration};

use qslice_drain::{
    CancelToken, Completion, Fault, GpuSpan, Policy, Purpose, Quantum, Scheduler, WorkQueue,
};
use qslice_sim::{Cost, Device, SimQueue, Submission, Workload};
use qslice_workloads::devices;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const US: fn(u64) -> Duration = Duration::from_micros;
const CASES: u64 = 66;
const BOUND: Duration = Duration::from_millis(16);

fn bound() -> Policy {
    Policy::stop_within(BOUND).unwrap()
}

#[test]
fn a_cold_bound_is_near_the_best_fixed_rule_on_every_preset() {
    let (workloads, mut logs) = (devices::workloads(1), Vec::new());
    for (device_name, device) in devices::presets() {
        let allowed = devices::allowed_stop_time(*device, BOUND);
        for (name, workload) in &workloads {
            for (seed, run) in (1..).zip(devices::judge(workload, *device, BOUND, 1..=5)) {
                let (slowdown, stop) = (run.slowdown, run.stop);
                // In a run of under a hundred batches the p99 is the longest stop time. No schedule
                // can keep it if one completion's delay is by itself more than is allowed.
                let batches = &run.run.batches;
                let is_hopeless = batches.len() < 100
                    && batches
                        .iter()
                        .any(|batch| batch.known_at - batch.gpu.end > allowed);
                assert!(
                    slowdown <= 2.0 && (stop <= 1.1 || is_hopeless),
                    "{name} on {device_name}, seed {seed}: {slowdown}, {stop}"
                );
                logs.push(slowdown.ln());
            }
        }
    }
    assert_eq!(logs.len(), 220);
    assert!((logs.iter().sum::<f64>() / 220.0).exp() <= 1.08);
}

#[test]
fn delays_as_long_as_a_batch_are_not_taken_for_cost() {
    let mut logs = Vec::new();
    for (scatter, spike) in [(6000, 0), (9000, 0), (3000, 15_000), (5000, 30_000)] {
        let mut device = Device::BROWSER;
        (device.scatter, device.spike, device.spike_share) = (US(scatter), US(spike), 0.05);
        (device.timer, device.timer_late) = (US(1000), US(1000));
        for (_, workload) in &devices::workloads(1) {
            let runs = devices::judge(workload, device, BOUND, 1..=2);
            logs.extend(runs.into_iter().map(|run| run.slowdown.ln()));
        }
    }
    let slowdown = (logs.iter().sum::<f64>() / logs.len() as f64).exp();
    assert!(slowdown <= 1.5, "{slowdown}");
}

#[test]
fn a_delay_past_the_bound_costs_neither_the_speed_nor_twice_the_stop_time() {
    let fixed = [10, 30, 100].map(|notice| {
        let mut device = Device::BROWSER;
        device.notice = Duration::from_millis(notice);
        (format!("notice {notice}"), device)
    });
    for (device_name, device) in devices::starved().into_iter().chain(fixed) {
        for (name, workload) in &devices::workloads(1) {
            let (wall, stop) = devices::judge_starved(workload, device, BOUND, 1..=5);
            assert!(
                wall <= 1.0 && stop <= 1.0,
                "{name} on {device_name}: {wall}, {stop}"
            );
        }
    }
}

/// A simulated queue whose completions pass through `tamper`, with their number.
struct Tampered<F> {
    queue: SimQueue,
    completions: Cell<u64>,
    tamper: F,
}

impl<F: Fn(u64, Completion) -> Completion> WorkQueue for Tampered<F> {
    type Encoder = <SimQueue as WorkQueue>::Encoder;
    type Buffer = <SimQueue as WorkQueue>::Buffer;

    fn now(&self) -> Duration {
        self.queue.now()
    }

    fn begin(&self, purpose: Purpose) -> Self::Encoder {
        self.queue.begin(purpose)
    }

    fn close(&self, encoder: Self::Encoder) -> Result<Self::Buffer, Fault> {
        self.queue.close(encoder)
    }

    fn submit(&self, buffer: Self::Buffer) -> Result<(), Fault> {
        self.queue.submit(buffer)
    }

    fn wait(&self, until: Duration) -> Result<Option<Completion>, Fault> {
        let number = || self.completions.replace(self.completions.get() + 1);
        Ok(self
            .queue
            .wait(until)?
            .map(|completion| (self.tamper)(number(), completion)))
    }

    fn idle(&self, until: Duration, cancel: &CancelToken) {
        self.queue.idle(until, cancel);
    }
}

/// Pushes quanta of one kind for as long as `cost` gives one, and gives the batches.
fn run(
    queue: &SimQueue,
    tamper: impl Fn(u64, Completion) -> Completion,
    mut cost: impl FnMut() -> Option<Duration>,
) -> Vec<Submission> {
    let tampered = Tampered {
        queue: queue.clone(),
        completions: Cell::new(0),
        tamper,
    };
    let mut scheduler = Scheduler::new(tampered, bound());
    let mut job = scheduler.job(&CancelToken::new());
    while let Some(cost) = cost() {
        job.push(Quantum::new("step"), |encoder| encoder.run(Cost::new(cost)))
            .unwrap();
    }
    job.finish().unwrap();
    queue
        .log()
        .into_iter()
        .filter(Submission::is_batch)
        .collect()
}

/// A preset or a random mix, and a cost from 20 µs to 2 ms.
fn case(seed: u64) -> (ChaCha8Rng, Device, Duration) {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let preset = devices::presets().get(seed as usize % 22);
    let cost = US(20).mul_f64(100_f64.powf(rng.random()));
    (
        rng,
        preset.map_or_else(|| devices::random(seed), |preset| preset.1),
        cost,
    )
}

#[test]
fn equal_quanta_settle_near_the_best_fixed_rule_after_any_bad_first_second() {
    let second = Duration::from_secs(1);
    for seed in 0..CASES {
        let (mut rng, device, cost) = case(seed);
        let queue = SimQueue::new(device).with_seed(seed).with_log();
        // For a second the quanta cost something else, and a share of the completions is held up.
        let bad_cost = cost.mul_f64(100_f64.powf(rng.random_range(-1.0..1.0)));
        let (share, longest) = (rng.random::<f64>(), US(rng.random_range(1000..200_000)));
        let tamper = |number, completion| {
            let mut rng = ChaCha8Rng::seed_from_u64(seed << 32 | number);
            if queue.now() > second || !rng.random_bool(share) {
                return completion;
            }
            queue.advance(longest.mul_f64(rng.random()));
            Completion::at(queue.now())
        };
        let batches = run(&queue, tamper, || match queue.now() {
            now if now < second => Some(bad_cost),
            now => (now < 8 * second).then_some(cost),
        });
        let settled = || {
            batches
                .iter()
                .filter(|batch| batch.submit.start > 6 * second)
        };
        let quanta: u64 = settled().map(|batch| batch.pieces).sum();
        let took = batches.last().unwrap().known_at - settled().next().unwrap().submit.start;

        let (mut workload, count) = (Workload::new(), (second / 2).div_duration_f64(cost) as u32);
        (0..count).for_each(|_| workload.push("step", 0, Cost::new(cost)));
        let allowed = devices::allowed_stop_time(device, BOUND);
        let (rule, fixed) = devices::best_fixed_rule(&workload, device, allowed, seed);
        let slowdown = (took / quanta as u32).div_duration_f64(fixed.wall() / count);
        assert!(slowdown <= 2.0, "seed {seed}: {slowdown} times {rule}");
    }
}

#[test]
fn no_single_wrong_reading_makes_a_batch_pass_twice_the_bound() {
    for seed in 0..20 * CASES {
        let (mut rng, device, cost) = case(seed);
        let queue = SimQueue::new(device).with_seed(seed).with_log();
        let (wrong, error) = (
            rng.random_range(0..40),
            US(100).mul_f64(1e4_f64.powf(rng.random())),
        );
        let tamper = |number, completion: Completion| match seed % 4 {
            _ if number != wrong => completion,
            // A late wake-up, which makes the next batch look free.
            0 => {
                queue.advance(error);
                Completion::at(queue.now())
            }
            1 => Completion::at(queue.now().saturating_sub(error)),
            2 => completion.ran(GpuSpan::OnOwnClock(Duration::ZERO..Duration::ZERO)),
            _ => completion.ran(GpuSpan::OnOwnClock(Duration::ZERO..error)),
        };
        let mut left = Duration::from_millis(400).div_duration_f64(cost) as u32;
        let batches = run(&queue, tamper, || {
            left = left.checked_sub(1)?;
            Some(cost)
        });
        // The work in flight covers a long delay, so it is held to the stop time that the device allows.
        let longest = |from: fn(&Submission) -> Duration| {
            let times = batches.iter().map(|batch| batch.gpu.end - from(batch));
            times.max().unwrap()
        };
        let longest = [longest(|it| it.gpu.start), longest(|it| it.submit.start)];
        assert!(
            longest[0] <= 2 * BOUND
                && (longest[1] <= 2 * BOUND
                    || longest[1] <= 2 * devices::allowed_stop_time(device, BOUND)),
            "seed {seed}: {longest:?} after {error:?} at completion {wrong}, on {device:?}"
        );
    }
}
