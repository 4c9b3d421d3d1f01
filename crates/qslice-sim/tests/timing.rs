//! When things happen, in virtual time.

use std::time::Duration;

use qslice_drain::{CancelToken, Error, Fault, Quantum, Report, Scheduler, WorkQueue};
use qslice_sim::{Cost, Device, Replay, SimQueue, Workload};

const US: fn(u64) -> Duration = Duration::from_micros;
const MS: fn(u64) -> Duration = Duration::from_millis;

fn steady(count: usize, cost: Cost) -> Workload {
    let mut workload = Workload::new();
    (0..count).for_each(|_| workload.push("step", 0, cost));
    workload
}

fn replay(workload: &Workload, device: Device, policy: &str) -> Replay {
    workload
        .replay(SimQueue::new(device), policy.parse().unwrap())
        .unwrap()
}

fn scheduler(policy: &str) -> (SimQueue, Scheduler<SimQueue>) {
    let queue = SimQueue::new(Device::NATIVE).with_log();
    (
        queue.clone(),
        Scheduler::new(queue, policy.parse().unwrap()),
    )
}

#[test]
fn a_fixed_rule_waits_then_idles_then_encodes_then_submits() {
    let workload = steady(4, Cost::new(MS(2)).host(US(100)).dispatches(5));
    let run = replay(&workload, Device::BROWSER, "batch=2,idle=1ms");
    // Each batch: 2 × 120 µs on the host, a round trip of 1.2 ms, and 4 ms on the GPU.
    assert_eq!(run.batches[1].submit.start, US(5440 + 1000 + 240));
    assert_eq!((run.wall(), run.report.wall), (US(11_880), US(11_880)));
    assert_eq!(run.report.submit_through_drain, US(10_400));
    assert_eq!(workload.floor(Device::BROWSER), US(120 + 8000 + 1200));
}

#[test]
fn a_slow_observer_does_not_add_to_the_idle() {
    let (queue, mut scheduler) = scheduler("batch=1,idle=5ms");
    let mut job = scheduler
        .job(&CancelToken::new())
        .on_progress(|_| queue.advance(MS(3)));
    for _ in 0..3 {
        job.push(Quantum::new("step"), |encoder| {
            encoder.run(Cost::new(MS(1)))
        })
        .unwrap();
    }
    let idle = job.finish().unwrap().idle;
    assert_eq!((idle.requested, idle.observed), (MS(10), MS(10)));
}

#[test]
fn a_cancel_ends_an_idle_at_that_moment() {
    let ((queue, mut scheduler), cancel) = (scheduler("batch=1,idle=1s"), CancelToken::new());
    queue.cancel_at(MS(10), &cancel);
    let mut job = scheduler.job(&cancel);
    let mut push = || {
        job.push(Quantum::new("step"), |encoder| {
            encoder.run(Cost::new(MS(1)))
        })
    };
    let error = push().and_then(|_| push()).unwrap_err();
    let idle = error.report().unwrap().idle;
    assert_eq!(
        (queue.now(), idle.requested, idle.observed),
        (MS(10), MS(1000), MS(10) - US(1112))
    );
}

#[test]
fn a_duty_cycle_holds_at_any_depth() {
    let workload = steady(2000, Cost::new(US(500)));
    for policy in [
        "batch=8,duty=70%",
        "bound=16ms,duty=70%",
        "batch=8,depth=3,duty=70%,idle-every=50ms",
    ] {
        let share = 1.0
            / replay(&workload, Device::NATIVE, policy)
                .wall()
                .as_secs_f64();
        assert!((0.66..0.715).contains(&share), "{policy}: {share}");
    }
    assert_eq!(
        replay(&workload, Device::NATIVE, "batch=8,duty=100%")
            .report
            .idle
            .count,
        0
    );
}

#[test]
fn an_idle_every_so_often_drains_the_whole_queue() {
    let run = replay(
        &steady(12, Cost::new(MS(2))),
        Device::NATIVE,
        "batch=1,depth=2,idle=1ms,idle-every=4",
    );
    let ahead: Vec<usize> = run.batches.iter().map(|batch| batch.ahead).collect();
    assert_eq!(ahead, [0, 1, 1, 1].repeat(3));
    assert_eq!(run.report.idle.requested, MS(2));
}

#[test]
fn a_slow_producer_is_submitted_at_once_but_not_under_a_count_rule() {
    let workload = steady(64, Cost::new(US(200)).host(MS(5)));
    assert_eq!(
        replay(&workload, Device::NATIVE, "bound=16ms")
            .batches
            .len(),
        64
    );
    assert_eq!(
        replay(&workload, Device::NATIVE, "batch=32,depth=2")
            .batches
            .len(),
        2
    );
}

