//! The pump on a real device. Its timing is tested on the simulator.

use std::{thread, time::Duration};

use qslice::{CancelToken, Error, Position, Quantum, Recording, Slices};
use qslice_workloads::{
    journal::Journal,
    on_wgpu::{Frame, FrameJob},
};

use super::{entries, gpu, shared};

fn until<T>(
    job: &mut FrameJob<'_>,
    mut feed: impl FnMut(&mut Frame<'_, '_>) -> Result<Option<T>, Error>,
) -> Result<T, Error> {
    for _ in 0..30_000 {
        if let Some(value) = job.pump(Duration::from_millis(2), &mut feed)? {
            return Ok(value);
        }
        thread::sleep(Duration::from_millis(1));
    }
    panic!("the job is stuck");
}

#[test]
fn every_kind_of_push_runs_in_order_and_tickets_keep_their_place() {
    let Some(gpu) = gpu() else { return };
    for policy in [
        "batch=1",
        "batch=all",
        "bound=16ms",
        "bound=16ms,depth=1",
        "bound=16ms,idle=1ms",
    ] {
        let (journal, quantum) = (Journal::new(&gpu.device), Quantum::new("append"));
        let job = &mut shared(&gpu, policy).frame_job(&CancelToken::new());
        until(job, |frame| {
            frame.write_buffer(&journal.buffer, 0, &[1_u32, 0])
        })
        .unwrap();
        until(job, |frame| {
            frame.compute(quantum, |pass| journal.append(1, pass))
        })
        .unwrap();
        let early = until(job, |frame| frame.read::<u32>(&journal.buffer)).unwrap();
        let finished = || {
            let mut encoder = gpu.device.create_command_encoder(&Default::default());
            journal.append(2, &mut encoder.begin_compute_pass(&Default::default()));
            encoder.finish()
        };
        until(job, |frame| frame.push_finished(quantum, finished)).unwrap();
        until(job, |frame| {
            frame.compute_divisible(
                Quantum::new("range"),
                Slices::new(3..9000),
                |pass, slice| journal.append_slice(slice, pass),
            )
        })
        .unwrap();
        let late = until(job, |frame| frame.read::<u32>(&journal.buffer)).unwrap();
        let words = until(job, |_| late.poll()).unwrap();
        assert_eq!(
            Journal::entries(&words),
            (0..9000).collect::<Vec<_>>(),
            "{policy}"
        );
        assert_eq!(Journal::entries(&early.poll().unwrap().unwrap()), [0, 1]);
        let report = until(job, |frame| frame.finish()).unwrap();
        assert_eq!((report.tally.quanta, report.readbacks), (4, 2));
    }
}

#[test]
fn a_cancel_ends_the_pumps_at_the_position_reached() {
    let Some(gpu) = gpu() else { return };
    let (journal, cancel) = (Journal::new(&gpu.device), CancelToken::new());
    let mut job = shared(&gpu, "bound=16ms").frame_job(&cancel);
    let endless = until(&mut job, |frame| {
        loop {
            let entry = frame.position().quanta() as u32;
            if entry == 500 {
                cancel.cancel();
            }
            if frame
                .compute(Quantum::new("append"), |pass| journal.append(entry, pass))?
                .is_none()
            {
                return Ok(None::<()>);
            }
        }
    });
    let Err(Error::Cancelled(report)) = endless else {
        panic!("{endless:?}")
    };
    assert_eq!(
        entries(&gpu, &journal),
        (0..report.position.quanta() as u32).collect::<Vec<_>>()
    );
}

#[test]
fn a_frame_job_skips_what_has_run_and_records_the_rest() {
    let Some(gpu) = gpu() else { return };
    let (journal, mut recording) = (Journal::new(&gpu.device), Recording::new());
    let job = shared(&gpu, "bound=16ms").frame_job(&CancelToken::new());
    let mut job = job
        .skip_to(Position::new(7, 0))
        .with_recording(&mut recording);
    until(&mut job, |frame| {
        for entry in frame.position().quanta() as u32..10 {
            let append = |pass: &mut wgpu::ComputePass<'_>| journal.append(entry, pass);
            if frame.compute(Quantum::new("append"), append)?.is_none() {
                return Ok(None);
            }
        }
        frame.finish()
    })
    .unwrap();
    drop(job);
    assert_eq!(entries(&gpu, &journal), [7, 8, 9]);
    assert_eq!(recording.quanta().len(), 3);
}

#[test]
fn nothing_overtakes_a_push_that_found_no_room() {
    let Some(gpu) = gpu() else { return };
    let (first, second) = (
        Journal::new(&gpu.device).buffer,
        Journal::new(&gpu.device).buffer,
    );
    let mut job = shared(&gpu, "upload=1KiB,idle=1day").frame_job(&CancelToken::new());
    let (data, hour) = ([7_u32; 1024], Duration::from_secs(3600));
    let pumped = job.pump(hour, |frame| {
        assert!(frame.write_buffer(&first, 0, &data)?.is_none());
        assert!(frame.read::<u32>(&first)?.is_none() && frame.finish()?.is_none());
        Ok(frame.position().offset())
    });
    assert_eq!(pumped, Ok(1024));
    let other = job.pump(hour, |frame| frame.write_buffer(&second, 0, &data));
    assert!(matches!(other, Err(Error::Argument(_))), "{other:?}");
}

#[test]
fn a_ticket_whose_device_was_destroyed_gives_an_error() {
    let Some(gpu) = gpu() else { return };
    let journal = Journal::new(&gpu.device);
    let mut job = shared(&gpu, "bound=16ms").frame_job(&CancelToken::new());
    let ticket = until(&mut job, |frame| frame.read::<u32>(&journal.buffer)).unwrap();
    until(&mut job, |_| ticket.poll()).unwrap();
    gpu.device.destroy();
    let _ = gpu.device.poll(wgpu::PollType::wait_indefinitely());
    assert!(matches!(ticket.poll(), Err(Error::ReadLost(_))));
}
