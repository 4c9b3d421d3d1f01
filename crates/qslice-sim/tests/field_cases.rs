//! What has gone wrong for users of runtimes that submit after a fixed count.

use std::time::Duration;

use qslice_drain::{CancelToken, Error, Fault, Quantum, Scheduler};
use qslice_sim::{Cost, Device, Mishap, Replay, SimQueue, Workload};

const US: fn(u64) -> Duration = Duration::from_micros;
const MS: fn(u64) -> Duration = Duration::from_millis;

fn steady(count: usize, gpu: Duration) -> Workload {
    let mut workload = Workload::new();
    (0..count).for_each(|_| workload.push("step", 0, Cost::new(gpu)));
    workload
}

fn replay(workload: &Workload, queue: SimQueue, policy: &str) -> Result<Replay, Error> {
    workload.replay(queue, policy.parse().unwrap())
}

fn native() -> SimQueue {
    SimQueue::new(Device::NATIVE)
}

fn keeps(run: &qslice_sim::Replay, bound: Duration) -> bool {
    run.overruns(bound) <= 4 && run.overruns(3 * bound) == 0
}

/// Whether no batch ran for much longer than the bound that it was predicted to fit. A delay hides what each took.
fn batches_fit(run: &Replay, bound: Duration) -> bool {
    run.batches
        .iter()
        .all(|it| it.gpu.end - it.gpu.start <= bound * 3 / 2)
}

