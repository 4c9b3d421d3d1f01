//! The handle, and the ways to wrap.

use std::sync::mpsc;

use qslice::{CancelToken, Priority, Quantum};
use qslice_workloads::adapter::Gpu;

use super::{
    LONG, adapter,
    kit::{self, Increment},
    open, real, wrap, wrapped,
};
use crate::{
    on_wgpu::SharedScheduler,
    wrapped::{Wrapper, real_buffer, real_texture},
};

#[test]
fn a_pause_holds_the_work_and_loses_none() {
    let Some(real) = real() else { return };
    let (gpu, handle) = wrap(&real, "bound=16ms");
    let (increment, [a, b]) = (Increment::new(&gpu), kit::storage(&gpu, 4));
    handle.pause();
    increment.submit(&gpu, &a, &b);
    assert!(handle.wait_until_idle(LONG) && handle.is_paused());
    assert_eq!(
        kit::read(&real, &real_buffer(&b).unwrap()),
        Some(vec![0; 4])
    );
    // Nothing could resume it after this.
    drop(handle);
    assert_eq!(kit::read(&gpu, &b), Some(vec![1; 4]));
}

#[test]
fn a_long_dispatch_is_sliced() {
    let Some((gpu, handle)) = wrapped("work=100") else {
        return;
    };
    let [a, b] = kit::storage(&gpu, 1000);
    let words: Vec<u32> = (0..1000).collect();
    gpu.queue.write_buffer(&a, 0, bytemuck::cast_slice(&words));
    kit::read(&gpu, &a);
    let before = handle.report().command_buffers;
    Increment::new(&gpu).submit(&gpu, &a, &b);
    kit::wait(&gpu);
    assert_eq!(handle.report().command_buffers - before, 10);
    assert_eq!(kit::read(&gpu, &b), Some((1..=1000).collect()));
}

#[test]
fn wrapped_devices_and_jobs_share_a_scheduler_and_keep_their_own_errors_and_pauses() {
    let Some(real) = real() else { return };
    let scheduler =
        SharedScheduler::new(&real.device, &real.queue, "bound=16ms".parse().unwrap()).unwrap();
    let [(low, low_handle), (high, _high_handle)] =
        [Priority::Low, Priority::High].map(|priority| {
            let (device, queue, handle) = Wrapper::new()
                .with_priority(priority)
                .wrap_scheduler(&scheduler)
                .unwrap();
            (
                Gpu {
                    device,
                    queue,
                    ..real.clone()
                },
                handle,
            )
        });
    let ([a, b], [c, d], [own]) = (
        kit::storage(&low, 4),
        kit::storage(&high, 4),
        kit::storage(&real, 4),
    );
    low_handle.pause();
    Increment::new(&low).submit(&low, &a, &b);
    Increment::new(&high).submit(&high, &c, &d);
    assert_eq!(kit::read(&high, &d), Some(vec![1; 4]));
    let mut job = scheduler.job(&CancelToken::new());
    job.encode(Quantum::new("clear"), |encoder| {
        encoder.clear_buffer(&own, 0, None)
    })
    .unwrap();
    job.finish().unwrap();
    low_handle.resume();
    assert_eq!(kit::read(&low, &b), Some(vec![1; 4]));

    let (sender, errors) = mpsc::channel();
    low.device
        .on_uncaptured_error(std::sync::Arc::new(move |error| {
            sender.send(error).unwrap()
        }));
    assert_eq!(
        kit::error_of(&high, || low.queue.write_buffer(&a, 2, &[0; 4])),
        None
    );
    assert_eq!(errors.try_iter().count(), 1);
}

#[test]
fn an_adapter_gives_wrapped_devices_with_a_timeline() {
    let Some(_) = real() else { return };
    let adapter = adapter();
    let (wrapped, handle) = Wrapper::new()
        .with_timeline()
        .wrap_adapter(&adapter, "bound=16ms".parse().unwrap());
    assert_eq!(wrapped.get_info(), adapter.get_info());
    assert!(handle.real_device().is_none());

    let gpu = open(&wrapped);
    let ([a, b], texture) = (kit::storage(&gpu, 4), kit::texture(&gpu, "result"));
    Increment::new(&gpu).submit(&gpu, &a, &b);
    gpu.queue.write_texture(
        texture.as_image_copy(),
        &[1; 1024],
        kit::ROWS,
        texture.size(),
    );
    gpu.queue.submit([]);
    kit::wait(&gpu);

    let (device, queue) = handle.real_device().unwrap();
    let real = Gpu {
        device,
        queue,
        info: adapter.get_info(),
    };
    assert_eq!(
        kit::read(&real, &real_buffer(&b).unwrap()),
        Some(vec![1; 4])
    );
    assert_eq!(
        kit::read_texture(&real, &real_texture(&texture).unwrap()),
        Some(vec![0x0101_0101; 256])
    );
    let timeline = handle.timeline().unwrap();
    assert!(
        timeline
            .buffers()
            .any(|(label, _)| label.starts_with("increment"))
    );
}
