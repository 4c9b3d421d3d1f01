//! Workloads with divisible quanta, waits and several jobs.

use std::time::Duration;

use qslice_drain::{CancelToken, Priority, Quantum, Recording, Scheduler};
use qslice_sim::{Cost, Device, Replay, SimQueue, Workload};

const US: fn(u64) -> Duration = Duration::from_micros;
const MS: fn(u64) -> Duration = Duration::from_millis;

fn replay(workload: &Workload, device: Device, policy: &str) -> Replay {
    workload
        .replay(SimQueue::new(device), policy.parse().unwrap())
        .unwrap()
}

#[test]
fn long_dispatches_keep_the_bound_near_the_floor() {
    let (mut long, mut mixed) = (Workload::new(), Workload::new());
    for round in 0..10 {
        long.push_divisible("bake", 0, Cost::new(MS(25_000)), 1 << 20);
        for index in 0..200 {
            mixed.push_divisible(
                ["add", "norm"][index % 2],
                0,
                Cost::new(US(30 + 100 * (index as u64 % 2))),
                256,
            );
        }
        mixed.push("copy", 0, Cost::new(MS(1)));
        mixed.push_divisible(
            "product",
            0,
            Cost::new(MS(40 + 30 * round)),
            1000 * (4 + 3 * round),
        );
        mixed.push_divisible("attention", 0, Cost::new(MS(25)), 512);
    }
    for device in [Device::NATIVE, Device::BROWSER] {
        for (workload, bound) in [(&long, 100), (&mixed, 16)] {
            let replay = replay(workload, device, &format!("bound={bound}ms"));
            let ratio = replay.wall().div_duration_f64(workload.floor(device));
            println!(
                "{bound} ms: {ratio:.4} of the floor, and the longest stop is {:?}",
                replay.max_stop_time()
            );
            assert!(ratio <= 1.05 && replay.max_stop_time() <= MS(bound));
        }
    }
}

#[test]
fn each_wait_costs_a_round_trip_in_the_floor_and_in_the_replay() {
    let (mut workload, mut device) = (Workload::new(), Device::BROWSER);
    device.encode = Duration::ZERO;
    for _ in 0..50 {
        workload.push("token", 0, Cost::new(MS(2)));
        workload.wait();
    }
    let replay = replay(&workload, device, "batch=all");
    let expected = 50 * (MS(2) + device.round_trip());
    assert_eq!(
        (workload.floor(device), replay.wall(), replay.batches.len()),
        (expected, expected, 50)
    );
}

#[test]
fn jobs_begin_at_their_arrivals_and_go_by_priority() {
    let mut workload = Workload::new();
    for (name, priority, arrival) in [
        ("bake", Priority::Low, 0),
        ("query", Priority::High, 50),
        ("late", Priority::Normal, 1000),
    ] {
        let job = workload.select_job(name);
        (job.priority, job.arrival) = (priority, MS(arrival));
        workload.push_divisible(name, 0, Cost::new(MS(100)), 10_000);
    }
    let replay = replay(&workload, Device::NATIVE, "bound=16ms");
    let ends: Vec<_> = replay
        .jobs
        .iter()
        .map(|job| job.span.end.as_millis() / 25 * 25)
        .collect();
    assert_eq!(ends, [200, 150, 1100]);
    assert!((MS(1100)..replay.wall()).contains(&workload.floor(Device::NATIVE)));
}

#[test]
fn recorded_jobs_that_followed_each_other_are_replayed_in_a_row() {
    let (queue, mut recording) = (SimQueue::new(Device::NATIVE), Recording::new());
    let mut scheduler = Scheduler::new(queue.clone(), "batch=1".parse().unwrap());
    for _ in 0..3 {
        let mut job = scheduler
            .job(&CancelToken::new())
            .with_recording(&mut recording);
        job.push(Quantum::new("token"), |encoder| {
            encoder.run(Cost::new(MS(2)))
        })
        .unwrap();
        job.finish().unwrap();
        queue.advance(MS(100));
    }
    let replay = replay(&Workload::from(&recording), Device::NATIVE, "batch=all");
    assert_eq!(
        (
            replay.report.tally.quanta,
            replay.batches.len(),
            replay.wall().as_millis()
        ),
        (3, 3, 6)
    );
}
