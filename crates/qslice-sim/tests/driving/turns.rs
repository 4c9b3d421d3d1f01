//! Several jobs on one queue.

use std::time::Duration;

use qslice_drain::{CancelToken, Error, Progress, Quantum, Report, SharedScheduler, WorkQueue};
use qslice_sim::{Cost, Device, Mishap, SimQueue};

use crate::{
    MS, US,
    executor::{Task, shared, step},
};

type Outcome = (Result<Report, Error>, Vec<Progress>);

fn steady<'a>(
    scheduler: &'a SharedScheduler<SimQueue>,
    cancel: &CancelToken,
    count: usize,
    gpu: Duration,
) -> Task<'a, Outcome> {
    let cancel = cancel.clone();
    Box::pin(async move {
        let mut batches = Vec::new();
        let mut job = scheduler
            .async_job(&cancel)
            .on_progress(|batch| batches.push(batch.clone()));
        let outcome = async move {
            for _ in 0..count {
                step(&mut job, gpu).await?;
            }
            job.finish().await
        };
        (outcome.await, batches)
    })
}

#[test]
fn a_short_job_behind_long_ones_starts_within_one_bound() {
    let devices = [Device::NATIVE, Device::BROWSER].map(|device| move || SimQueue::new(device));
    for (queue, long_jobs) in devices.iter().flat_map(|queue| [(queue, 1), (queue, 5)]) {
        for policy in ["bound=16ms", "bound=16ms,depth=1"] {
            for arrival in (0..60).map(|phase| MS(200) + US(370 * phase)) {
                let (queue, cancel) = (queue().with_log(), CancelToken::new());
                let (scheduler, mut executor) = shared(&queue, policy);
                let long = || {
                    (
                        Duration::ZERO,
                        steady(&scheduler, &cancel, 600 / long_jobs, US(500)),
                    )
                };
                let mut tasks: Vec<_> = (0..long_jobs).map(|_| long()).collect();
                tasks.push((arrival, steady(&scheduler, &cancel, 3, US(100))));
                let (_, short) = executor.run(tasks).pop().unwrap();
                let log = queue.log();
                let first = log
                    .iter()
                    .find(|buffer| buffer.submit == short[0].submit)
                    .unwrap();
                let wait = first.gpu.start - arrival;
                assert!(wait <= MS(16), "{policy}, behind {long_jobs}: {wait:?}");
            }
        }
    }
}

#[test]
fn one_bound_covers_all_jobs_and_they_share_the_time() {
    let (queue, cancel) = (
        SimQueue::new(Device::BROWSER).with_log(),
        CancelToken::new(),
    );
    let (scheduler, mut executor) = shared(&queue, "bound=16ms");
    let costs = [50, 100, 200, 250, 400, 500, 800, 1000];
    let tasks = costs.map(|cost| {
        (
            Duration::ZERO,
            steady(&scheduler, &cancel, 1_000_000 / cost as usize, US(cost)),
        )
    });
    for (report, _) in executor.run(tasks.into()) {
        // Each has a second of work, so under fair turns all end near the eighth.
        assert!(report.unwrap().wall > MS(7000));
    }
    assert!(
        queue
            .log()
            .iter()
            .all(|buffer| buffer.stop_time() <= MS(16))
    );
    assert!(queue.now() < MS(8240), "{:?}", queue.now());
}

#[test]
fn two_jobs_pipeline_behind_a_delay_that_is_longer_than_the_bound() {
    let mut device = Device::BROWSER;
    device.notice = MS(30);
    let ticking = SimQueue::new(Device::BROWSER).with_mishap(Mishap::ReportsEvery(MS(30)));
    for queue in [SimQueue::new(device), ticking] {
        let (scheduler, mut executor) = shared(&queue, "bound=16ms");
        let task = || {
            (
                Duration::ZERO,
                steady(&scheduler, &CancelToken::new(), 10_000, US(100)),
            )
        };
        executor.run(vec![task(), task()]);
        assert!(queue.now() < MS(4000), "{:?}", queue.now());
    }
}

