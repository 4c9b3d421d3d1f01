//! Recording, on the simulator's clock.

use std::time::Duration;

use qslice_drain::{CancelToken, GpuSpan, Quantum, Scheduler, WorkQueue};
use qslice_sim::{Cost, Device, SimQueue};
use qslice_trace::{Recorder, Timeline};

const US: fn(u64) -> Duration = Duration::from_micros;

fn on(queue: &SimQueue) -> Recorder {
    let queue = queue.clone();
    Recorder::with_clock(move || queue.now())
}

fn record(queue: SimQueue, policy: &str, limit: usize) -> Timeline {
    let recorder = on(&queue).with_limit(limit);
    let mut scheduler =
        Scheduler::new(queue, policy.parse().unwrap()).with_tracer(recorder.clone());
    let mut job = scheduler.job(&CancelToken::new());
    for _ in 0..100 {
        job.push(Quantum::new("step"), |encoder| {
            encoder.run(Cost::new(US(500)))
        })
        .unwrap();
    }
    job.read_back(|_| ()).unwrap();
    recorder.timeline()
}

fn timed() -> SimQueue {
    SimQueue::new(Device::NATIVE).with_timestamps(Duration::ZERO)
}

#[test]
fn a_scheduler_records_every_buffer_and_sets_requested_idle_apart() {
    let report = record(timed(), "batch=10,idle=1ms", 1 << 20).gaps(1);
    assert!(report.reliable && report.all.gaps == 10, "{report}");
    // Before each batch the host takes the notice, and encodes ten quanta.
    let found = [
        report.all.requested_idle_ms,
        report.all.host_late_ms,
        report.all.driver_ms,
        report.all.handoff_ms,
    ];
    for (ms, expected) in found.into_iter().zip([9.0, 9.0 * 0.07 + 0.05, 0.3, 0.2]) {
        assert!((ms.unwrap() - expected).abs() < 0.1, "{report}");
    }
    let bounded = record(timed(), "bound=16ms", 1 << 20);
    let labels: Vec<&str> = bounded.buffers().map(|(label, _)| label).collect();
    assert_eq!(
        (&labels[..3], labels.last()),
        (&["probe", "probe", "step"][..], Some(&"readback"))
    );
}

#[test]
fn a_queue_without_timestamps_gives_only_its_submits() {
    let report = record(SimQueue::new(Device::NATIVE), "batch=10", 1 << 20).gaps(1);
    assert_eq!(
        (
            report.health.buffers,
            report.busy_ms,
            report.health.clock_error_ms
        ),
        (11, None, None)
    );
}

#[test]
fn a_full_recorder_counts_what_it_drops() {
    let report = record(timed(), "batch=1", 8 << 10).gaps(1);
    assert!(!report.reliable && report.health.buffers < 40);
    assert_eq!(report.health.buffers + report.health.dropped, 101);
}

/// An hour of buffers, with a GPU clock of its own origin and rate. Gives the worst true error.
fn map(gpu_clock: impl Fn(Duration) -> Duration) -> (Timeline, f64) {
    let queue = SimQueue::new(Device::NATIVE);
    let (recorder, mut truths) = (on(&queue), Vec::new());
    for index in 0..36_000 {
        let start = queue.now();
        let submit = recorder.submitted("step", start..start + US(30));
        let ran = start + US(50 + index * 7919 % 400)..start + US(90_000);
        // The host is seldom quick to notice.
        queue.advance(US(90_040 + index * 104_729 % 23 * 400));
        submit.completed(Some(GpuSpan::OnOwnClock(
            gpu_clock(ran.start)..gpu_clock(ran.end),
        )));
        truths.push(ran.start.as_secs_f64() * 1e3);
    }
    let timeline = recorder.timeline();
    let errors = timeline
        .buffers()
        .zip(truths)
        .map(|((_, it), truth)| (it.gpu.as_ref().unwrap().start - truth).abs());
    let worst = errors.fold(0.0, f64::max);
    (timeline, worst)
}

#[test]
fn the_mapping_follows_a_clock_that_drifts_and_states_its_error() {
    for rate in [1.0 - 1e-4, 1.0, 1.0 + 1e-4] {
        let (timeline, worst) = map(|time| Duration::from_secs(86_400) + time.mul_f64(rate));
        let health = timeline.gaps(1).health;
        let stated = health.clock_error_ms.unwrap();
        // Left alone, the clocks would be 340 ms apart.
        assert!(
            health.reasons.is_empty() && worst <= stated && stated < 0.4,
            "{worst} {health:?}"
        );
    }
}

#[test]
fn a_gpu_clock_that_jumps_makes_the_report_unreliable() {
    let reset = Duration::from_secs(1000);
    assert!(
        !map(|time| time.checked_sub(reset).unwrap_or(time))
            .0
            .gaps(1)
            .reliable
    );
    assert!(
        !map(|time| if time > reset { time + reset } else { time })
            .0
            .gaps(1)
            .reliable
    );
}
