//! Polls, callbacks, backpressure and the end of a device.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
        mpsc,
    },
    thread,
    time::Duration,
};

use qslice::wrap::RealError;
use qslice_workloads::adapter::Gpu;
use wgpu::{
    DeviceLostReason::{Destroyed, Unknown},
    MapMode, PollError, PollStatus, PollType,
};

use super::{
    LONG,
    kit::{self, Increment, READBACK, STORAGE},
    real, wrap, wrapped,
};
use crate::wrapped::real_buffer;

#[test]
fn a_poll_waits_for_its_index_and_times_out() {
    let Some((gpu, handle)) = wrapped("bound=16ms") else {
        return;
    };
    let (increment, [a, b]) = (Increment::new(&gpu), kit::storage(&gpu, 4));
    let poll = |submission_index, timeout| {
        gpu.device.poll(PollType::Wait {
            submission_index,
            timeout: Some(timeout),
        })
    };
    let first = increment.submit(&gpu, &a, &b);
    assert_eq!(poll(first.clone(), LONG).unwrap(), PollStatus::QueueEmpty);

    handle.pause();
    let second = increment.submit(&gpu, &b, &a);
    assert_eq!(poll(first, LONG).unwrap(), PollStatus::WaitSucceeded);
    assert!(matches!(
        poll(second.clone(), Duration::from_millis(20)),
        Err(PollError::Timeout)
    ));
    assert_eq!(gpu.device.poll(PollType::Poll).unwrap(), PollStatus::Poll);
    handle.resume();
    assert_eq!(poll(second, LONG).unwrap(), PollStatus::QueueEmpty);
}

#[test]
fn callbacks_run_in_the_programs_polls_and_maps_come_first() {
    let Some((gpu, _handle)) = wrapped("bound=16ms") else {
        return;
    };
    let (readback, (sender, calls)) = (kit::buffer(&gpu, "readback", 8, READBACK), mpsc::channel());
    let note = |name| {
        let sender = sender.clone();
        move || sender.send((name, thread::current().id())).unwrap()
    };
    // No submit follows this write.
    gpu.queue.write_buffer(&readback, 0, &[7; 8]);
    let mapped = note("map");
    readback.map_async(MapMode::Read, .., move |result| {
        result.map(|()| mapped()).unwrap()
    });
    gpu.queue.on_submitted_work_done(note("done"));
    kit::wait(&gpu);
    let here = thread::current().id();
    assert_eq!(
        calls.try_iter().collect::<Vec<_>>(),
        [("map", here), ("done", here)]
    );
    assert_eq!(*readback.get_mapped_range(..).unwrap(), [7; 8]);
}

#[test]
fn an_unmap_or_a_destroy_fails_a_map_that_waits() {
    let Some((gpu, handle)) = wrapped("bound=16ms") else {
        return;
    };
    for end in [wgpu::Buffer::unmap, wgpu::Buffer::destroy] {
        let (readback, (sender, answer)) =
            (kit::buffer(&gpu, "readback", 8, READBACK), mpsc::channel());
        handle.pause();
        kit::submit(&gpu, |encoder| encoder.clear_buffer(&readback, 0, None));
        readback.map_async(MapMode::Read, .., move |result| {
            sender.send(result).unwrap()
        });
        assert!(readback.get_mapped_range(..).is_err());
        let write = || gpu.queue.write_buffer(&readback, 0, &[0; 4]);
        assert!(kit::error_of(&gpu, write).unwrap().contains("unmapped"));
        end(&readback);
        assert!(answer.try_recv().unwrap().is_err());
        handle.resume();
        kit::wait(&gpu);
    }
    assert_eq!(handle.error(), None);
}

#[test]
fn a_callback_can_submit_destroy_and_wait() {
    fn chain(
        gpu: Arc<(Gpu, Increment)>,
        input: wgpu::Buffer,
        left: u32,
        result: mpsc::Sender<Option<Vec<u32>>>,
    ) {
        let [output] = kit::storage(&gpu.0, 2);
        gpu.1.submit(&gpu.0, &input, &output);
        input.destroy();
        gpu.0
            .queue
            .clone()
            .on_submitted_work_done(move || match left {
                1 => result.send(kit::read(&gpu.0, &output)).unwrap(),
                _ => chain(gpu, output, left - 1, result),
            });
    }
    let Some((gpu, _handle)) = wrapped("bound=16ms") else {
        return;
    };
    let ([zeros], (sender, result)) = (kit::storage(&gpu, 2), mpsc::channel());
    chain(
        Arc::new((gpu.clone(), Increment::new(&gpu))),
        zeros,
        50,
        sender,
    );
    (0..50).for_each(|_| kit::wait(&gpu));
    assert_eq!(result.try_recv().unwrap(), Some(vec![50, 50]));
}

