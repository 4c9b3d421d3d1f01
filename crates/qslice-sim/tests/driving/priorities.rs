//! Who goes first when jobs differ in priority or in length.

use std::{cell::Cell, time::Duration};

use qslice_drain::{CancelToken, Priority, Quantum, SharedScheduler, WorkQueue};
use qslice_sim::{Cost, Device, SimQueue};

use crate::{
    MS, US,
    executor::{Task, shared},
};

/// Runs `count` quanta of 0.5 ms and a read, and gives the moment of its end.
async fn work(
    scheduler: &SharedScheduler<SimQueue>,
    priority: Priority,
    kind: &str,
    count: u32,
) -> Duration {
    let mut job = scheduler
        .async_job(&CancelToken::new())
        .with_priority(priority);
    for _ in 0..count {
        job.push(Quantum::new(kind), |encoder| {
            encoder.run(Cost::new(US(500)))
        })
        .await
        .unwrap();
    }
    job.read_back(|_| ()).await.unwrap();
    job.finish().await.unwrap();
    scheduler.queue().now()
}

/// When `long_jobs` jobs of 100 ms have all ended, and how long a short one among them took.
fn among(
    device: Device,
    long_jobs: (u32, Priority),
    short: (u32, Priority),
    arrival: Duration,
) -> (Duration, Duration) {
    let (scheduler, mut executor) = shared(&SimQueue::new(device), "bound=16ms");
    let task = |(count, priority), kind| -> Task<'_, _> {
        Box::pin(work(&scheduler, priority, kind, count))
    };
    let mut tasks: Vec<_> = (0..long_jobs.0)
        .map(|_| (Duration::ZERO, task((200, long_jobs.1), "long")))
        .collect();
    tasks.push((arrival, task(short, "short")));
    let mut ends = executor.run(tasks);
    let took = ends.pop().unwrap() - arrival;
    (ends.into_iter().max().unwrap_or_default(), took)
}

fn arrivals() -> impl Iterator<Item = Duration> {
    (0..20).map(|phase| MS(1000) + US(830 * phase))
}

#[test]
fn high_work_and_its_read_wait_one_bound_behind_thirty_low_jobs() {
    for device in [Device::NATIVE, Device::BROWSER] {
        let (lows, high) = ((30, Priority::Low), (60, Priority::High));
        let alone = among(device, (0, Priority::Low), high, MS(0)).1;
        let undisturbed = among(device, lows, (0, Priority::Low), MS(0)).0;
        for arrival in arrivals() {
            let (end, took) = among(device, lows, high, arrival);
            println!(
                "alone {alone:?}, took {took:?}; the low jobs end at {end:?}, and without it at {undisturbed:?}"
            );
            assert!(took <= alone + MS(16));
            assert!(end <= undisturbed.mul_f64(1.03) + took);
        }
    }
}

#[test]
fn a_short_job_among_equals_does_not_wait_a_round_for_each_batch() {
    for device in [Device::NATIVE, Device::BROWSER] {
        for arrival in arrivals() {
            let (_, took) = among(
                device,
                (20, Priority::Normal),
                (60, Priority::Normal),
                arrival + MS(200),
            );
            // One round of the long jobs takes about 140 ms.
            assert!(took < MS(100), "{took:?}");
        }
    }
}

#[test]
fn lower_jobs_end_under_endless_high_work() {
    for policy in [
        "bound=16ms",
        "bound=16ms,depth=1",
        "batch=4",
        "batch=4,depth=3",
    ] {
        for high_job_length in [1, 2000] {
            let (scheduler, mut executor) = shared(&SimQueue::new(Device::BROWSER), policy);
            let (scheduler, open) = (&scheduler, &Cell::new(2));
            let lower = |priority| -> Task<'_, ()> {
                Box::pin(async move {
                    work(scheduler, priority, "lower", 100).await;
                    open.set(open.get() - 1);
                })
            };
            let high = || -> Task<'_, ()> {
                Box::pin(async move {
                    while open.get() > 0 {
                        assert!(
                            work(scheduler, Priority::High, "high", high_job_length).await
                                < MS(10_000),
                            "{policy}"
                        );
                    }
                })
            };
            let tasks = [
                high(),
                high(),
                lower(Priority::Low),
                lower(Priority::Normal),
            ];
            executor.run(tasks.map(|task| (Duration::ZERO, task)).into());
            assert_eq!(open.get(), 0);
        }
    }
}
