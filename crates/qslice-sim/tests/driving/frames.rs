//! A job beside a renderer at 60 Hz.

use std::time::Duration;

use qslice_drain::{CancelToken, Error, Quantum, Slices, WorkQueue};
use qslice_sim::{Cost, Device, Mishap, SimQueue};

use crate::{
    MS, US,
    executor::{once, shared, step},
};

const FRAME: Duration = Duration::from_nanos(16_666_667);

struct Frames {
    /// How long each frame's rendering waited for the job.
    delays: Vec<Duration>,
    /// The job's time on the GPU, as a share of what it was allowed.
    share: f64,
}

impl Frames {
    fn late(&self) -> usize {
        self.delays.iter().filter(|&&delay| delay > MS(1)).count()
    }
}

fn frames(
    queue: SimQueue,
    policy: &str,
    (render, allowance): (Duration, Duration),
    cost: impl Fn(u64) -> Duration,
) -> Frames {
    let queue = queue.with_log();
    let (scheduler, mut executor) = shared(&queue, policy);
    let (mut job, mut delays) = (scheduler.async_job(&CancelToken::new()), Vec::new());
    for frame in 0..600 {
        executor.sleep_until(FRAME * frame);
        delays.push(queue.occupy(render).start - FRAME * frame);
        let before = queue.now();
        job.begin_frame(allowance).unwrap();
        while let Some(pushed) = {
            let gpu = cost(job.position().quanta());
            once(step(&mut job, gpu))
        } {
            pushed.unwrap();
        }
        job.end_frame().unwrap();
        assert!(
            queue.now() - before <= allowance + US(10),
            "the pump waited"
        );
    }
    let batches = queue.log().into_iter().filter(|buffer| buffer.is_batch());
    let busy: Duration = batches.map(|batch| batch.gpu.end - batch.gpu.start).sum();
    let share = busy.div_duration_f64(allowance * 600);
    Frames { delays, share }
}

#[test]
fn frames_keep_their_pace_and_the_job_gets_its_allowance() {
    let jittery = |index: u64| US(180 + index * 7919 % 41);
    let [native, browser] =
        [Device::NATIVE, Device::BROWSER].map(|device| move || SimQueue::new(device));
    for queue in [
        native(),
        native().with_blocking_submit(),
        browser(),
        browser().with_timestamps(US(65)),
    ] {
        let run = frames(queue, "bound=16ms", (MS(4), MS(10)), jittery);
        assert!(
            run.late() == 0 && (0.8..=1.0).contains(&run.share),
            "{} late, {}",
            run.late(),
            run.share
        );
    }
}

#[test]
fn a_count_of_500_short_dispatches_stalls_the_frames() {
    let run = frames(
        SimQueue::new(Device::BROWSER),
        "batch=500",
        (MS(4), MS(10)),
        |_| US(200),
    );
    assert!(run.late() > 400);
}

#[test]
fn slow_rendering_is_not_taken_for_the_job_s_cost() {
    let run = frames(
        SimQueue::new(Device::BROWSER),
        "bound=16ms",
        (MS(11), MS(3)),
        |_| US(100),
    );
    assert!(
        run.late() == 0 && (0.8..=1.0).contains(&run.share),
        "{} late, {}",
        run.late(),
        run.share
    );
}

#[test]
fn the_bound_caps_an_allowance_that_leaves_no_room_for_rendering() {
    let run = frames(
        SimQueue::new(Device::NATIVE),
        "bound=16ms",
        (MS(8), MS(100)),
        |_| US(100),
    );
    assert!(run.delays[60..].iter().all(|&delay| delay < MS(1)));
}

#[test]
fn a_quantum_longer_than_the_allowance_runs_and_is_paid_back() {
    let run = frames(
        SimQueue::new(Device::NATIVE),
        "bound=16ms",
        (MS(2), MS(3)),
        |_| MS(10),
    );
    assert!((0.7..=1.03).contains(&run.share), "{}", run.share);
}

