//! A new policy, a deadline, a timeout or a pause in the middle of a job.

use std::time::Duration;

use qslice_drain::{
    AsyncJob, CancelToken, Error, PauseToken, Policy, Quantum, Scheduler, Slices, WorkQueue,
};
use qslice_sim::{Cost, Device, SimQueue};

use crate::{
    MS, US,
    executor::{once, shared, step},
};

/// Runs `test` with a job of each kind of scheduler.
fn on_both(policy: &str, test: impl AsyncFn(AsyncJob<'_, SimQueue>, SimQueue)) {
    let (queue, cancel) = (SimQueue::new(Device::NATIVE).with_log(), CancelToken::new());
    let mut scheduler = Scheduler::new(queue.clone(), policy.parse().unwrap());
    once(test(scheduler.job(&cancel).into_async(), queue)).unwrap();
    let queue = SimQueue::new(Device::NATIVE).with_log();
    let (scheduler, mut executor) = shared(&queue, policy);
    executor.block_on(test(scheduler.async_job(&cancel), queue));
}

#[test]
fn open_jobs_follow_a_new_policy() {
    let policies = [
        "bound=50ms",
        "bound=4ms",
        "batch=3",
        "batch=all",
        "bound=8ms,duty=50%",
        "batch=2,idle=1ms",
    ];
    for (first, second) in policies
        .iter()
        .flat_map(|first| policies.map(|second| (first, second)))
    {
        let (queue, policy) = (
            SimQueue::new(Device::NATIVE).with_log(),
            second.parse::<Policy>().unwrap(),
        );
        let (scheduler, mut executor) = shared(&queue, first);
        let mut batches = Vec::new();
        let mut job = scheduler
            .async_job(&CancelToken::new())
            .on_progress(|batch| batches.push(batch.clone()));
        let report = executor.block_on(async {
            for index in 0..2000 {
                if index == 1000 {
                    scheduler.set_policy(policy)?;
                }
                step(&mut job, US(500)).await?;
            }
            job.finish().await
        });
        let report = report.unwrap();
        assert_eq!(
            (report.position.quanta(), report.bound),
            (2000, policy.bound())
        );
        batches.retain(|batch| batch.positions.start.quanta() >= 1000);
        let largest = batches.iter().map(|batch| batch.pieces).max().unwrap();
        match policy.bound() {
            Some(bound) => {
                assert!(
                    batches.iter().all(|batch| batch.stop_time <= bound),
                    "{first}, then {second}"
                );
                assert!(
                    US(500) * largest as u32 > bound / 8,
                    "{first}, then {second}"
                );
            }
            None => assert_eq!(
                largest,
                policy.rule().quanta().unwrap_or(1000),
                "{first}, then {second}"
            ),
        }
    }
}

#[test]
fn a_deadline_stops_a_job_within_the_bound_even_in_a_pause() {
    for paused in [false, true] {
        on_both("bound=16ms", async |job, queue| {
            let token = PauseToken::new();
            if paused {
                queue.pause_during(MS(50)..MS(900), &token);
            }
            let mut job = job.with_deadline(MS(100)).with_pause(&token);
            let error = loop {
                if let Err(error) = step(&mut job, US(500)).await {
                    break error;
                }
            };
            let ran = queue.log().iter().map(|buffer| buffer.pieces).sum();
            assert!(
                matches!(error, Error::DeadlineExceeded(report) if report.position.quanta() == ran)
            );
            assert!(
                (MS(100)..MS(116)).contains(&queue.now()),
                "{:?}",
                queue.now()
            );
        });
    }
}

#[test]
fn a_wait_times_out_and_the_job_goes_on() {
    on_both("batch=8", async |mut job, queue| {
        let position = step(&mut job, MS(50)).await.unwrap();
        assert_eq!(job.wait_timeout(position, MS(0)).await, Ok(false));
        assert_eq!(job.wait_timeout(position, MS(10)).await, Ok(false));
        assert!((MS(10)..MS(11)).contains(&queue.now()));
        assert_eq!(job.wait_timeout(position, MS(1000)).await, Ok(true));
        assert!(queue.now() < MS(51));
        assert_eq!(job.finish().await.unwrap().tally.quanta, 1);
    });
}

#[test]
fn the_time_left_is_near_the_truth_inside_a_divisible_quantum_and_after_a_pause() {
    let (queue, token, mut estimates) =
        (SimQueue::new(Device::NATIVE), PauseToken::new(), Vec::new());
    queue.pause_during(MS(200)..MS(5000), &token);
    let mut scheduler = Scheduler::new(queue.clone(), "bound=16ms".parse().unwrap());
    let job = scheduler
        .job(&CancelToken::new())
        .with_total(2)
        .with_pause(&token);
    let mut job = job.on_progress(|batch| estimates.push((queue.now(), batch.time_left)));
    for _ in 0..2 {
        job.push_divisible(
            Quantum::new("long"),
            Slices::new(0..100_000),
            |encoder, slice| encoder.run(Cost::new(US(10 * (slice.end - slice.start)))),
        )
        .unwrap();
    }
    job.finish().unwrap();
    assert_eq!(
        (estimates[0].1, estimates.last().unwrap().1),
        (None, Some(Duration::ZERO))
    );
    estimates.retain(|(now, _)| *now > MS(5000));
    assert!(estimates.len() > 100);
    for (now, left) in estimates {
        assert!(
            (now + left.unwrap()).abs_diff(queue.now()) < MS(100),
            "{left:?} at {now:?}"
        );
    }
}