#[test]
fn a_bound_keeps_clear_of_the_watchdog_that_a_count_trips() {
    let (workload, watchdog) = (steady(300, MS(25)), Mishap::Watchdog(MS(2000)));
    replay(&workload, native().with_mishap(watchdog), "bound=100ms").unwrap();
    let error = replay(&workload, native().with_mishap(watchdog), "batch=100").unwrap_err();
    assert!(matches!(&error, Error::Failed(failure) if matches!(failure.fault, Fault::Lost(_))));
    assert!(
        error
            .to_string()
            .starts_with(r#"batch 0 (quanta 0 to 99: "step") failed"#),
        "{error}"
    );
}

#[test]
fn batches_shrink_as_a_kind_grows_a_hundredfold_with_or_without_a_work_figure() {
    for figure in [0, 1] {
        let mut workload = Workload::new();
        for context in 20..2000 {
            workload.push("matmul", 0, Cost::new(US(150)));
            workload.push("attention", figure * context, Cost::new(US(3 * context)));
        }
        let run = replay(&workload, native(), "bound=33ms").unwrap();
        let largest = run.batches.iter().map(|batch| batch.pieces).max().unwrap();
        assert!(keeps(&run, MS(33)) && largest > 10 * run.batches[run.batches.len() - 2].pieces);
    }
}

#[test]
fn short_dispatches_never_hold_the_queue_for_a_whole_frame() {
    let run = replay(
        &steady(500, US(200)),
        SimQueue::new(Device::BROWSER),
        "bound=8ms",
    )
    .unwrap();
    assert!(run.max_stop_time() <= MS(8));
}

#[test]
fn compiles_in_first_runs_do_not_poison_the_costs() {
    let mut workload = Workload::new();
    for round in 0..20 {
        for step in 0..600 {
            let compile = if round == 0 && step < 6 {
                MS(20)
            } else {
                MS(0)
            };
            workload.push(
                &format!("tiny-{}", step % 6),
                0,
                Cost::new(US(10) + compile),
            );
        }
        workload.push("conv", 0, Cost::new(MS(if round == 0 { 70 } else { 50 })));
    }
    let run = replay(&workload, SimQueue::new(Device::BROWSER), "bound=100ms").unwrap();
    assert!(
        keeps(&run, MS(100)) && run.batches.len() < 70,
        "{}",
        run.report
    );
}

#[test]
fn pipelining_hides_a_slow_wait() {
    let (workload, mut device) = (steady(5000, MS(1)), Device::BROWSER);
    device.notice = MS(15);
    let run = replay(&workload, SimQueue::new(device), "bound=50ms").unwrap();
    assert!(keeps(&run, MS(50)) && run.wall() < workload.floor(device).mul_f64(1.03));
}

#[test]
fn a_latency_past_the_bound_is_covered_by_batches_that_each_fit_it() {
    let (workload, mut device) = (steady(5000, MS(1)), Device::BROWSER);
    device.notice = MS(100);
    let run = replay(&workload, SimQueue::new(device), "bound=16ms").unwrap();
    assert!(run.wall() < 2 * workload.floor(device));
    assert!(batches_fit(&run, MS(16)) && run.p99_stop_time() <= MS(2 * 108));
    assert!(
        run.report
            .to_string()
            .contains("the bound can't be confirmed")
    );
}

#[test]
fn completions_every_100_ms_collapse_neither_the_batches_nor_the_bound() {
    for (tick, count, cost) in [
        (100, 25_000, US(200)),
        (100, 10_000, US(700)),
        (97, 99_000, US(50)),
        (30, 25_000, US(200)),
    ] {
        let ticking = || SimQueue::new(Device::BROWSER).with_mishap(Mishap::ReportsEvery(MS(tick)));
        for queue in [ticking(), ticking().with_timestamps(US(65))] {
            let workload = steady(count, cost);
            let run = replay(&workload, queue, "bound=16ms").unwrap();
            assert!(batches_fit(&run, MS(16)) && run.p99_stop_time() <= MS(2 * (tick + 8)));
            assert!(
                run.batches.len() < count / 4 && run.report.latency_hides_bound,
                "{}",
                run.report
            );
            assert!(
                run.wall() < 2 * workload.floor(Device::BROWSER),
                "{}",
                run.report
            );
        }
    }
}

#[test]
fn batches_of_tiny_dispatches_grow_to_hundreds_within_a_few_submits() {
    for device in [Device::NATIVE, Device::BROWSER] {
        let run = replay(&steady(10_000, US(5)), SimQueue::new(device), "bound=16ms").unwrap();
        let sizes: Vec<u64> = run
            .batches
            .iter()
            .map(|batch| batch.pieces)
            .take(8)
            .collect();
        assert!(sizes.iter().any(|&size| size >= 200), "{sizes:?}");
    }
}

#[test]
fn a_fast_producer_waits_and_uploads_in_flight_are_capped() {
    for (policy, most_ahead) in [("bound=16ms", 1), ("batch=1,depth=unbounded", 3)] {
        let queue = native().with_log();
        let mut scheduler = Scheduler::new(queue.clone(), policy.parse().unwrap());
        let mut job = scheduler.job(&CancelToken::new());
        for _ in 0..100 {
            let upload = Quantum::new("upload").upload_bytes(64 << 20);
            job.push(upload, |encoder| encoder.run(Cost::new(MS(5))))
                .unwrap();
        }
        job.finish().unwrap();
        assert_eq!(
            queue.log().iter().map(|buffer| buffer.ahead).max(),
            Some(most_ahead)
        );
    }
}

#[test]
fn timestamps_of_zero_length_break_nothing() {
    let mut workload = Workload::new();
    (0..200).for_each(|_| workload.push("step", 0, Cost::new(US(5)).host(MS(10))));
    (0..20_000).for_each(|_| workload.push("step", 0, Cost::new(US(5))));
    let run = replay(
        &workload,
        native().with_late_notice().with_timestamps(US(65)),
        "bound=4ms",
    )
    .unwrap();
    assert!(
        run.overruns(MS(4)) == 0 && run.batches.len() < 400,
        "{}",
        run.report
    );
}

#[test]
fn batches_grow_although_each_buffer_costs_the_gpu_a_quarter_of_the_bound() {
    let (workload, mut device) = (steady(40_000, US(15)), Device::NATIVE);
    (device.buffer, device.scatter) = (MS(1), US(250));
    for seed in 0..10 {
        let queue = SimQueue::new(device).with_seed(seed).with_late_notice();
        let batches = replay(&workload, queue, "bound=4ms").unwrap().batches.len();
        assert!(batches < 4000, "seed {seed}: {batches}");
    }
}