#[test]
fn a_quantum_longer_than_the_bound_is_oversized_and_no_overrun() {
    let mut workload = Workload::new();
    for _ in 0..10 {
        (0..50).for_each(|_| workload.push("short", 0, Cost::new(US(100))));
        workload.push("long", 0, Cost::new(MS(60)));
    }
    let run = replay(&workload, Device::NATIVE, "bound=16ms");
    assert_eq!((run.overruns(MS(16)), run.report.overruns), (0, 0));
    assert_eq!(run.report.oversized_kinds, [("long".to_owned(), 10)]);
    assert!(
        run.report
            .to_string()
            .contains("\"long\" passed the bound by itself 10 times")
    );
}

#[test]
fn a_long_kind_that_comes_after_many_short_ones_runs_alone_first() {
    let mut workload = Workload::new();
    (0..5000)
        .for_each(|index| workload.push(&format!("short {}", index % 10), 0, Cost::new(US(100))));
    (0..50).for_each(|_| workload.push("long", 0, Cost::new(MS(10))));
    assert_eq!(
        replay(&workload, Device::NATIVE, "bound=16ms").overruns(MS(16)),
        0
    );
}

#[test]
fn the_report_counts_the_overruns_of_a_sudden_slowdown() {
    let mut workload = steady(2000, Cost::new(US(100)));
    (0..500).for_each(|_| workload.push("step", 0, Cost::new(US(500))));
    let run = replay(&workload, Device::NATIVE, "bound=16ms");
    assert!((1..=3).contains(&run.report.overruns));
    assert_eq!(run.report.overruns, run.overruns(MS(16)) as u64);
}

#[test]
fn a_completion_that_is_noticed_late_is_unconfirmed_and_enters_at_its_upper_limit() {
    let queue = SimQueue::new(Device::NATIVE).with_late_notice();
    let mut scheduler = Scheduler::new(queue.clone(), "bound=16ms".parse().unwrap());
    let mut job = scheduler.job(&CancelToken::new());
    job.push(Quantum::new("step"), |encoder| {
        encoder.run(Cost::new(MS(1)))
    })
    .unwrap();
    job.flush().unwrap();
    queue.advance(MS(40));
    let report = job.finish().unwrap();
    assert_eq!(
        (report.unconfirmed, report.overruns, report.oversized),
        (1, 0, 0)
    );
    assert_eq!(report.stop_times.max(), MS(40) + Device::NATIVE.submit);
}

#[test]
fn a_second_job_starts_from_what_the_first_learned() {
    let (_, mut scheduler) = scheduler("bound=16ms");
    let [cold, warm] = [(); 2].map(|()| {
        let mut job = scheduler.job(&CancelToken::new());
        for kind in ["a", "b", "c", "d"].repeat(50) {
            job.push(Quantum::new(kind), |encoder| encoder.run(Cost::new(US(20))))
                .unwrap();
        }
        job.finish().unwrap()
    });
    assert!(warm.wall + US(400) < cold.wall);
}

#[test]
fn a_wait_past_its_limit_fails_this_job_and_later_ones() {
    let (queue, scheduler) = scheduler("batch=1,depth=2");
    let mut scheduler = scheduler.with_wait_limit(MS(100));
    let mut job = scheduler.job(&CancelToken::new());
    for cost in [MS(90), MS(90), MS(10_000), MS(1)] {
        job.push(Quantum::new("step"), |encoder| encoder.run(Cost::new(cost)))
            .unwrap();
    }
    let Err(Error::Failed(failure)) = job.finish() else {
        panic!("it succeeded")
    };
    assert_eq!(
        (&failure.fault, failure.batch),
        (&Fault::TimedOut(MS(100)), Some(2))
    );
    assert!(failure.report.position.quanta() == 2 && failure.later_work_may_have_run);
    assert!(queue.now() < MS(281));
    let later = scheduler
        .job(&CancelToken::new())
        .push(Quantum::new("step"), |_| ());
    assert!(matches!(later, Err(Error::Failed(failure)) if failure.batch.is_none()));
}

#[test]
fn a_duty_cycle_does_not_charge_for_the_time_that_the_host_was_away() {
    for policy in ["batch=1,duty=20%", "bound=16ms,duty=20%"] {
        let queue = SimQueue::new(Device::NATIVE).with_late_notice();
        let mut scheduler = Scheduler::new(queue.clone(), policy.parse().unwrap());
        let mut job = scheduler.job(&CancelToken::new());
        for _ in 0..3 {
            job.push(Quantum::new("step"), |encoder| {
                encoder.run(Cost::new(MS(1)))
            })
            .unwrap();
            job.flush().unwrap();
            queue.advance(MS(400));
        }
        assert_eq!(job.finish().unwrap().unconfirmed, 3);
        assert!(queue.now() < MS(1210), "{policy}: {:?}", queue.now());
    }
}

