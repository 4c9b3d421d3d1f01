//! Command buffers that were finished elsewhere.

use qslice::{CancelToken, Error, Fault, Quantum};
use qslice_workloads::{adapter::Gpu, journal::Journal};

use super::{append, entries, failure, gpu, scheduler, shared};

fn finished(gpu: &Gpu, journal: &Journal, entry: u32) -> wgpu::CommandBuffer {
    let mut encoder = gpu.device.create_command_encoder(&Default::default());
    journal.append(entry, &mut encoder.begin_compute_pass(&Default::default()));
    encoder.finish()
}

#[test]
fn they_keep_their_place_and_share_a_submit() {
    let Some(gpu) = gpu() else { return };
    for (policy, submits) in [
        ("batch=1", Some(30)),
        ("batch=all", Some(1)),
        ("bound=16ms", None),
    ] {
        let (journal, mut recording) = (Journal::new(&gpu.device), qslice::Recording::new());
        // Recording puts timestamps around each batch.
        let mut job = shared(&gpu, policy)
            .job(&CancelToken::new())
            .with_recording(&mut recording);
        for entry in 0..30 {
            if entry % 3 == 1 {
                append(&mut job, &journal, entry..entry + 1).unwrap();
            } else {
                job.push_finished(Quantum::new("finished"), finished(&gpu, &journal, entry))
                    .unwrap();
            }
        }
        assert!(job.take_unsubmitted().is_empty());
        let report = job.finish().unwrap();
        assert!(submits.is_none_or(|submits| submits == report.command_buffers));
        assert_eq!(
            entries(&gpu, &journal),
            (0..30).collect::<Vec<_>>(),
            "{policy}"
        );
        assert_eq!(recording.quanta().len(), 30);
    }
}

#[test]
fn a_cancel_gives_back_all_that_never_ran() {
    let Some(gpu) = gpu() else { return };
    for by_submit in [true, false] {
        let (journal, cancel, scheduler) = (
            Journal::new(&gpu.device),
            CancelToken::new(),
            shared(&gpu, "batch=4"),
        );
        let (mut job, quantum) = (scheduler.job(&cancel), Quantum::new("finished"));
        for entry in 0..6 {
            job.push_finished(quantum, finished(&gpu, &journal, entry))
                .unwrap();
        }
        cancel.cancel();
        let last = finished(&gpu, &journal, 6);
        let (error, buffers) = if by_submit {
            let refused = job.push_finished(quantum, last).unwrap_err();
            (refused.error, refused.buffers)
        } else {
            (
                job.drain().unwrap_err(),
                job.take_unsubmitted().into_iter().chain([last]).collect(),
            )
        };
        assert!(matches!(error, Error::Cancelled(report) if report.position.quanta() == 4));
        let mut job = scheduler.job(&CancelToken::new());
        for buffer in buffers {
            job.push_finished(quantum, buffer).unwrap();
        }
        job.finish().unwrap();
        assert_eq!(entries(&gpu, &journal), (0..7).collect::<Vec<_>>());
    }
}

#[test]
fn nothing_runs_after_one_that_the_queue_refuses() {
    let Some(gpu) = gpu() else { return };
    let (policy, cancel) = ("batch=2,depth=unbounded", CancelToken::new());
    for mut job in [
        scheduler(&gpu, policy).job(&cancel),
        shared(&gpu, policy).job(&cancel),
    ] {
        let (journal, doomed) = (Journal::new(&gpu.device), Journal::new(&gpu.device));
        let stale = finished(&gpu, &doomed, 0);
        doomed.buffer.destroy();
        append(&mut job, &journal, 0..5).unwrap();
        let pushed = job
            .push_finished(Quantum::new("stale"), stale)
            .map_err(Error::from);
        let result = pushed
            .and_then(|_| append(&mut job, &journal, 6..40))
            .and_then(|()| job.flush());
        let failure = failure(result.unwrap_err());
        assert!(!failure.later_work_may_have_run && !job.is_submitted(failure.positions.end));
        assert!(matches!(failure.fault, Fault::Invalid(_)), "{failure}");
        assert_eq!(
            (failure.batch, failure.report.position.quanta()),
            (Some(2), 4)
        );
        assert_eq!(entries(&gpu, &journal), [0, 1, 2, 3]);
    }
}
