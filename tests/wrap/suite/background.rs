//! The background queue of a device without a window.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use qslice::wrap::DiscardError;
use qslice_workloads::adapter::Gpu;
use wgpu::{PollError, PollStatus, PollType};

use super::{
    LONG, background_of,
    kit::{self, Increment},
    real, wrapped,
};
use crate::wrapped::BackgroundQueue;

fn wait_for(gpu: &Gpu, submission_index: Option<wgpu::SubmissionIndex>) -> PollStatus {
    let timeout = Some(LONG);
    let wait = PollType::Wait {
        submission_index,
        timeout,
    };
    gpu.device.poll(wait).unwrap()
}

#[test]
fn the_own_queue_passes_held_work_that_only_reads_the_same_buffer() {
    let Some((gpu, _handle)) = wrapped("bound=16ms") else {
        return;
    };
    let ((second, background), increment) = (background_of(&gpu), Increment::new(&gpu));
    let [shared, theirs, ours] = kit::storage(&gpu, 8);
    let is_done = Arc::new(AtomicBool::new(false));
    background.pause();
    increment.submit(&second, &shared, &theirs);
    background.on_submitted_work_done({
        let is_done = is_done.clone();
        move || is_done.store(true, Relaxed)
    });

    let index = increment.submit(&gpu, &shared, &ours);
    assert!(matches!(wait_for(&gpu, index), PollStatus::WaitSucceeded));
    let both = PollType::Wait {
        submission_index: None,
        timeout: Some(Duration::from_millis(20)),
    };
    assert!(matches!(gpu.device.poll(both), Err(PollError::Timeout)));
    assert!(background.is_paused() && background.wait_until_idle(LONG));
    assert!(!is_done.load(Relaxed) && background.report().command_buffers == 0);

    background.resume();
    assert!(matches!(wait_for(&gpu, None), PollStatus::QueueEmpty));
    assert!(is_done.load(Relaxed) && background.report().command_buffers > 0);
    assert_eq!(kit::read(&gpu, &theirs).unwrap(), [1; 8]);
}

#[test]
fn only_the_held_work_that_the_own_queue_waits_for_runs_in_a_pause() {
    let Some((gpu, _handle)) = wrapped("bound=16ms") else {
        return;
    };
    let ((second, background), increment) = (background_of(&gpu), Increment::new(&gpu));
    let [input, needed, later, other, result] = kit::storage(&gpu, 8);
    background.pause();
    increment.submit(&second, &input, &needed);
    let held = increment.submit(&second, &other, &later);
    // The first must not reach the background's read, and the second must see its write.
    gpu.queue.write_buffer(&input, 0, &[9; 32]);
    let index = increment.submit(&gpu, &needed, &result);
    assert!(matches!(wait_for(&gpu, index), PollStatus::WaitSucceeded));
    assert_eq!(background.report().position.quanta(), 1);
    background.resume();
    assert!(matches!(wait_for(&gpu, held), PollStatus::QueueEmpty));
    assert_eq!(kit::read(&gpu, &result).unwrap(), [2; 8]);
}

#[test]
fn the_device_s_pause_holds_both_queues_and_a_discard_is_refused() {
    let Some((gpu, handle)) = wrapped("bound=16ms") else {
        return;
    };
    let ((second, background), increment) = (background_of(&gpu), Increment::new(&gpu));
    let [input, needed, result] = kit::storage(&gpu, 8);
    handle.pause();
    increment.submit(&second, &input, &needed);
    increment.submit(&gpu, &needed, &result);
    assert!(handle.wait_until_idle(LONG));
    assert_eq!(background.report().command_buffers, 0);
    assert_eq!(handle.discard(), Err(DiscardError::SeveralUsers));
    handle.resume();
    assert_eq!(kit::read(&second, &result).unwrap(), [2; 8]);
}

#[test]
fn dropping_the_device_finishes_its_own_work_and_fails_a_map_of_held_work() {
    let Some((gpu, _handle)) = wrapped("bound=16ms") else {
        return;
    };
    let (second, background) = background_of(&gpu);
    background.pause();
    let maps = [&gpu, &second].map(|gpu| {
        let ([source], (sender, answer)) = (kit::storage(gpu, 8), std::sync::mpsc::channel());
        let copy = kit::buffer(gpu, "copy", 32, kit::READBACK);
        kit::submit(gpu, |it| it.copy_buffer_to_buffer(&source, 0, &copy, 0, 32));
        copy.map_async(wgpu::MapMode::Read, .., move |it| sender.send(it).unwrap());
        (copy, answer)
    });
    drop((gpu, second, background));
    assert_eq!(
        maps.map(|it| it.1.try_recv().unwrap().is_ok()),
        [true, false]
    );
}

#[test]
fn a_plain_device_and_a_wrong_duty_are_refused() {
    let Some((plain, (gpu, _handle))) = real().zip(wrapped("bound=16ms")) else {
        return;
    };
    let error = BackgroundQueue::new(&plain.device).unwrap_err();
    assert!(error.to_string().contains("wrap_instance"), "{error}");
    let background = background_of(&gpu).1;
    for share in [0.0, 1.5, f64::NAN] {
        let error = background.set_duty(share).unwrap_err();
        assert!(error.to_string().contains("from 0.01 to 1"), "{error}");
    }
}
