//! Random uploads, dispatches, copies and reads against a sequential model.

use proptest::{prelude::*, test_runner::TestRunner};
use qslice::{CancelToken, Quantum, Slices};
use qslice_workloads::{
    on_wgpu::SliceUniform,
    setup::{pipeline, storage},
};

use super::{gpu, scheduler};

const WORDS: usize = 64;
const SHADER: &str = "
struct Slice { start: u32, end: u32 }
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@group(1) @binding(0) var<uniform> slice: Slice;
@compute @workgroup_size(64) fn whole(@builtin(global_invocation_id) id: vec3u) {
    words[id.x] = words[id.x] * 31u + id.x;
}
@compute @workgroup_size(4) fn part(@builtin(global_invocation_id) id: vec3u) {
    let item = slice.start + id.x;
    if item < slice.end { words[item] = words[item] * 31u + item; }
}";

#[derive(Clone, Debug)]
enum Op {
    Upload(usize, Vec<u32>),
    Dispatch,
    Divisible(usize, usize),
    CopyToOther(usize, usize, usize),
    Read(usize, usize),
    Flush,
}

fn op() -> impl Strategy<Value = Op> {
    let half = || 0..=WORDS / 2;
    prop_oneof![
        3 => (half(), prop::collection::vec(any::<u32>(), half())).prop_map(|(at, data)| Op::Upload(at, data)),
        3 => Just(Op::Dispatch),
        3 => (half(), half()).prop_map(|(at, len)| Op::Divisible(at, len)),
        3 => (half(), half(), half()).prop_map(|(from, to, len)| Op::CopyToOther(from, to, len)),
        1 => (half(), half()).prop_map(|(at, len)| Op::Read(at, len)),
        1 => Just(Op::Flush),
    ]
}

fn mix(words: &mut [u32], items: std::ops::Range<usize>) {
    items.for_each(|item| words[item] = words[item].wrapping_mul(31).wrapping_add(item as u32));
}

#[test]
fn uploads_dispatches_copies_and_reads_keep_their_order() {
    let Some(gpu) = gpu() else { return };
    let buffers = [(); 2].map(|()| storage(&gpu.device, 4 * WORDS as u64));
    let (layout, slice) = (Some(&buffers[0].1), SliceUniform::layout(&gpu.device));
    let whole = pipeline(&gpu.device, SHADER, "whole", &[layout]);
    let part = pipeline(&gpu.device, SHADER, "part", &[layout, Some(&slice)]);
    let policies = [
        "batch=1",
        "batch=all",
        "batch=3,depth=2",
        "upload=20,depth=unbounded",
        "bound=2ms",
    ];
    let cases = (
        prop::sample::select(policies.to_vec()),
        any::<bool>(),
        prop::collection::vec((0..2_usize, op()), 0..60),
    );
    let bytes = |words: usize| 4 * words as u64;

    let mut runner = TestRunner::new(ProptestConfig {
        cases: 96,
        failure_persistence: None,
        ..Default::default()
    });
    let result = runner.run(&cases, |(policy, isolating, ops)| {
        let mut scheduler = scheduler(&gpu, policy);
        if isolating {
            scheduler = scheduler.isolating();
        }
        let (mut job, mut model) = (scheduler.job(&CancelToken::new()), [[0_u32; WORDS]; 2]);
        for (buffer, ..) in &buffers {
            job.write_buffer(buffer, 0, &[0_u32; WORDS])?;
        }
        for (which, op) in ops {
            let (buffer, _, bindings) = &buffers[which];
            match op {
                Op::Upload(at, data) => {
                    model[which][at..][..data.len()].copy_from_slice(&data);
                    job.write_buffer(buffer, bytes(at), &data)?;
                }
                Op::Dispatch => {
                    mix(&mut model[which], 0..WORDS);
                    job.compute(Quantum::new("whole"), |pass| {
                        pass.set_pipeline(&whole);
                        pass.set_bind_group(0, bindings, &[]);
                        pass.dispatch_workgroups(1, 1, 1);
                    })?;
                }
                Op::Divisible(at, len) => {
                    mix(&mut model[which], at..at + len);
                    let slices = Slices::new(at as u64..(at + len) as u64)
                        .granularity(4)
                        .max_granules(1);
                    job.compute_divisible(Quantum::new("part"), slices, |pass, slice| {
                        pass.set_pipeline(&part);
                        pass.set_bind_group(0, bindings, &[]);
                        slice.bind(pass, 1);
                        pass.dispatch_workgroups(slice.workgroups(), 1, 1);
                    })?;
                }
                Op::CopyToOther(from, to, len) => {
                    let source = model[which];
                    model[1 - which][to..][..len].copy_from_slice(&source[from..][..len]);
                    job.encode(Quantum::new("copy"), |encoder| {
                        encoder.copy_buffer_to_buffer(
                            buffer,
                            bytes(from),
                            &buffers[1 - which].0,
                            bytes(to),
                            bytes(len),
                        );
                    })?;
                }
                Op::Read(at, len) => {
                    let found: Vec<u32> = job.read_range(buffer, bytes(at)..bytes(at + len))?;
                    prop_assert_eq!(found, &model[which][at..][..len]);
                }
                Op::Flush => job.flush()?,
            }
        }
        for ((buffer, ..), expected) in buffers.iter().zip(model) {
            prop_assert_eq!(job.read::<u32>(buffer)?, expected);
        }
        Ok(())
    });
    result.unwrap();
}

