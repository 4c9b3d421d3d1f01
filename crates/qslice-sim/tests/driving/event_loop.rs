//! A scheduler on a page whose thread has other tasks.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Wake, Waker},
    time::Duration,
};

use qslice_drain::{CancelToken, Error, Event, EventLoop, Fault, SharedScheduler, WorkQueue};
use qslice_sim::{Device, Mishap, SimQueue, Submission};

use crate::{
    MS, US,
    executor::{once, step},
};

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// Runs two seconds of work under a bound of 16 ms, and gives its batches. The loop is free only when
/// `is_free` says so, and a timer fires only if `has_timers`.
fn run(has_timers: bool, is_free: impl Fn(Duration) -> bool) -> Vec<Submission> {
    let queue = SimQueue::new(Device::BROWSER).with_late_notice().with_log();
    let (scheduler, driver) =
        SharedScheduler::with_driver(queue.clone(), "bound=16ms".parse().unwrap());
    let (mut driver, mut job) = (
        EventLoop::new(driver),
        scheduler.async_job(&CancelToken::new()),
    );
    let (mut timer, mut completed) = (Duration::MAX, 0);
    let (mut next_completion, woken) = (None, Arc::new(Woken(true.into())));
    let waker = Waker::from(woken.clone());
    let mut context = Context::from_waker(&waker);
    while job.report().position.quanta() < 10_000 {
        assert!(queue.now() < MS(20_000), "it has collapsed");
        queue.advance(US(300));
        if !is_free(queue.now()) {
            continue;
        }
        let event = if next_completion.is_some_and(|moment| moment <= queue.now()) {
            completed = queue
                .log()
                .partition_point(|buffer| buffer.known_at <= queue.now());
            Event::Completion
        } else if has_timers && timer <= queue.now() {
            timer = Duration::MAX;
            Event::Timer
        } else if woken.0.swap(false, Relaxed) {
            Event::Woken
        } else {
            continue;
        };
        for event in [event, Event::Woken] {
            if let Some(length) = driver.handle(event, &waker).unwrap().timer {
                timer = queue.now().saturating_add(length);
            }
            while job.position().quanta() < 10_000
                && pin!(step(&mut job, US(200))).poll(&mut context).is_ready()
            {}
            if job.position().quanta() == 10_000 {
                _ = pin!(job.drain()).poll(&mut context);
            }
        }
        next_completion = queue.log().get(completed).map(|buffer| buffer.known_at);
    }
    queue
        .log()
        .into_iter()
        .filter(Submission::is_batch)
        .collect()
}

fn wall(batches: &[Submission]) -> Duration {
    batches.last().unwrap().known_at
}

#[test]
fn a_free_page_keeps_the_bound_with_timers_or_without() {
    for has_timers in [true, false] {
        let batches = run(has_timers, |_| true);
        assert!(wall(&batches) < MS(2500), "{:?}", wall(&batches));
        assert!(batches.iter().all(|batch| batch.stop_time() <= MS(16)));
    }
}

#[test]
fn the_window_covers_long_tasks_although_a_probe_fits_between_two() {
    let batches = run(true, |now| now.as_millis() % 74 < 4);
    assert!(wall(&batches) < MS(3300), "{:?}", wall(&batches));
    assert!(batches.iter().all(|batch| batch.stop_time() <= MS(2 * 74)));
}

#[test]
fn the_bound_holds_again_once_the_long_tasks_are_over() {
    let batches = run(true, |now| now > MS(1000) || now.as_millis() % 74 < 4);
    let mut later = batches
        .iter()
        .filter(|batch| batch.submit.start > MS(1800))
        .peekable();
    assert!(later.peek().is_some() && later.all(|batch| batch.stop_time() <= MS(16)));
}

#[test]
fn one_long_task_does_not_open_the_window() {
    let batches = run(true, |now| !(MS(500)..MS(800)).contains(&now));
    assert!(wall(&batches) < MS(2500) && batches.iter().all(|batch| batch.stop_time() <= MS(16)));
}

#[test]
fn a_refused_submit_fails_its_job_without_another_event() {
    let queue = SimQueue::new(Device::BROWSER).with_mishap(Mishap::LostAt(Duration::ZERO));
    let (scheduler, driver) = SharedScheduler::with_driver(queue, "batch=1".parse().unwrap());
    let (mut driver, mut job) = (
        EventLoop::new(driver),
        scheduler.async_job(&CancelToken::new()),
    );
    once(step(&mut job, US(200)));
    once(job.drain());
    _ = driver.handle(Event::Woken, Waker::noop());
    assert!(matches!(once(job.drain()), Some(Err(Error::Failed(_)))));
}

/// Gives a job of one batch nothing but timers, each of the length that `clamp` makes of it, until `end`.
/// Then comes the completion. The wait limit is 2 s.
fn wait_with_timers(
    policy: &str,
    clamp: impl Fn(Duration) -> Duration,
    end: Duration,
) -> Option<Result<(), Error>> {
    let queue = SimQueue::new(Device::BROWSER);
    let (scheduler, driver) = SharedScheduler::with_driver(queue.clone(), policy.parse().unwrap());
    let scheduler = scheduler.with_wait_limit(MS(2000));
    let (mut driver, mut job) = (
        EventLoop::new(driver),
        scheduler.async_job(&CancelToken::new()),
    );
    let (mut event, mut timer) = (Event::Woken, Duration::MAX);
    once(step(&mut job, US(200)));
    once(job.drain());
    while queue.now() < end {
        if let Some(length) = driver.handle(event, Waker::noop()).unwrap().timer {
            timer = clamp(length);
        }
        if let Some(outcome) = once(job.drain()) {
            return Some(outcome);
        }
        queue.advance(timer);
        event = Event::Timer;
    }
    for event in [Event::Timer, Event::Completion] {
        _ = driver.handle(event, Waker::noop());
    }
    once(job.drain()).filter(|outcome| outcome.is_ok())
}

#[test]
fn a_hang_ends_at_the_wait_limit_however_late_the_timers_are() {
    for policy in ["batch=1", "bound=16ms"] {
        for late in [US(100), US(4100), MS(70), MS(1000)] {
            let outcome = wait_with_timers(policy, |length| length + late, MS(10_000));
            assert!(
                matches!(&outcome, Some(Err(Error::Failed(failure))) if failure.fault == Fault::TimedOut(MS(2000))),
                "{policy}, {late:?}: {outcome:?}"
            );
        }
    }
}

#[test]
fn a_page_that_was_frozen_past_the_wait_limit_takes_its_completion() {
    let outcome = wait_with_timers("batch=1", |_| MS(60_000), MS(10_000));
    assert!(matches!(outcome, Some(Ok(()))), "{outcome:?}");
}
