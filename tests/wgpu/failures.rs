//! No failure is taken for success, and each names its cause.

use qslice::{CancelToken, Error, Fault, Position, Quantum, Slices};
use qslice_workloads::{journal::Journal, setup::storage};

use super::{append, failure, gpu, scheduler};

#[test]
fn a_validation_error_names_its_batch_and_quanta() {
    let Some(gpu) = gpu() else { return };
    let (journal, mut scheduler) = (
        Journal::new(&gpu.device),
        scheduler(&gpu, "batch=4,depth=3"),
    );
    let mut job = scheduler.job(&CancelToken::new());
    append(&mut job, &journal, 0..9).unwrap();
    job.compute(Quantum::new("too wide"), |pass| {
        pass.dispatch_workgroups(u32::MAX, 1, 1)
    })
    .unwrap();
    let error = append(&mut job, &journal, 10..20).unwrap_err();
    assert_eq!(job.finish().unwrap_err(), error);
    let text = error.to_string();
    assert!(
        text.starts_with(r#"batch 2 (quanta 8 to 11: "append", "too wide") failed"#),
        "{text}"
    );
    assert!(
        text.contains("good through 8 quanta") && text.contains("65535"),
        "{text}"
    );
    let failure = failure(error);
    assert!(matches!(failure.fault, Fault::Invalid(_)) && !failure.later_work_may_have_run);
    assert_eq!(failure.positions, Position::new(8, 0)..Position::new(12, 0));

    let mut job = scheduler.job(&CancelToken::new());
    append(&mut job, &journal, 8..10).unwrap();
    assert_eq!(
        Journal::entries(&job.read(&journal.buffer).unwrap()),
        (0..10).collect::<Vec<_>>()
    );
}

#[test]
fn an_invalid_batch_that_is_dropped_raises_nothing() {
    let Some(gpu) = gpu() else { return };
    let mut scheduler = scheduler(&gpu, "batch=all");
    let scope = gpu.device.push_error_scope(wgpu::ErrorFilter::Validation);
    let mut job = scheduler.job(&CancelToken::new());
    job.compute(Quantum::new("bad"), |pass| {
        pass.dispatch_workgroups(1, 1, 1)
    })
    .unwrap();
    drop(job);
    drop(scheduler);
    assert!(pollster::block_on(scope.pop()).is_none());
}

#[test]
fn isolating_exposes_a_quantum_that_leans_on_its_neighbour() {
    let Some(gpu) = gpu() else { return };
    let journal = Journal::new(&gpu.device);
    let lean = |mut scheduler: super::Scheduler| {
        let mut job = scheduler.job(&CancelToken::new());
        append(&mut job, &journal, 0..1)?;
        job.compute(Quantum::new("leaning"), |pass| {
            pass.dispatch_workgroups(1, 1, 1)
        })?;
        job.finish()
    };
    lean(scheduler(&gpu, "batch=all")).unwrap();
    let failure = failure(lean(scheduler(&gpu, "batch=all").isolating()).unwrap_err());
    assert!(matches!(failure.fault, Fault::Invalid(_)));
}

#[test]
fn a_buffer_destroyed_under_the_open_batch_fails_that_batch() {
    let Some(gpu) = gpu() else { return };
    let (journal, mut scheduler) = (Journal::new(&gpu.device), scheduler(&gpu, "batch=4"));
    let mut job = scheduler.job(&CancelToken::new());
    append(&mut job, &journal, 0..6).unwrap();
    journal.buffer.destroy();
    let failure = failure(job.finish().unwrap_err());
    assert!(matches!(failure.fault, Fault::Invalid(_)));
    assert_eq!(
        (failure.batch, failure.report.position.quanta()),
        (Some(1), 4)
    );
}

#[test]
fn a_wrong_argument_is_refused_and_the_job_goes_on() {
    let Some(gpu) = gpu() else { return };
    let ((buffer, ..), mut scheduler) = (storage(&gpu.device, 16), scheduler(&gpu, "batch=all"));
    let uniform = gpu.device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 16,
        usage: wgpu::BufferUsages::UNIFORM,
        mapped_at_creation: false,
    });
    let mut job = scheduler.job(&CancelToken::new());
    job.write_buffer(&buffer, 0, &[5_u32; 4]).unwrap();
    let errors = [
        (
            job.write_buffer(&buffer, 2, &[0_u32]).err(),
            "multiples of 4",
        ),
        (
            job.write_buffer(&buffer, 0, &[0_u8; 3]).err(),
            "multiples of 4",
        ),
        (
            job.write_buffer(&buffer, u64::MAX - 3, &[0_u32; 2]).err(),
            "it has 16 bytes",
        ),
        (job.write_buffer(&uniform, 0, &[0_u32]).err(), "COPY_DST"),
        (job.read::<u32>(&uniform).err(), "COPY_SRC"),
        (job.read::<[u32; 3]>(&buffer).err(), "items of 12 bytes"),
        (job.read::<()>(&buffer).err(), "items of 0 bytes"),
        (
            job.compute_divisible(Quantum::new("far"), Slices::new(0..1 << 32), |_, _| ())
                .err(),
            "u32",
        ),
    ];
    for (error, cause) in errors {
        assert!(
            matches!(&error, Some(Error::Argument(text)) if text.contains(cause)),
            "{error:?}"
        );
    }
    assert_eq!(job.read::<u32>(&buffer).unwrap(), [5; 4]);
}

#[test]
fn a_callback_that_fails_inside_a_call_never_hides_that_a_batch_ran() {
    for panics in [false, true] {
        let Some(gpu) = gpu() else { return };
        let (journal, mut scheduler) = (Journal::new(&gpu.device), scheduler(&gpu, "batch=1"));
        let device = gpu.device.clone();
        gpu.queue.on_submitted_work_done(move || {
            assert!(!panics, "planted");
            storage(&device, 0);
        });
        let mut job = scheduler.job(&CancelToken::new());
        let failure = failure(
            append(&mut job, &journal, 0..1)
                .and_then(|()| job.finish())
                .unwrap_err(),
        );
        assert!(matches!(failure.fault, Fault::Callback(_)), "{failure}");
        assert!(failure.later_work_may_have_run);
        let words = scheduler
            .job(&CancelToken::new())
            .read(&journal.buffer)
            .unwrap();
        assert_eq!(Journal::entries(&words), [0]);
    }
}