#[test]
fn one_stall_of_the_driver_does_not_stop_the_job_for_long() {
    let stall = |index| if index == 2000 { MS(500) } else { US(200) };
    let run = frames(
        SimQueue::new(Device::NATIVE),
        "bound=16ms",
        (MS(2), MS(4)),
        stall,
    );
    // The stall itself is a fifth of all the allowances.
    assert!(run.share > 0.9, "{}", run.share);
}

#[test]
fn time_spent_before_the_first_push_leaves_the_allowance_whole() {
    let queue = SimQueue::new(Device::NATIVE);
    let (scheduler, _executor) = shared(&queue, "batch=all");
    let mut job = scheduler.async_job(&CancelToken::new());
    job.begin_frame(MS(4)).unwrap();
    queue.advance(MS(5));
    assert!(once(step(&mut job, US(100))).unwrap().is_ok());
}

#[test]
fn news_that_comes_frames_late_does_not_stall_the_job() {
    let mut device = Device::BROWSER;
    device.notice = MS(40);
    let ticks = SimQueue::new(Device::BROWSER).with_mishap(Mishap::ReportsEvery(MS(100)));
    for queue in [SimQueue::new(device), ticks] {
        let run = frames(
            queue.with_timestamps(US(65)),
            "bound=16ms",
            (MS(4), MS(8)),
            |_| US(200),
        );
        assert!(
            run.late() <= 6 && (0.5..=1.0).contains(&run.share),
            "{} late, {}",
            run.late(),
            run.share
        );
    }
}

#[test]
fn a_divisible_quantum_and_a_read_go_on_from_frame_to_frame() {
    let queue = SimQueue::new(Device::BROWSER);
    let (scheduler, mut executor) = shared(&queue, "bound=16ms");
    let (mut job, mut covered, mut read) = (scheduler.async_job(&CancelToken::new()), 0, None);
    for frame in 0..80 {
        executor.sleep_until(FRAME * frame);
        // Every other frame allows nothing.
        let (allowance, before) = (MS(8) * (frame % 2), covered);
        job.begin_frame(allowance).unwrap();
        if job.position().quanta() == 0 {
            once(job.push_divisible(
                Quantum::new("bake"),
                Slices::new(0..20_000),
                |encoder, slice| {
                    assert_eq!(std::mem::replace(&mut covered, slice.end), slice.start);
                    encoder.run(Cost::new(US(10 * (slice.end - slice.start))));
                },
            ));
        } else if read.is_none() {
            read = once(job.begin_read_back(|_| ())).map(|begun| begun.unwrap().1);
        }
        job.end_frame().unwrap();
        assert!(US(10 * (covered - before)) <= allowance);
    }
    assert_eq!((covered, read.unwrap().is_done()), (20_000, Ok(true)));
}

#[test]
fn a_read_that_its_job_abandons_says_so() {
    let (scheduler, _executor) = shared(&SimQueue::new(Device::NATIVE), "batch=1");
    let mut job = scheduler.async_job(&CancelToken::new());
    let ((), read) = once(job.begin_read_back(|_| ())).unwrap().unwrap();
    assert_eq!(read.is_done(), Ok(false));
    drop(job);
    assert!(matches!(read.is_done(), Err(Error::Abandoned(_))));
}

#[test]
fn any_allowance_above_zero_ends_the_job() {
    for policy in ["bound=16ms", "bound=100us"] {
        for allowance in [MS(8), US(100), US(20), Duration::from_nanos(1)] {
            let queue = SimQueue::new(Device::BROWSER);
            let (scheduler, mut executor) = shared(&queue, policy);
            let mut job = scheduler.async_job(&CancelToken::new());
            for frame in 0..1000 {
                executor.sleep_until(FRAME * frame);
                job.begin_frame(allowance).unwrap();
                while job.position().quanta() < 20 && once(step(&mut job, US(200))).is_some() {}
                job.end_frame().unwrap();
            }
            let done = job.report().position.quanta();
            assert_eq!(done, 20, "{policy}, {allowance:?}");
        }
    }
}
