//! The published training loop, and timelines from real queues.

use std::{thread, time::Duration};

use qslice::{
    CancelToken, Quantum,
    trace::{Cause, Recorder},
    wgpu::v31::{Scheduler, SharedScheduler, TracedQueue},
};
use qslice_workloads::{adapter::Gpu, journal::Journal, training::Training};

#[test]
fn the_simulated_loop_gives_the_published_diagnosis() {
    let report = Training::PUBLISHED.on_sim().unwrap().gaps(4);
    assert!(report.reliable && report.health.reconciliation >= Some(0.996));
    let bands: Vec<_> = report
        .bands
        .iter()
        .map(|band| (band.last, band.gaps.gaps))
        .collect();
    assert_eq!(
        bands,
        [(3125, 6249), (6250, 6250), (9375, 6250), (12_500, 6250)]
    );
    let label = |name| report.labels.iter().find(|it| it.label == name).unwrap();
    assert!(
        (label("forward").fill.unwrap() - 0.936).abs() < 0.005,
        "{report}"
    );
    assert_eq!(
        (report.dominant, label("forward after refine").gaps.gaps),
        (Some(Cause::HostLate), 121)
    );
    let ([least, most], labelled) = (
        report.bracket.unwrap().rare_ms,
        report.labelled_rare_ms.unwrap(),
    );
    assert!(
        (least - 3054.0).abs() < 1.0 && least <= labelled && labelled <= most,
        "{report}"
    );

    let (ceilings, deeper) = (
        report.ceilings.unwrap(),
        Training {
            depth: 3,
            ..Training::PUBLISHED
        },
    );
    let saved = report.wall_ms - deeper.on_sim().unwrap().gaps(4).wall_ms;
    assert!(
        0.9 * ceilings.more_depth_ms < saved && saved <= ceilings.more_depth_ms,
        "{saved} {report}"
    );
    assert!(ceilings.coalescing_ms < 0.01 * report.wall_ms);
}

/// Each way of recording 20 submits, each of which follows a sleep on an empty queue.
fn record(gpu: &Gpu) -> [Recorder; 3] {
    let (journal, policy, cancel) = (
        Journal::new(&gpu.device),
        "batch=1".parse().unwrap(),
        CancelToken::new(),
    );
    let recorders = [(); 3].map(|()| Recorder::new());
    let sleep = |recorder: &Recorder| {
        let _span = recorder.span("sleep");
        thread::sleep(Duration::from_millis(2));
    };
    let mut inline =
        Scheduler::new(&gpu.device, &gpu.queue, policy).with_tracer(recorders[0].clone());
    let shared = SharedScheduler::new(&gpu.device, &gpu.queue, policy)
        .unwrap()
        .with_tracer(recorders[1].clone());
    for (mut job, recorder) in [inline.job(&cancel), shared.job(&cancel)]
        .into_iter()
        .zip(&recorders)
    {
        for _ in 0..20 {
            sleep(recorder);
            job.compute(Quantum::new("step"), |pass| journal.append(0, pass))
                .unwrap();
            job.drain().unwrap();
        }
    }
    let queue = TracedQueue::new(&gpu.device, &gpu.queue, &recorders[2]);
    for _ in 0..20 {
        sleep(&recorders[2]);
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        journal.append(0, &mut encoder.begin_compute_pass(&Default::default()));
        queue.submit("step", [encoder.finish()]);
        gpu.device
            .poll(wgpu::PollType::wait_indefinitely())
            .unwrap();
    }
    let words: Vec<u32> = shared.job(&cancel).read(&journal.buffer).unwrap();
    assert_eq!(Journal::entries(&words).len(), 60);
    recorders
}

#[test]
fn on_wgpu_each_planted_sleep_lies_in_the_host_late_part_of_its_gap() {
    let Some(gpu) = Gpu::or_skip(wgpu::Features::TIMESTAMP_QUERY) else {
        return;
    };
    if !gpu
        .device
        .features()
        .contains(wgpu::Features::TIMESTAMP_QUERY)
    {
        return qslice_workloads::adapter::skipped("the adapter has no timestamps");
    }
    for timeline in record(&gpu).map(|recorder| recorder.timeline()) {
        let report = timeline.gaps(1);
        assert!(report.reliable && report.all.gaps >= 19, "{report}");
        // Some devices' timestamps move in steps of 0.1 ms.
        let slack = report.health.clock_error_ms.unwrap() + 0.1;
        for (gap, sleep) in timeline.each_gap().zip(timeline.spans().skip(1)) {
            let late = gap.part(Cause::HostLate);
            assert!(
                late.start <= sleep.time.start + slack && sleep.time.end <= late.end + slack,
                "{late:?} {sleep:?}"
            );
        }
    }
}

#[test]
fn without_timestamps_only_the_submits_are_recorded() {
    let Some(gpu) = Gpu::or_skip(wgpu::Features::empty()) else {
        return;
    };
    for report in record(&gpu).map(|recorder| recorder.timeline().gaps(1)) {
        assert!(
            report.health.buffers >= 20 && report.busy_ms.is_none() && report.all.driver.is_some()
        );
    }
}
