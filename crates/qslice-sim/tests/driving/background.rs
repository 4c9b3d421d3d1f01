//! A background job beside frames that go around the scheduler.

use std::time::Duration;

use qslice_drain::{CancelToken, WorkQueue};
use qslice_sim::{Device, SimQueue};

use crate::{
    MS, US,
    executor::{once, shared, step},
};

const SIXTY_HERTZ: Duration = Duration::from_nanos(16_666_667);
const FRAMES: u32 = 300;

#[derive(Clone, Copy, Debug)]
struct Scene {
    period: Duration,
    render: Duration,
    windows: u32,
    quantum: Duration,
    duty: Option<f64>,
}

const SCENE: Scene = Scene {
    period: SIXTY_HERTZ,
    render: Duration::from_millis(4),
    windows: 1,
    quantum: Duration::from_micros(200),
    duty: Some(1.0),
};

/// The share of the frames that were drawn within their period, and the job's share of all the time.
fn run(queue: SimQueue, scene: Scene) -> (f64, f64) {
    let queue = queue.with_log();
    let (scheduler, mut executor) = shared(&queue, "bound=16ms");
    let (mut job, mut on_time) = (scheduler.async_job(&CancelToken::new()), 0);
    scheduler.set_background(job.id(), scene.duty);
    for frame in 1..=FRAMES {
        let mut drawn_at = Duration::ZERO;
        for window in 0..scene.windows {
            scheduler.drawing_began(window == 0);
            drawn_at = queue.occupy(scene.render / scene.windows).end;
            scheduler.drawing_ended();
        }
        let next = scene.period * frame;
        on_time += u32::from(drawn_at <= next);
        while queue.now() < next {
            if once(step(&mut job, scene.quantum)).is_none() {
                executor.sleep_until(next.min(queue.now() + US(100)));
            }
        }
    }
    let batches = queue.log().into_iter().filter(|buffer| buffer.is_batch());
    let busy: Duration = batches.map(|batch| batch.gpu.end - batch.gpu.start).sum();
    (
        f64::from(on_time) / f64::from(FRAMES),
        busy.div_duration_f64(scene.period * FRAMES),
    )
}

fn native() -> SimQueue {
    SimQueue::new(Device::NATIVE)
}

#[test]
fn frames_are_on_time_and_the_job_gets_the_rest() {
    let scenes = [
        (SIXTY_HERTZ, MS(1), 1),
        (SIXTY_HERTZ, MS(4), 1),
        (SIXTY_HERTZ, MS(11), 1),
        (SIXTY_HERTZ, MS(8), 3),
        (US(6944), MS(3), 1),
        (MS(33), MS(25), 1),
    ];
    for (period, render, windows) in scenes {
        let scene = Scene {
            period,
            render,
            windows,
            ..SCENE
        };
        for device in [Device::NATIVE, Device::BROWSER] {
            let (on_time, share) = run(SimQueue::new(device), scene);
            let of_free = share / (1.0 - render.div_duration_f64(period));
            assert!(
                on_time >= 0.95 && of_free >= 0.8,
                "{scene:?} on {device:?}: {on_time} on time, {of_free} of the free time"
            );
        }
    }
}

#[test]
fn an_ordinary_job_makes_such_frames_late() {
    let scene = Scene {
        period: US(6944),
        render: MS(3),
        duty: None,
        ..SCENE
    };
    let (on_time, _) = run(native(), scene);
    assert!(on_time < 0.9, "{on_time}");
}

#[test]
fn a_quantum_that_takes_most_of_the_slack_runs_right_behind_a_frame() {
    let scene = Scene {
        render: MS(6),
        quantum: MS(9),
        ..SCENE
    };
    let (on_time, share) = run(native(), scene);
    assert!(on_time >= 0.95 && share > 0.5, "{on_time}, {share}");
}

#[test]
fn frames_that_leave_no_time_do_not_starve_the_job() {
    let scene = Scene {
        render: SIXTY_HERTZ,
        ..SCENE
    };
    let (_, share) = run(native(), scene);
    assert!((0.01..0.2).contains(&share), "{share}");
}

#[test]
fn a_duty_limits_the_job_s_share_of_all_the_time() {
    for duty in [0.1, 0.4] {
        let scene = Scene {
            duty: Some(duty),
            ..SCENE
        };
        let (on_time, share) = run(native(), scene);
        assert!(
            on_time >= 0.95 && (0.8..1.1).contains(&(share / duty)),
            "{duty}: {on_time}, {share}"
        );
    }
}

#[test]
fn without_frames_or_their_present_the_job_runs_at_full_speed() {
    let queue = native();
    let (scheduler, mut executor) = shared(&queue, "bound=16ms");
    let mut job = scheduler.async_job(&CancelToken::new());
    scheduler.set_background(job.id(), Some(1.0));
    scheduler.drawing_began(true);
    executor.block_on(async {
        for _ in 0..5000 {
            step(&mut job, US(200)).await.unwrap();
        }
        job.finish().await.unwrap();
    });
    assert!(queue.now() < MS(1050), "{:?}", queue.now());
}
