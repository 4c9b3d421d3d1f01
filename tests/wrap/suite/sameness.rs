//! What a program can read from a wrapped device, and its errors, are those of a plain one.

use qslice_workloads::adapter::Gpu;

use super::{
    adapter,
    kit::{self, Increment},
    open, real, wrap,
};
use crate::wrapped::Wrapper;

#[test]
fn an_adapter_and_its_device_describe_themselves_as_plain_ones_do() {
    let Some(_real) = real() else { return };
    let plain = adapter();
    let (wrapped, _handle) = Wrapper::new().wrap_adapter(&plain, "batch=1".parse().unwrap());
    let describe = |adapter: &wgpu::Adapter| {
        let Gpu { device, queue, .. } = open(adapter);
        #[cfg(feature = "wgpu-31")]
        assert_eq!(device.queue(), queue);
        let format = adapter.get_texture_format_features(wgpu::TextureFormat::Rgba16Float);
        let of_adapter = (
            adapter.get_info(),
            adapter.limits(),
            adapter.get_downlevel_capabilities(),
            format,
        );
        let of_device = (device.adapter_info(), device.limits(), device.features());
        format!(
            "{of_adapter:?} {of_device:?} {}",
            queue.get_timestamp_period()
        )
    };
    assert_eq!(describe(&wrapped), describe(&plain));
    for (name, _) in (plain.features() ^ wrapped.features()).iter_names() {
        let hidden = ["_RAY_", "ACCELERATION_STRUCTURE", "EXTERNAL_TEXTURE"];
        assert!(hidden.iter().any(|part| name.contains(part)), "{name}");
    }
}

/// Checks that each step gives the same error on both devices, and gives those of the plain one.
fn same_errors(steps: impl Fn(&Gpu) -> Vec<Option<String>>) -> Option<Vec<bool>> {
    let real = real()?;
    let wrapped = steps(&wrap(&real, "batch=1").0);
    assert_eq!(wrapped, steps(&real));
    Some(wrapped.iter().map(Option::is_some).collect())
}

#[test]
fn passes_that_overlap_give_their_errors_at_the_same_calls() {
    // Every order of three passes and the end of the encoder, after the passes have begun.
    for order in (0..256_u32).map(|it| [0, 2, 4, 6].map(|shift| (it >> shift & 3) as usize)) {
        if !(0..4).all(|step| order.contains(&step)) {
            continue;
        }
        let errors = same_errors(|gpu| {
            let descriptor = wgpu::CommandEncoderDescriptor {
                label: Some("outer"),
            };
            let mut encoder = gpu.device.create_command_encoder(&descriptor);
            let mut passes = [None, Some("second"), None].map(|label| {
                let descriptor = wgpu::ComputePassDescriptor {
                    label,
                    timestamp_writes: None,
                };
                Some(encoder.begin_compute_pass(&descriptor).forget_lifetime())
            });
            let (mut encoder, mut finished) = (Some(encoder), None);
            let mut end = |step: usize| match passes.get_mut(step) {
                Some(pass) => *pass = None,
                None => finished = encoder.take().map(wgpu::CommandEncoder::finish),
            };
            let mut errors = order.map(|step| kit::error_of(gpu, || end(step))).to_vec();
            errors.push(kit::error_of(gpu, || _ = gpu.queue.submit(finished)));
            errors
        });
        let Some(errors) = errors else { return };
        assert!(errors.iter().filter(|&&is_error| is_error).count() >= 3);
    }
}

#[test]
fn a_destroyed_device_raises_no_errors() {
    let errors = same_errors(|gpu| {
        let invalid = || _ = kit::buffer(gpu, "no usage", 4, wgpu::BufferUsages::empty());
        let before = kit::error_of(gpu, invalid);
        gpu.device.destroy();
        vec![before, kit::error_of(gpu, invalid)]
    });
    assert!(errors.is_none_or(|errors| errors == [true, false]));
}

#[test]
fn an_invalid_texture_write_is_described_as_the_program_made_it() {
    let errors = same_errors(|gpu| {
        let (texture, layout) = (
            kit::texture(gpu, "target"),
            wgpu::TexelCopyBufferLayout {
                offset: 900,
                ..kit::ROWS
            },
        );
        let write = || {
            gpu.queue
                .write_texture(texture.as_image_copy(), &[0; 1024], layout, texture.size())
        };
        vec![kit::error_of(gpu, write)]
    });
    assert!(errors.is_none_or(|errors| errors == [true]));
}

#[test]
#[cfg(feature = "wgpu-31")]
fn a_bundle_with_an_unpaired_debug_group_is_invalid() {
    let errors = same_errors(|gpu| {
        let error = |(pushes, pops)| {
            let mut encoder =
                gpu.device
                    .create_render_bundle_encoder(&wgpu::RenderBundleEncoderDescriptor {
                        color_formats: &[Some(wgpu::TextureFormat::Rgba8Unorm)],
                        sample_count: 1,
                        ..Default::default()
                    });
            (0..pushes).for_each(|_| encoder.push_debug_group("group"));
            (0..pops).for_each(|_| encoder.pop_debug_group());
            kit::error_of(gpu, || _ = encoder.finish(&Default::default()))
        };
        [(1, 1), (0, 1), (1, 0)].map(error).to_vec()
    });
    assert!(errors.is_none_or(|errors| errors == [false, true, true]));
}

#[test]
fn a_label_is_no_formula_in_a_timeline() {
    let Some(real) = real() else { return };
    let (device, queue, handle) = Wrapper::new()
        .with_timeline()
        .wrap_device(&real.device, &real.queue, "batch=1".parse().unwrap())
        .unwrap();
    let gpu = Gpu {
        device,
        queue,
        ..real
    };
    let pipeline = kit::pipeline(
        &gpu,
        "=1+1",
        "@compute @workgroup_size(1) fn main() {}",
        None,
    );
    kit::submit(&gpu, |encoder| {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.dispatch_workgroups(1, 1, 1);
    });
    kit::wait(&gpu);
    let mut text = Vec::new();
    handle.timeline().unwrap().write_csv(&mut text).unwrap();
    let text = String::from_utf8(text).unwrap();
    assert!(text.contains("'=1+1") && !text.replace("'=", "").contains("=1+1"));
}

#[test]
fn a_panic_keeps_its_message_and_is_not_called_a_lost_device() {
    #[derive(Debug)]
    struct Faulty;
    impl qslice::drain::Tracer for Faulty {
        fn attach(&mut self, _: std::time::Duration) {}

        fn trace(&mut self, _: &qslice::drain::Traced<'_>) {
            panic!("the tracer is faulty");
        }
    }
    let Some(real) = real() else { return };
    let (gpu, handle) = wrap(&real, "batch=1");
    let _traced = handle.scheduler().unwrap().with_tracer(Faulty);
    let (sender, errors) = std::sync::mpsc::channel();
    gpu.device
        .on_uncaptured_error(std::sync::Arc::new(move |error| {
            sender.send(error.to_string()).unwrap()
        }));
    let [a, b] = kit::storage(&gpu, 4);
    Increment::new(&gpu).submit(&gpu, &a, &b);
    assert_eq!(kit::read(&gpu, &b), None);
    kit::wait(&gpu);
    for error in [
        handle.error().unwrap().to_string(),
        errors.try_recv().unwrap(),
    ] {
        assert!(
            error.contains("the tracer is faulty") && !error.contains("lost"),
            "{error}"
        );
    }
}