#[test]
fn a_flush_looks_for_completions_and_a_wait_goes_no_further_than_asked() {
    let (queue, mut scheduler) = scheduler("batch=1,depth=4");
    let mut job = scheduler.job(&CancelToken::new());
    let [first, second, third] = [(); 3].map(|()| {
        job.push(Quantum::new("step"), |encoder| {
            encoder.run(Cost::new(MS(10)))
        })
        .unwrap()
    });
    job.wait_for(first).unwrap();
    assert!(job.is_done(first) && !job.is_done(second));
    queue.advance(MS(11));
    job.flush().unwrap();
    assert!(job.is_done(second) && !job.is_done(third));
}

#[test]
fn a_new_bound_keeps_the_learned_costs() {
    let (_, mut scheduler) = scheduler("bound=4ms");
    let mut first_batch = |policy: &str| {
        scheduler.set_policy(policy.parse().unwrap());
        let mut sizes = Vec::new();
        let mut job = scheduler
            .job(&CancelToken::new())
            .on_progress(|batch| sizes.push(batch.tally.quanta));
        for _ in 0..1000 {
            job.push(Quantum::new("step"), |encoder| {
                encoder.run(Cost::new(US(100)))
            })
            .unwrap();
        }
        job.finish().unwrap();
        sizes[0]
    };
    assert_eq!(first_batch("bound=4ms,depth=1"), 1);
    assert!(first_batch("bound=16ms,depth=1") > 100);
}

#[test]
fn resuming_inside_a_quantum_that_is_not_divisible_is_refused() {
    let (_, mut scheduler) = scheduler("batch=1");
    let mut job = scheduler
        .job(&CancelToken::new())
        .resume_at(qslice_drain::Position::new(5, 100));
    let error = job.push(Quantum::new("whole"), |_| ()).unwrap_err();
    assert!(error.to_string().contains("must be divisible"));
}

#[test]
fn an_endless_time_counts_as_a_year() {
    let (mut device, mut workload) = (Device::NATIVE, Workload::new());
    (device.encode, device.notice) = (Duration::MAX, Duration::MAX);
    workload.push("step", 0, Cost::new(Duration::MAX).host(Duration::MAX));
    let queue = SimQueue::new(device).with_mishap(qslice_sim::Mishap::Watchdog(Duration::MAX));
    assert_eq!(workload.floor(device).as_secs(), 4 * 365 * 86_400);
    // The buffer's own overhead takes it past the watchdog's year.
    assert!(workload.replay(queue, "batch=1".parse().unwrap()).is_err());
}

fn bounded_job(queue: &SimQueue, quanta: u32, between: impl Fn(u32)) -> Report {
    let mut scheduler = Scheduler::new(queue.clone(), "bound=16ms".parse().unwrap());
    let mut job = scheduler.job(&CancelToken::new());
    for index in 0..quanta {
        job.push(Quantum::new("step"), |encoder| {
            encoder.run(Cost::new(US(200)))
        })
        .unwrap();
        between(index);
    }
    job.finish().unwrap()
}

#[test]
fn the_report_gives_the_delay_and_the_stop_time_that_it_leaves() {
    let report = |device| bounded_job(&SimQueue::new(device), 20_000, |_| ());
    let steady = report(Device::BROWSER);
    assert_eq!(
        (steady.latency, steady.latency_p99),
        (Some(US(1200)), Some(US(1200)))
    );
    assert_eq!(steady.achievable_stop_time, None);

    let laggy = report(Device::LAGGY);
    assert_eq!(laggy.achievable_stop_time, Some(US(12_400) + MS(8)));
    assert!(
        laggy
            .to_string()
            .contains("the stop time that can be kept is 20.4ms")
    );

    // The true median is 2.2 ms, and the true p99 8.1 ms.
    let scattered = report(Device::preset("browser-scatter").unwrap());
    assert!(
        (US(1500)..US(3500)).contains(&scattered.latency.unwrap()),
        "{scattered}"
    );
    assert!(
        (MS(5)..MS(11)).contains(&scattered.latency_p99.unwrap()),
        "{scattered}"
    );
}

#[test]
fn a_delay_that_has_passed_no_longer_hides_the_bound() {
    // Other work holds up the first probe, so the delay looks like 100 ms at first.
    let queue = SimQueue::new(Device::NATIVE);
    queue.occupy(MS(100));
    let report = bounded_job(&queue, 5000, |_| ());
    assert!(
        !report.latency_hides_bound && report.achievable_stop_time.is_none(),
        "{report}"
    );
}

#[test]
fn stop_times_that_keep_passing_the_bound_unconfirmed_get_a_warning() {
    let queue = SimQueue::new(Device::NATIVE).with_late_notice();
    // The program makes a submit of its own, and waits for it.
    let report = bounded_job(&queue, 2000, |index| {
        if index % 20 == 0 {
            queue.advance(queue.occupy(MS(120)).end - queue.now());
        }
    });
    assert!(report.stop_times.median() > MS(100) && report.unconfirmed_past_bound > 50);
    assert!(report.to_string().contains("warning: "), "{report}");
    assert!(
        !bounded_job(&queue, 2000, |_| ())
            .to_string()
            .contains("warning")
    );
}
