//! Memory stays flat, and what is dropped is freed.

use std::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    thread,
    time::Duration,
};

use qslice_workloads::adapter::Gpu;

use super::{
    adapter,
    kit::{self, Increment, STORAGE},
    open, real, wrapped,
};
use crate::wrapped::Wrapper;

#[test]
fn a_dropped_device_frees_the_real_one_while_its_adapter_and_handle_live() {
    let Some(_real) = real() else { return };
    let adapter = adapter();
    let (adapter, handle) = Wrapper::new().wrap_adapter(&adapter, "bound=16ms".parse().unwrap());
    let gpu = open(&adapter);
    let [a, b] = kit::storage(&gpu, 4);
    Increment::new(&gpu).submit(&gpu, &a, &b);
    // The real device drops its handler when it is freed. Both of qslice's threads hold it until they end.
    let (in_handler, of_handler) = std::sync::mpsc::channel();
    let handler = std::sync::Arc::new(move |_| in_handler.send(()).unwrap());
    handle.real_device().unwrap().0.on_uncaptured_error(handler);
    drop((a, b, gpu));
    assert_eq!(
        of_handler.try_recv(),
        Err(std::sync::mpsc::TryRecvError::Disconnected)
    );
    assert!(handle.real_device().is_none() && handle.scheduler().is_none());
    assert_eq!(
        (handle.report().position.quanta(), handle.error()),
        (1, None)
    );
}

#[test]
fn a_write_past_the_backlogs_limit_is_the_last_that_it_takes() {
    let Some((gpu, handle)) = wrapped("bound=16ms") else {
        return;
    };
    let data = vec![1; 80 << 20];
    let (target, written) = (
        kit::buffer(&gpu, "target", 80 << 20, STORAGE),
        AtomicU32::new(0),
    );
    handle.pause();
    thread::scope(|scope| {
        scope.spawn(|| {
            for count in 1..=2 {
                gpu.queue.write_buffer(&target, 0, &data);
                written.store(count, Relaxed);
            }
        });
        while written.load(Relaxed) == 0 {
            thread::yield_now();
        }
        thread::sleep(Duration::from_millis(500));
        let held = written.load(Relaxed);
        handle.resume();
        assert_eq!(held, 1);
    });
}

#[test]
fn many_wrapped_devices_on_one_scheduler_all_get_their_results() {
    let Some(real) = real() else { return };
    let scheduler = crate::on_wgpu::SharedScheduler::new(
        &real.device,
        &real.queue,
        "bound=16ms".parse().unwrap(),
    )
    .unwrap();
    let start = |index: u32| {
        let (device, queue, _) = Wrapper::new().wrap_scheduler(&scheduler).unwrap();
        let gpu = Gpu {
            device,
            queue,
            ..real.clone()
        };
        let [a, b] = kit::storage(&gpu, 1);
        gpu.queue.write_buffer(&a, 0, &index.to_ne_bytes());
        kit::submit(&gpu, |encoder| {
            encoder.copy_buffer_to_buffer(&a, 0, &b, 0, None)
        });
        (gpu, b)
    };
    let all: Vec<_> = (0..100).map(start).collect();
    for (index, (gpu, result)) in (0..).zip(all) {
        assert_eq!(kit::read(&gpu, &result), Some(vec![index]));
    }
}
