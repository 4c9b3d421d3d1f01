//! Many open jobs.

use std::{cell::Cell, future::poll_fn, time::Duration};

use qslice_drain::CancelToken;
use qslice_sim::{Device, SimQueue};

use crate::{
    US,
    executor::{Task, shared, step},
};

/// How often each of that many jobs is polled, on average.
fn polls_for_each(jobs: u32, policy: &str) -> f64 {
    let (queue, polls) = (SimQueue::new(Device::LAGGY), Cell::new(0));
    let (scheduler, mut executor) = shared(&queue, policy);
    let task = |_| -> (Duration, Task<'_, ()>) {
        let mut job = scheduler.async_job(&CancelToken::new());
        let mut work = Box::pin(async move {
            for _ in 0..20 {
                step(&mut job, US(200)).await.unwrap();
            }
            assert_eq!(job.finish().await.unwrap().tally.quanta, 20);
        });
        let polls = &polls;
        let counted = poll_fn(move |cx| {
            polls.set(polls.get() + 1);
            work.as_mut().poll(cx)
        });
        (Duration::ZERO, Box::pin(counted))
    };
    executor.run((0..jobs).map(task).collect());
    f64::from(polls.get()) / f64::from(jobs)
}

#[test]
fn a_job_is_woken_no_more_often_among_many_than_among_few() {
    for policy in ["bound=16ms", "batch=4,depth=2", "batch=all,depth=unbounded"] {
        let (few, many) = (polls_for_each(20, policy), polls_for_each(400, policy));
        assert!(many <= 1.5 * few, "{policy}: {few} and {many}");
    }
}