#[test]
fn a_shared_scheduler_runs_one_job_as_fast_as_a_blocking_one() {
    for policy in ["bound=16ms", "batch=8,idle=1ms", "batch=32,depth=2"] {
        let (queue, cancel) = (SimQueue::new(Device::BROWSER), CancelToken::new());
        let (scheduler, mut executor) = shared(&queue, policy);
        let (shared, _) = executor.block_on(steady(&scheduler, &cancel, 5000, US(200)));
        let mut workload = qslice_sim::Workload::new();
        (0..5000).for_each(|_| workload.push("step", 0, Cost::new(US(200))));
        let inline = workload
            .replay(SimQueue::new(Device::BROWSER), policy.parse().unwrap())
            .unwrap();
        let shared = shared.unwrap();
        assert!(
            shared.wall < inline.report.wall.mul_f64(1.01),
            "{policy}: {shared}\n{}",
            inline.report
        );
        assert_eq!(
            (shared.idle.requested, shared.overruns),
            (inline.report.idle.requested, 0)
        );
    }
}

#[test]
fn jobs_alternate_under_every_policy() {
    for policy in [
        "batch=4",
        "batch=4,idle=1ms",
        "batch=4,depth=3",
        "batch=4,duty=50%",
    ] {
        let (queue, cancel) = (SimQueue::new(Device::NATIVE), CancelToken::new());
        let (scheduler, mut executor) = shared(&queue, policy);
        let tasks = [(); 3].map(|()| (Duration::ZERO, steady(&scheduler, &cancel, 400, US(300))));
        for (report, _) in executor.run(tasks.into()) {
            assert!(report.unwrap().wall > queue.now().mul_f64(0.95), "{policy}");
        }
    }
}

#[test]
fn a_stream_of_new_jobs_starves_nobody() {
    let (queue, cancel) = (SimQueue::new(Device::NATIVE), CancelToken::new());
    let (scheduler, mut executor) = shared(&queue, "batch=1");
    let churn = || -> Task<'_, Outcome> {
        Box::pin(async {
            for _ in 0..500 {
                steady(&scheduler, &cancel, 1, MS(1)).await.0.unwrap();
            }
            steady(&scheduler, &cancel, 1, MS(1)).await
        })
    };
    let tasks = [
        steady(&scheduler, &cancel, 100, MS(1)),
        churn(),
        churn(),
        churn(),
    ];
    let (long, _) = executor
        .run(tasks.map(|task| (Duration::ZERO, task)).into())
        .remove(0);
    assert!(long.unwrap().wall < MS(500));
}

#[test]
fn a_cancel_and_an_error_spare_the_other_jobs() {
    let (queue, cancel) = (SimQueue::new(Device::BROWSER), CancelToken::new());
    let (scheduler, mut executor) = shared(&queue, "bound=16ms");
    queue.cancel_at(MS(100), &cancel);
    let invalid: Task<'_, Outcome> = Box::pin(async {
        let mut job = scheduler.async_job(&CancelToken::new());
        let _ = job
            .push(Quantum::new("bad"), |encoder| encoder.invalidate("planted"))
            .await;
        (job.finish().await, Vec::new())
    });
    let outcomes = executor.run(vec![
        (MS(0), steady(&scheduler, &cancel, 2000, US(200))),
        (
            MS(0),
            steady(&scheduler, &CancelToken::new(), 2000, US(200)),
        ),
        (MS(50), invalid),
    ]);
    assert!(
        matches!(&outcomes[0].0, Err(Error::Cancelled(report)) if report.cancel_time <= Some(MS(16)))
    );
    assert_eq!(outcomes[1].0.as_ref().unwrap().tally.quanta, 2000);
    assert!(matches!(outcomes[2].0, Err(Error::Failed(_))));
}
