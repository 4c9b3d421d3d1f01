//! A panic that qslice catches keeps its message, and is never taken for a lost device.

use std::{
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use qslice::{CancelToken, Error, Fault};
use qslice_workloads::{adapter::Gpu, journal::Journal, on_wgpu::Job, setup::storage};

use super::{append, entries, failure, gpu, scheduler, shared};

fn readable(device: &wgpu::Device) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 4,
        usage: wgpu::BufferUsages::MAP_READ,
        mapped_at_creation: false,
    })
}

/// Has each of the next polls or submits run a callback that panics, `times` in a row.
fn plant(gpu: &Gpu, times: u32) {
    if times == 0 {
        return;
    }
    let (gpu, buffer) = (gpu.clone(), Arc::new(readable(&gpu.device)));
    buffer.clone().map_async(wgpu::MapMode::Read, .., move |_| {
        drop(buffer);
        plant(&gpu, times - 1);
        panic!("planted");
    });
}

fn run(mut job: Job<'_>, journal: &Journal) -> Result<(), Fault> {
    let outcome = append(&mut job, journal, 0..1).and_then(|()| job.finish());
    outcome.map(drop).map_err(|error| failure(error).fault)
}

#[test]
fn callbacks_that_panic_one_after_another_leave_the_device_usable() {
    for way in ["plain", "proving", "shared"] {
        let Some(gpu) = gpu() else { return };
        let (journal, cancel) = (Journal::new(&gpu.device), CancelToken::new());
        let (mut inline, shared) = (scheduler(&gpu, "batch=1"), shared(&gpu, "batch=1"));
        if way == "proving" {
            inline = inline.proving();
        }
        let mut next = || match way {
            "shared" => run(shared.job(&cancel), &journal),
            _ => run(inline.job(&cancel), &journal),
        };
        plant(&gpu, 3);
        let outcomes: Vec<_> = (0..5).map(|_| next()).collect();
        let planted = Err(Fault::Callback("planted".into()));
        assert_eq!(outcomes[..3], vec![planted; 3], "{way}");
        assert_eq!(outcomes[3..], [Ok(()), Ok(())], "{way}");
        assert_eq!(entries(&gpu, &journal), [0; 5], "{way}");
    }
}

#[test]
fn a_callback_that_panics_in_any_poll_of_a_batch_is_reported() {
    /// Lets `polls` polls or submits pass first.
    fn plant_after(gpu: &Gpu, polls: u32, panicked: mpsc::Sender<()>) {
        let (gpu, buffer) = (gpu.clone(), Arc::new(readable(&gpu.device)));
        buffer.clone().map_async(wgpu::MapMode::Read, .., move |_| {
            drop(buffer);
            if polls > 0 {
                return plant_after(&gpu, polls - 1, panicked);
            }
            panicked.send(()).unwrap();
            panic!("planted");
        });
    }
    let Some(gpu) = gpu() else { return };
    let journal = Journal::new(&gpu.device);
    // A tracer asks for timestamps, which take one more map.
    let mut scheduler = scheduler(&gpu, "batch=1").with_tracer(qslice::trace::Recorder::new());
    for polls in 0..40 {
        let (sender, panicked) = mpsc::channel();
        plant_after(&gpu, polls, sender);
        loop {
            let outcome = run(scheduler.job(&CancelToken::new()), &journal);
            if panicked.try_recv().is_ok() {
                assert_eq!(outcome, Err(Fault::Callback("planted".into())), "{polls}");
                break;
            }
            outcome.unwrap();
        }
    }
}

#[test]
fn a_callback_that_panics_on_another_thread_ends_no_scheduler() {
    let Some(gpu) = gpu() else { return };
    let (journal, scheduler) = (Journal::new(&gpu.device), shared(&gpu, "batch=1"));
    thread::scope(|scope| {
        let jobs = scope.spawn(|| {
            for _ in 0..300 {
                let outcome = run(scheduler.job(&CancelToken::new()), &journal);
                assert!(
                    matches!(outcome, Ok(()) | Err(Fault::Callback(_))),
                    "{outcome:?}"
                );
            }
        });
        let polling = thread::current().id();
        while !jobs.is_finished() {
            let buffer = readable(&gpu.device);
            // Its unwinding drops the callbacks that the same poll would have run after it.
            buffer.map_async(wgpu::MapMode::Read, .., move |_| {
                if thread::current().id() == polling {
                    std::panic::resume_unwind(Box::new("planted"));
                }
            });
            let poll = std::panic::AssertUnwindSafe(|| gpu.device.poll(wgpu::PollType::Poll));
            let _ = std::panic::catch_unwind(poll);
        }
    });
}

#[test]
fn a_read_of_a_destroyed_device_keeps_the_message_of_wgpu() {
    let Some(gpu) = gpu() else { return };
    let (buffer, ..) = storage(&gpu.device, 16);
    let mut job = shared(&gpu, "batch=1").frame_job(&CancelToken::new());
    let (allowance, mut ticket) = (Duration::from_secs(1), None);
    let ticket = loop {
        let pumped = job.pump(allowance, |frame| {
            if ticket.is_none() {
                ticket = frame.read::<u32>(&buffer)?;
            }
            Ok(())
        });
        pumped.unwrap();
        if let Some(ticket) = ticket.take_if(|ticket| ticket.poll().unwrap().is_some()) {
            break ticket;
        }
        thread::sleep(Duration::from_millis(1));
    };
    gpu.device.destroy();
    gpu.device.poll(wgpu::PollType::Poll).unwrap();
    let outcome = ticket.poll();
    let names_the_buffer = |fault: &Fault| fault.to_string().contains("qslice readback");
    assert!(
        matches!(&outcome, Err(Error::ReadLost(fault)) if names_the_buffer(fault)),
        "{outcome:?}"
    );
}
