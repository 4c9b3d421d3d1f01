//! The program's own wgpu callbacks, which run inside qslice's calls.

use std::{
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use qslice::{CancelToken, Error, Quantum, trace::Recorder};
use qslice_workloads::{
    adapter::Gpu,
    journal::Journal,
    on_wgpu::{SharedScheduler, TracedQueue},
};

use super::{append, entries, gpu, shared};

/// Turns a deadlock into a failure.
fn without_hanging(test: impl FnOnce() + Send + 'static) {
    let (sender, ended) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        let _ends_with_the_test = sender;
        test();
    });
    let outcome = ended.recv_timeout(Duration::from_secs(60));
    assert_eq!(outcome, Err(mpsc::RecvTimeoutError::Disconnected));
    thread.join().unwrap();
}

fn appending(gpu: &Gpu, journal: &Journal, entry: u32) -> [wgpu::CommandBuffer; 1] {
    let mut encoder = gpu.device.create_command_encoder(&Default::default());
    journal.append(entry, &mut encoder.begin_compute_pass(&Default::default()));
    [encoder.finish()]
}

#[test]
fn a_callback_may_submit_through_the_traced_queue_that_runs_it() {
    for from_another_thread in [false, true] {
        let Some(gpu) = gpu() else { return };
        without_hanging(move || {
            let (journal, recorder) = (Journal::new(&gpu.device), Recorder::new());
            let queue = Arc::new(TracedQueue::new(&gpu.device, &gpu.queue, &recorder));
            let wait = || {
                gpu.device
                    .poll(wgpu::PollType::wait_indefinitely())
                    .unwrap()
            };
            queue.submit("first", appending(&gpu, &journal, 0));
            wait();
            // The queue is empty, so the next submit runs this.
            let (inner, buffer) = (queue.clone(), appending(&gpu, &journal, 2));
            let submit = move || inner.submit("inner", buffer);
            let (sender, ran) = mpsc::channel();
            let mapped = readable(&gpu);
            mapped.map_async(wgpu::MapMode::Read, .., move |_| {
                if from_another_thread {
                    thread::spawn(submit).join().unwrap();
                } else {
                    submit();
                }
                sender.send(()).unwrap();
            });
            queue.submit("outer", appending(&gpu, &journal, 1));
            ran.try_recv().expect("the submit ran the callback");
            wait();
            let timeline = recorder.timeline();
            let labels: Vec<_> = timeline.buffers().map(|(label, _)| label).collect();
            assert_eq!(labels, ["first", "outer", "inner"]);
            assert_eq!(entries(&gpu, &journal), [0, 1, 2]);
        });
    }
}

fn readable(gpu: &Gpu) -> wgpu::Buffer {
    gpu.device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 4,
        usage: wgpu::BufferUsages::MAP_READ,
        mapped_at_creation: false,
    })
}

#[test]
fn a_job_that_must_wait_on_the_schedulers_own_thread_gets_an_error_and_spares_the_others() {
    type Misuse = fn(&SharedScheduler, &Journal) -> Result<(), Error>;
    let misuses: [Misuse; 4] = [
        |gpu, journal| append(&mut gpu.job(&CancelToken::new()), journal, 0..1000),
        |gpu, journal| {
            let mut job = gpu.job(&CancelToken::new());
            job.read::<u32>(&journal.buffer).map(drop)
        },
        |gpu, journal| {
            let mut job = gpu.job(&CancelToken::new());
            append(&mut job, journal, 0..1).and_then(|()| job.flush())
        },
        |gpu, _| {
            let mut job = gpu.async_job(&CancelToken::new());
            pollster::block_on(async move {
                job.encode(Quantum::new("nothing"), |_| ()).await?;
                job.finish().await.map(drop)
            })
        },
    ];
    for (misuse, policy) in misuses
        .into_iter()
        .flat_map(|it| [(it, "batch=2"), (it, "bound=16ms")])
    {
        let Some(gpu) = gpu() else { return };
        without_hanging(move || {
            let (scheduler, journal) = (shared(&gpu, policy), Journal::new(&gpu.device));
            let (inner, scratch) = (scheduler.clone(), Journal::new(&gpu.device));
            let (sender, outcome) = mpsc::channel();
            let mapped = readable(&gpu);
            mapped.map_async(wgpu::MapMode::Read, .., move |_| {
                sender.send(misuse(&inner, &scratch)).unwrap();
            });
            let mut job = scheduler.job(&CancelToken::new());
            append(&mut job, &journal, 0..10).unwrap();
            job.finish().unwrap();
            let error = outcome.recv().unwrap().unwrap_err();
            assert!(
                matches!(&error, Error::Argument(text) if text.contains("callback")),
                "{error}"
            );
            assert_eq!(entries(&gpu, &journal), (0..10).collect::<Vec<_>>());
        });
    }
}
