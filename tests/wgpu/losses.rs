//! A device that is destroyed, lost or out of memory, under both schedulers.

use qslice::{CancelToken, Error, Fault, Quantum};
use qslice_workloads::{
    adapter::{Gpu, instance, open_alone},
    journal::Journal,
    on_wgpu::Job,
};

use super::{append, entries, failure, gpu, scheduler, shared};

/// Calls `test` with two jobs, one after the other, on a new device for each scheduler and policy.
fn each_way(
    open: impl Fn() -> Option<Gpu>,
    test: impl Fn(&Gpu, &Journal, Job<'_>),
    next: impl Fn(&Journal, Job<'_>),
) {
    for policy in ["batch=1", "batch=4,depth=3", "batch=all", "bound=16ms"] {
        let (Some(first), Some(second), cancel) = (open(), open(), CancelToken::new()) else {
            return;
        };
        let (journal, mut scheduler) = (Journal::new(&first.device), scheduler(&first, policy));
        test(&first, &journal, scheduler.job(&cancel));
        next(&journal, scheduler.job(&cancel));
        let (journal, scheduler) = (Journal::new(&second.device), shared(&second, policy));
        test(&second, &journal, scheduler.job(&cancel));
        next(&journal, scheduler.job(&cancel));
    }
}

fn fails_too(journal: &Journal, mut job: Job<'_>) {
    assert!(matches!(
        job.read::<u32>(&journal.buffer),
        Err(Error::Failed(_))
    ));
}

#[test]
fn a_destroyed_device_is_never_a_success() {
    let test = |gpu: &Gpu, journal: &Journal, mut job: Job<'_>| {
        append(&mut job, journal, 0..12).unwrap();
        job.drain().unwrap();
        gpu.device.destroy();
        let failure = failure(
            append(&mut job, journal, 12..40)
                .and_then(|()| job.finish())
                .unwrap_err(),
        );
        assert!(matches!(failure.fault, Fault::Lost(_)), "{failure}");
        assert_eq!(failure.report.position.quanta(), 12);
    };
    each_way(gpu, test, fails_too);
}

#[test]
fn a_device_destroyed_under_work_in_flight_vouches_for_none_that_follows() {
    let test = |gpu: &Gpu, journal: &Journal, mut job: Job<'_>| {
        append(&mut job, journal, 0..12).unwrap();
        job.drain().unwrap();
        append(&mut job, journal, 12..30).unwrap();
        gpu.device.destroy();
        let failure = failure(
            append(&mut job, journal, 30..40)
                .and_then(|()| job.finish())
                .unwrap_err(),
        );
        assert!(matches!(failure.fault, Fault::Lost(_)), "{failure}");
        assert!((12..=30).contains(&failure.report.position.quanta()));
    };
    each_way(gpu, test, fails_too);
}

#[test]
fn the_panic_of_a_lost_device_becomes_an_error() {
    let test = |gpu: &Gpu, journal: &Journal, mut job: Job<'_>| {
        append(&mut job, journal, 0..12).unwrap();
        job.drain().unwrap();
        // The callback runs inside the poll that finds this batch complete.
        let device = gpu.device.clone();
        let pushed = job.encode(Quantum::new("fatal"), |encoder| {
            encoder.clear_buffer(&journal.buffer, 0, None);
            encoder.on_submitted_work_done(move || {
                device.destroy();
                panic!("Error in Device::poll: Parent device is lost");
            });
        });
        let failure = failure(pushed.and_then(|_| job.finish()).unwrap_err());
        assert!(matches!(failure.fault, Fault::Lost(_)), "{failure}");
        assert_eq!(
            (failure.report.position.quanta(), &*failure.kinds[0]),
            (12, "fatal")
        );
        assert!(failure.later_work_may_have_run);
    };
    each_way(gpu, test, fails_too);
}

#[test]
fn an_invalid_dispatch_stops_its_job_and_not_the_next() {
    let test = |gpu: &Gpu, journal: &Journal, mut job: Job<'_>| {
        append(&mut job, journal, 0..10).unwrap();
        let pushed = job.compute(Quantum::new("bad"), |pass| {
            pass.dispatch_workgroups(u32::MAX, 1, 1)
        });
        let result = pushed
            .and_then(|_| append(&mut job, journal, 11..20))
            .and_then(|()| job.finish());
        let failure = failure(result.unwrap_err());
        assert!(matches!(failure.fault, Fault::Invalid(_)) && !failure.later_work_may_have_run);
        assert!(failure.kinds.iter().any(|kind| kind == "bad"));
        assert_eq!(
            entries(gpu, journal),
            (0..failure.report.position.quanta() as u32).collect::<Vec<_>>()
        );
    };
    each_way(gpu, test, |journal, mut job| {
        drop(job.read::<u32>(&journal.buffer).unwrap())
    });
}

#[test]
fn a_failed_allocation_fails_the_batch_that_needed_it() {
    // The staging buffer of an upload pads each row, so it is larger than the texture and the limit.
    let small = || {
        let info = gpu()?.info;
        let instance = instance();
        let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
        let mut descriptor = wgpu::DeviceDescriptor::default();
        descriptor.required_limits.max_buffer_size = 1 << 16;
        let (device, queue) = open_alone(|| adapter.request_device(&descriptor)).unwrap();
        Some(Gpu {
            device,
            queue,
            info,
        })
    };
    let test = |gpu: &Gpu, journal: &Journal, mut job: Job<'_>| {
        let size = wgpu::Extent3d {
            width: 1,
            height: 4096,
            depth_or_array_layers: 1,
        };
        let texture = gpu.device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size,
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: wgpu::TextureFormat::Depth16Unorm,
            usage: wgpu::TextureUsages::COPY_DST,
            view_formats: &[],
            #[cfg(feature = "wgpu-31")]
            texture_binding_view_dimension: None,
        });
        let layout = wgpu::TexelCopyBufferLayout {
            bytes_per_row: Some(2),
            ..Default::default()
        };
        append(&mut job, journal, 0..9).unwrap();
        let pushed = job.write_texture(texture.as_image_copy(), &[0; 8192], layout, size);
        let failure = failure(pushed.and_then(|_| job.finish()).unwrap_err());
        assert!(
            matches!(failure.fault, Fault::Memory(_)) && !failure.later_work_may_have_run,
            "{failure}"
        );
        assert_eq!(failure.positions.end.quanta(), 10);
        assert_eq!(
            entries(gpu, journal),
            (0..failure.report.position.quanta() as u32).collect::<Vec<_>>()
        );
    };
    each_way(small, test, |journal, mut job| {
        drop(job.read::<u32>(&journal.buffer).unwrap())
    });
}
