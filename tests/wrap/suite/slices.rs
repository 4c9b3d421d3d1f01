//! Slices never change what a shader does.

use qslice_workloads::adapter::Gpu;

use super::{kit, real, wrap};
use crate::wrapped::Wrapper;

#[test]
fn a_shader_that_may_wait_runs_whole_with_a_warning_unless_it_is_allowed() {
    let source = "
        @group(0) @binding(0) var<storage, read_write> count: atomic<u32>;
        @compute @workgroup_size(1) fn gather() {
            atomicAdd(&count, 1);
            for (var turn = 0; turn < 4 && atomicLoad(&count) < 8; turn++) {}
        }";
    let Some(real) = real() else { return };
    for (name, batches) in [("another", 1), ("barrier", 8), ("gather", 8)] {
        let (device, queue, handle) = Wrapper::new()
            .allow_slices(name)
            .wrap_device(&real.device, &real.queue, "work=1".parse().unwrap())
            .unwrap();
        let gpu = Gpu {
            device,
            queue,
            ..real.clone()
        };
        let (pipeline, [count]) = (
            kit::pipeline(&gpu, "barrier", source, None),
            kit::storage(&gpu, 1),
        );
        let group = kit::group(
            &gpu,
            &pipeline.get_bind_group_layout(0),
            &[count.as_entire_binding()],
        );
        kit::dispatch(&gpu, &pipeline, &group, 8);
        kit::wait(&gpu);
        assert_eq!(handle.report().command_buffers, batches, "{name}");
        assert_eq!(kit::read(&gpu, &count), Some(vec![8]));
        match &handle.warnings()[..] {
            [] => assert_eq!(batches, 8),
            [warning] => assert!(
                batches == 1 && warning.contains("\"barrier\"") && warning.contains("allow_slices")
            ),
            more => panic!("{more:?}"),
        }
    }
}

#[test]
fn slices_keep_the_compilation_options() {
    let source = "
        override step: u32 = 1;
        @id(7) override width: u32;
        @group(0) @binding(0) var<storage, read_write> words: array<u32>;
        var<workgroup> zeroed: u32;
        @compute @workgroup_size(width) fn main(@builtin(global_invocation_id) id: vec3u) {
            words[id.x] = id.x * step + zeroed;
            workgroupBarrier();
            zeroed = 9;
        }";
    let Some(real) = real() else { return };
    let (gpu, handle) = wrap(&real, "work=2");
    let pipeline = gpu
        .device
        .create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &kit::module(&gpu, source),
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[("step", 3.0), ("7", 2.0)],
                zero_initialize_workgroup_memory: true,
            },
            cache: None,
        });
    let [words] = kit::storage(&gpu, 16);
    let group = kit::group(
        &gpu,
        &pipeline.get_bind_group_layout(0),
        &[words.as_entire_binding()],
    );
    kit::dispatch(&gpu, &pipeline, &group, 8);
    assert_eq!(
        kit::read(&gpu, &words),
        Some((0..16).map(|it| 3 * it).collect())
    );
    assert!(handle.report().command_buffers >= 4 && handle.warnings().is_empty());
}

/// wgpu 30 zeroes them at a change of layout, and wgpu 31 keeps them.
#[test]
fn immediates_that_were_set_for_an_earlier_pipeline_are_as_on_a_plain_device() {
    let source = "
        var<immediate> salt: vec2u;
        @group(0) @binding(0) var<storage, read_write> words: array<u32>;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {
            words[id.x] = 1 + salt.x + 10 * salt.y;
        }";
    let Some(real) = real() else { return };
    if !real.device.features().contains(wgpu::Features::IMMEDIATES) {
        return qslice_workloads::adapter::skipped("the adapter has no immediates");
    }
    let run = |gpu: &Gpu| {
        let outputs = kit::storage::<3>(gpu, 2);
        kit::submit(gpu, |encoder| {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for (output, salt) in outputs.iter().zip([&[2_u32, 3][..], &[], &[4]]) {
                let pipeline = kit::pipeline(gpu, "salted", source, None);
                let layout = pipeline.get_bind_group_layout(0);
                pass.set_pipeline(&pipeline);
                pass.set_bind_group(
                    0,
                    &kit::group(gpu, &layout, &[output.as_entire_binding()]),
                    &[],
                );
                if !salt.is_empty() {
                    pass.set_immediates(0, bytemuck::cast_slice(salt));
                }
                pass.dispatch_workgroups(2, 1, 1);
            }
        });
        outputs.map(|output| kit::read(gpu, &output))
    };
    for policy in ["batch=1", "work=1", "batch=100"] {
        assert_eq!(run(&wrap(&real, policy).0), run(&real), "{policy}");
    }
}