#[test]
fn a_large_upload_is_cut_to_the_cap() {
    let Some(gpu) = gpu() else { return };
    let data: Vec<u32> = (0..1 << 20).collect();
    let (buffer, ..) = storage(&gpu.device, 4 << 20);
    let mut scheduler = scheduler(&gpu, "upload=256KiB,depth=unbounded");
    let mut job = scheduler.job(&CancelToken::new());
    job.write_buffer(&buffer, 0, &data).unwrap();
    qslice::bits::assert_bits_eq!(job.read::<u32>(&buffer).unwrap(), data);
    let report = job.finish().unwrap();
    assert_eq!((report.tally.quanta, report.command_buffers), (1, 16));
    assert_eq!(
        (report.tally.upload_bytes, report.largest_batch.upload_bytes),
        (4 << 20, 256 << 10)
    );
}

#[test]
fn slices_keep_to_the_workgroup_limit() {
    let Some(gpu) = gpu() else { return };
    const ITEMS: u64 = 600_001;
    let (buffer, layout, bindings) = storage(&gpu.device, 4 * ITEMS);
    let slice = SliceUniform::layout(&gpu.device);
    let part = pipeline(&gpu.device, SHADER, "part", &[Some(&layout), Some(&slice)]);
    let mut scheduler = scheduler(&gpu, "batch=all");
    let (mut job, mut workgroups) = (scheduler.job(&CancelToken::new()), Vec::new());
    let slices = Slices::new(0..ITEMS).granularity(4);
    job.compute_divisible(Quantum::new("part"), slices, |pass, slice| {
        pass.set_pipeline(&part);
        pass.set_bind_group(0, &bindings, &[]);
        slice.bind(pass, 1);
        pass.dispatch_workgroups(slice.workgroups(), 1, 1);
        workgroups.push(slice.workgroups());
    })
    .unwrap();
    assert_eq!(workgroups, [65_535, 65_535, 18_931]);
    assert!(
        job.read::<u32>(&buffer)
            .unwrap()
            .into_iter()
            .eq(0..ITEMS as u32)
    );
}

#[test]
fn the_slice_uniform_works_in_a_group_of_the_program_s_own() {
    let Some(gpu) = gpu() else { return };
    let (buffer, words, bindings) = storage(&gpu.device, 4 * 500);
    let mut scheduler = scheduler(&gpu, "batch=all");
    let layout = gpu
        .device
        .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label: None,
            entries: &[wgpu::BindGroupLayoutEntry {
                binding: 3,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: SliceUniform::BINDING_TYPE,
                count: None,
            }],
        });
    let own = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &layout,
        entries: &[wgpu::BindGroupEntry {
            binding: 3,
            resource: scheduler.slice_uniform().binding(),
        }],
    });
    let shader = SHADER.replace("@group(1) @binding(0)", "@group(1) @binding(3)");
    let part = pipeline(&gpu.device, &shader, "part", &[Some(&words), Some(&layout)]);
    let mut job = scheduler.job(&CancelToken::new());
    let slices = Slices::new(0..500).granularity(4).max_granules(3);
    job.compute_divisible(Quantum::new("part"), slices, |pass, slice| {
        pass.set_pipeline(&part);
        pass.set_bind_group(0, &bindings, &[]);
        pass.set_bind_group(1, &own, &[slice.dynamic_offset()]);
        pass.dispatch_workgroups(slice.workgroups(), 1, 1);
    })
    .unwrap();
    assert!(job.read::<u32>(&buffer).unwrap().into_iter().eq(0..500));
}