#[test]
fn a_library_that_never_waits_meets_backpressure() {
    const WRITES: u32 = 200;
    let Some((gpu, handle)) = wrapped("bound=16ms") else {
        return;
    };
    let (target, written) = (
        kit::buffer(&gpu, "target", 1 << 20, STORAGE),
        AtomicU32::new(0),
    );
    handle.pause();
    thread::scope(|scope| {
        scope.spawn(|| {
            for value in 1..=WRITES {
                gpu.queue
                    .write_buffer(&target, 0, &vec![value as u8; 1 << 20]);
                written.store(value, Relaxed);
            }
        });
        while written.load(Relaxed) < 60 {
            thread::yield_now();
        }
        thread::sleep(Duration::from_millis(300));
        let held = written.load(Relaxed);
        handle.resume();
        assert!(held <= 65, "the backlog took {held} MiB");
    });
    assert_eq!(
        kit::read(&gpu, &target),
        Some(vec![u32::from_ne_bytes([WRITES as u8; 4]); 1 << 18])
    );
}

#[test]
fn dropping_the_device_finishes_its_work_unless_it_is_paused() {
    let Some(real) = real() else { return };
    for is_paused in [false, true] {
        let (gpu, handle) = wrap(&real, "bound=16ms");
        let ([a, b], (sender, done)) = (kit::storage(&gpu, 4), mpsc::channel());
        if is_paused {
            handle.pause();
        }
        Increment::new(&gpu).submit(&gpu, &a, &b);
        gpu.queue
            .on_submitted_work_done(move || sender.send(()).unwrap());
        drop(gpu);
        done.try_recv().unwrap();
        if is_paused {
            assert!(matches!(real_buffer(&b), Err(RealError::Incomplete(_))));
        } else {
            assert_eq!(
                kit::read(&real, &real_buffer(&b).unwrap()),
                Some(vec![1; 4])
            );
            assert_eq!(handle.report().position.quanta(), 1);
        }
    }
}

#[test]
fn a_destroyed_device_calls_back_and_fails_its_maps() {
    for through_the_wrapper in [true, false] {
        let Some(real) = real() else { return };
        let (to_program, of_real) = mpsc::channel();
        real.device
            .set_device_lost_callback(move |reason, _| to_program.send(reason).unwrap_or(()));
        let ((gpu, handle), (sender, reasons)) = (wrap(&real, "bound=16ms"), mpsc::channel());
        gpu.device
            .set_device_lost_callback(move |reason, _| sender.send(reason).unwrap());
        let (increment, [a, b]) = (Increment::new(&gpu), kit::storage(&gpu, 4));
        let readback = kit::buffer(&gpu, "readback", 16, READBACK);
        handle.pause();
        increment.submit(&gpu, &a, &b);
        kit::submit(&gpu, |encoder| {
            encoder.copy_buffer_to_buffer(&b, 0, &readback, 0, None)
        });
        if through_the_wrapper {
            gpu.device.destroy();
        } else {
            real.device.destroy();
            handle.resume();
        }
        assert_eq!(kit::map_and_read(&gpu, &readback), None);
        let seen = [&reasons, &of_real].map(|reasons| reasons.try_recv().ok());
        if through_the_wrapper {
            assert_eq!(seen, [Some(Destroyed), None]);
            assert_eq!(
                kit::read(&real, &kit::storage::<1>(&real, 1)[0]),
                Some(vec![0])
            );
        } else {
            assert_eq!(seen, [Some(Unknown), Some(Destroyed)]);
        }
        increment.submit(&gpu, &a, &b);
        kit::wait(&gpu);
        assert!(handle.error().is_some());
    }
}

#[test]
fn an_idle_device_learns_of_its_loss_in_a_poll() {
    for through_the_wrapper in [true, false] {
        let Some(real) = real() else { return };
        let ((gpu, _handle), (sender, reasons)) = (wrap(&real, "bound=16ms"), mpsc::channel());
        let readback = kit::buffer(&gpu, "readback", 16, READBACK);
        gpu.device
            .set_device_lost_callback(move |reason, _| sender.send(reason).unwrap());
        kit::wait(&gpu);
        assert!(reasons.try_recv().is_err());
        [&real, &gpu][usize::from(through_the_wrapper)]
            .device
            .destroy();
        kit::wait(&gpu);
        reasons.try_recv().unwrap();
        assert_eq!(kit::map_and_read(&gpu, &readback), None);
    }
}

#[test]
fn a_buffer_can_be_destroyed_before_its_write_is_submitted() {
    let Some((gpu, handle)) = wrapped("bound=16ms") else {
        return;
    };
    let [doomed, kept] = kit::storage(&gpu, 1);
    for buffer in [&doomed, &kept] {
        gpu.queue.write_buffer(buffer, 0, &7_u32.to_ne_bytes());
    }
    doomed.destroy();
    assert_eq!(
        (kit::read(&gpu, &kept), handle.error()),
        (Some(vec![7]), None)
    );
}
