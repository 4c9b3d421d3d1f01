//! The time-bound policy on the modelled workloads, judged by the simulator's true times.

use std::time::Duration;

use qslice_drain::{CancelToken, Policy, Purpose, Quantum, Recording, Scheduler};
use qslice_sim::{Cost, Device, Row, SimQueue, Workload};
use qslice_workloads::{
    random,
    rounds::percentile,
    scenarios::{self, Scenario, keeps, with_stalls},
};

#[test]
fn a_host_that_stalls_and_notices_late_overruns_at_most_one_batch_in_a_hundred() {
    for scenario in scenarios::all(1) {
        for (share, depth) in [(0.002, 1), (0.002, 64), (0.02, 1), (0.02, 64)] {
            let policy = Policy::stop_within(scenario.bound)
                .unwrap()
                .with_depth(depth)
                .unwrap();
            let queue = SimQueue::new(scenario.device).with_late_notice();
            let run = with_stalls(&scenario.workload, share, 7)
                .replay(queue, policy)
                .unwrap();
            let (overruns, batches) = (run.overruns(scenario.bound), run.batches.len());

            assert!(
                overruns * 100 <= batches,
                "{} under {policy}",
                scenario.name
            );
        }
    }
}

#[test]
fn one_setting_keeps_the_bound_near_the_floor_on_every_scenario() {
    for seed in 1..=5 {
        let mut logs = 0.0;
        for Scenario {
            name,
            device,
            bound,
            workload,
        } in scenarios::all(seed)
        {
            let policy = Policy::stop_within(bound).unwrap();
            let replay = |policy| workload.replay(SimQueue::new(device), policy).unwrap();
            let (run, single) = (replay(policy), replay(policy.with_depth(1).unwrap()));
            let ratio = run.wall().div_duration_f64(workload.floor(device));
            assert!(
                keeps(&run, bound) && keeps(&single, bound),
                "{name}, seed {seed}"
            );
            assert!(ratio <= 1.04, "{name}, seed {seed}: {ratio}");
            assert_eq!(run.report.overruns, run.overruns(bound) as u64);
            logs += ratio.ln();
        }
        assert!((logs / 12.0).exp() <= 1.01, "seed {seed}");
    }
}

#[test]
fn random_workloads_keep_the_bound_near_the_floor() {
    let runs: Vec<(bool, f64)> = (5000..5200)
        .map(|seed| {
            let Scenario {
                device,
                bound,
                workload,
                ..
            } = random::scenario(seed);
            let queue = SimQueue::new(device).with_late_notice();
            let run = workload
                .replay(queue, Policy::stop_within(bound).unwrap())
                .unwrap();
            (
                keeps(&run, bound),
                run.wall().div_duration_f64(workload.floor(device)),
            )
        })
        .collect();
    assert!(runs.iter().filter(|run| run.0).count() >= 194);
    assert!(percentile(runs.iter().map(|run| run.1), 0.5) <= 1.03);
}

#[test]
fn the_bound_holds_where_submits_block() {
    for Scenario {
        name,
        bound,
        workload,
        ..
    } in scenarios::all(1)
    {
        let queue = SimQueue::new(Device::NATIVE)
            .with_late_notice()
            .with_blocking_submit();
        let run = workload
            .replay(queue, Policy::stop_within(bound).unwrap())
            .unwrap();
        let ratio = run.wall().div_duration_f64(workload.floor(Device::NATIVE));
        assert!(keeps(&run, bound) && ratio < 1.1, "{name}: {ratio}");
    }
}

#[test]
fn timestamps_teach_the_costs_that_a_busy_host_cannot_see() {
    // The host is away for longer than any batch runs, so it sees no completion on time.
    let longest_stop = |queue: SimQueue| {
        let mut scheduler = Scheduler::new(queue.clone(), "bound=16ms".parse().unwrap());
        let mut job = scheduler.job(&CancelToken::new());
        for round in 0..300_u32 {
            let cost = Cost::new(Duration::from_micros(100 + 5 * u64::from(round)));
            for _ in 0..3 {
                job.push(Quantum::new("step"), |encoder| encoder.run(cost))
                    .unwrap();
            }
            job.flush().unwrap();
            queue.advance(Duration::from_millis(30));
        }
        // Then it pushes a burst, which is sized by what was learned meanwhile.
        let cost = Cost::new(Duration::from_micros(1600));
        (0..200).for_each(|_| drop(job.push(Quantum::new("step"), |encoder| encoder.run(cost))));
        job.finish().unwrap();
        let log = queue.log();
        let timed = log
            .iter()
            .filter(|batch| batch.purpose == Purpose::TimedBatch)
            .count();
        (
            timed,
            log.iter().map(|batch| batch.stop_time()).max().unwrap(),
        )
    };
    let queue = || SimQueue::new(Device::NATIVE).with_late_notice().with_log();
    let (timed, with) = longest_stop(queue().with_timestamps(Duration::from_micros(65)));
    assert!(timed > 250 && with <= Duration::from_millis(16));
}

#[test]
fn a_recording_gives_back_the_costs_of_its_run() {
    let truth = &scenarios::all(1)[2].workload;
    let mut device = Device::NATIVE;
    (device.encode, device.buffer) = (Duration::ZERO, Duration::ZERO);
    for (policy, tolerance) in [
        ("batch=1", 0.001),
        ("batch=7,depth=2", 0.25),
        ("bound=4ms", 0.25),
    ] {
        let mut recording = Recording::new();
        let mut scheduler = Scheduler::new(SimQueue::new(device), policy.parse().unwrap());
        let mut job = scheduler
            .job(&CancelToken::new())
            .with_recording(&mut recording);
        let host = Duration::from_micros(3);
        for row in truth.rows() {
            job.push(row.quantum(), |encoder| encoder.run(row.cost.host(host)))
                .unwrap();
        }
        job.finish().unwrap();
        let found = Workload::from(&recording);
        assert!(
            found
                .rows()
                .iter()
                .map(Row::quantum)
                .eq(truth.rows().iter().map(Row::quantum))
        );
        assert!(found.rows().iter().all(|row| row.cost.host == host));
        let pairs = || {
            found
                .rows()
                .iter()
                .zip(truth.rows())
                .map(|(a, b)| (a.cost.gpu, b.cost.gpu))
        };
        let total: Duration = pairs().map(|(_, true_cost)| true_cost).sum();
        let error: Duration = pairs().map(|(a, b)| a.abs_diff(b)).sum();
        assert!(
            pairs()
                .map(|(cost, _)| cost)
                .sum::<Duration>()
                .abs_diff(total)
                < total / 1000
        );
        assert!(
            error < total.mul_f64(tolerance),
            "{policy}: {error:?} of {total:?}"
        );
    }
}
