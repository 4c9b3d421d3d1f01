//! After a discard, marks follow exactly the bytes that are wrong.

use qslice_workloads::adapter::Gpu;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use wgpu::{Extent3d, Origin3d, TexelCopyBufferInfo, TexelCopyBufferLayout, TexelCopyTextureInfo};

use super::{
    kit::{self, Increment, READBACK},
    wrapped,
};
use crate::wrapped::{Handle, real_texture};

/// Buffers whose every byte is marked.
fn marked<const N: usize>(gpu: &Gpu, handle: &Handle, words: u64) -> [wgpu::Buffer; N] {
    let (increment, [input], outputs) = (
        Increment::new(gpu),
        kit::storage(gpu, words),
        kit::storage(gpu, words),
    );
    handle.pause();
    for output in &outputs {
        increment.submit(gpu, &input, output);
    }
    handle.discard().unwrap();
    handle.resume();
    outputs
}

/// Which pairs of words can't be read. A map begins at a multiple of 8 bytes.
fn marked_pairs(gpu: &Gpu, source: &wgpu::Buffer) -> Vec<bool> {
    let copy = kit::buffer(gpu, "readback", source.size(), READBACK);
    kit::submit(gpu, |encoder| {
        encoder.copy_buffer_to_buffer(source, 0, &copy, 0, None)
    });
    let fails = |start: u64| {
        let (sender, answer) = std::sync::mpsc::channel();
        copy.map_async(wgpu::MapMode::Read, start..start + 8, move |it| {
            sender.send(it).unwrap()
        });
        kit::wait(gpu);
        let answer = answer.recv_timeout(super::LONG).unwrap();
        // wgpu needs this after a failed map too.
        copy.unmap();
        answer.is_err()
    };
    (0..source.size()).step_by(8).map(fails).collect()
}

#[test]
fn writes_copies_and_clears_move_the_marks_of_exactly_their_bytes() {
    let Some((gpu, handle)) = wrapped("bound=16ms") else {
        return;
    };
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..8 {
        let (buffers, mut flags) = (marked::<2>(&gpu, &handle, 64), [[true; 32]; 2]);
        for _ in 0..8 {
            let (to, len) = (rng.random_range(0..2), rng.random_range(1..12));
            let [start, from] = [(); 2].map(|()| rng.random_range(0..=32 - len));
            let (target, [offset, source, size]) =
                (&buffers[to], [start, from, len].map(|it| 8 * it as u64));
            let mut written = vec![false; len];
            match rng.random_range(0..4) {
                0 => gpu.queue.write_buffer(target, offset, &vec![1; 8 * len]),
                1 => _ = kit::submit(&gpu, |it| it.clear_buffer(target, offset, Some(size))),
                _ => {
                    kit::submit(&gpu, |it| {
                        it.copy_buffer_to_buffer(&buffers[1 - to], source, target, offset, size)
                    });
                    written = flags[1 - to][from..][..len].to_vec();
                }
            }
            flags[to][start..][..len].copy_from_slice(&written);
        }
        assert_eq!(buffers.map(|it| marked_pairs(&gpu, &it)), flags);
    }
}

const SIZE: Extent3d = Extent3d {
    width: 16,
    height: 4,
    depth_or_array_layers: 2,
};

/// Each texel has 8 bytes.
fn layered(gpu: &Gpu) -> wgpu::Texture {
    use wgpu::TextureUsages as Usages;
    gpu.device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: SIZE,
        mip_level_count: 2,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::Rg32Uint,
        usage: Usages::COPY_SRC | Usages::COPY_DST | Usages::RENDER_ATTACHMENT,
        view_formats: &[],
        #[cfg(feature = "wgpu-31")]
        texture_binding_view_dimension: None,
    })
}

const LAYOUT: TexelCopyBufferLayout = TexelCopyBufferLayout {
    offset: 0,
    bytes_per_row: Some(256),
    rows_per_image: Some(4),
};

fn rows(buffer: &wgpu::Buffer) -> TexelCopyBufferInfo<'_> {
    TexelCopyBufferInfo {
        buffer,
        layout: LAYOUT,
    }
}

fn corner(
    texture: &wgpu::Texture,
    mip_level: u32,
    [x, y, z]: [u32; 3],
) -> TexelCopyTextureInfo<'_> {
    TexelCopyTextureInfo {
        mip_level,
        origin: Origin3d { x, y, z },
        ..texture.as_image_copy()
    }
}

fn extent([width, height, depth_or_array_layers]: [u32; 3]) -> Extent3d {
    Extent3d {
        width,
        height,
        depth_or_array_layers,
    }
}

#[test]
fn a_texture_has_marks_for_each_texel_and_a_copy_spares_the_padding_of_its_rows() {
    let Some((gpu, handle)) = wrapped("bound=16ms") else {
        return;
    };
    let ([source, target], first, second) =
        (marked(&gpu, &handle, 512), layered(&gpu), layered(&gpu));
    gpu.queue.write_buffer(&source, 256 + 8 * 9, &[1; 8]);
    kit::submit(&gpu, |it| {
        it.copy_buffer_to_texture(rows(&source), first.as_image_copy(), SIZE)
    });
    gpu.queue.write_texture(
        corner(&first, 0, [2, 1, 1]),
        &[1; 512],
        LAYOUT,
        extent([3, 2, 1]),
    );
    gpu.queue.write_texture(
        corner(&first, 1, [0; 3]),
        &[1; 2048],
        LAYOUT,
        extent([8, 2, 2]),
    );
    kit::submit(&gpu, |it| {
        it.copy_texture_to_texture(
            corner(&first, 0, [1, 0, 0]),
            second.as_image_copy(),
            extent([15, 4, 2]),
        );
        it.copy_texture_to_buffer(second.as_image_copy(), rows(&target), SIZE);
    });
    let is_marked = |pair: u32| {
        let place = (pair % 32, pair / 32 % 4, pair / 128);
        !matches!(place, (8, 1, 0) | (1..4, 1..3, 1) | (15, ..))
    };
    assert_eq!(
        marked_pairs(&gpu, &target),
        (0..256).map(is_marked).collect::<Vec<_>>()
    );
}

#[test]
fn a_texture_is_whole_again_once_all_its_parts_are_written() {
    let Some((gpu, handle)) = wrapped("bound=16ms") else {
        return;
    };
    let ([source], texture) = (marked(&gpu, &handle, 512), layered(&gpu));
    kit::submit(&gpu, |it| {
        it.copy_buffer_to_texture(rows(&source), texture.as_image_copy(), SIZE)
    });
    let is_whole = || {
        gpu.queue.submit([]);
        kit::wait(&gpu);
        real_texture(&texture).is_ok()
    };
    let view = &texture.create_view(&wgpu::TextureViewDescriptor {
        dimension: Some(wgpu::TextureViewDimension::D2),
        mip_level_count: Some(1),
        ..Default::default()
    });
    kit::submit(&gpu, |encoder| {
        encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view,
                depth_slice: None,
                resolve_target: None,
                ops: Default::default(),
            })],
            ..Default::default()
        });
    });
    for x in [0, 8] {
        assert!(!is_whole());
        gpu.queue.write_texture(
            corner(&texture, 0, [x, 0, 1]),
            &[1; 1024],
            LAYOUT,
            extent([8, 4, 1]),
        );
    }
    assert!(is_whole());
}

#[test]
fn a_shader_may_read_a_binding_once_its_first_quarter_is_written_again() {
    let Some((gpu, handle)) = wrapped("bound=16ms") else {
        return;
    };
    let ([pooled], [output], increment) = (
        marked(&gpu, &handle, 64),
        kit::storage(&gpu, 16),
        Increment::new(&gpu),
    );
    for (words, expected) in [(15, None), (16, Some(vec![1; 16]))] {
        gpu.queue.write_buffer(&pooled, 0, &vec![0; 4 * words]);
        increment.submit(&gpu, &pooled, &output);
        assert_eq!(kit::read(&gpu, &output), expected);
    }
    let source = "
        @group(0) @binding(0) var<storage, read_write> words: array<u32>;
        @compute @workgroup_size(1) fn main() { words[0] += 1; }";
    let in_place = kit::pipeline(&gpu, "in place", source, None);
    let group = kit::group(
        &gpu,
        &in_place.get_bind_group_layout(0),
        &[pooled.as_entire_binding()],
    );
    kit::dispatch(&gpu, &in_place, &group, 1);
    assert_eq!(
        marked_pairs(&gpu, &pooled),
        (0..32).map(|pair| pair >= 8).collect::<Vec<_>>()
    );
}

#[test]
fn only_the_variables_of_the_entry_point_count() {
    let Some((gpu, handle)) = wrapped("bound=16ms") else {
        return;
    };
    let source = "
        const FIRST = 0;
        @group(0) @binding(FIRST) var<storage, read_write> written: u32;
        @group(0) @binding(FIRST) var<storage, read_write> taken: u32;
        @group(0) @binding(1) var<storage, read_write> other: u32;
        @compute @workgroup_size(1) fn put() { written = 7; }
        @compute @workgroup_size(1) fn take() { other = taken; }";
    let entries = [0, 1].map(|binding| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Storage { read_only: false },
            has_dynamic_offset: false,
            min_binding_size: None,
        },
        count: None,
    });
    let layout = &gpu
        .device
        .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label: None,
            entries: &entries,
        });
    let groups = gpu
        .device
        .create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &[Some(layout)],
            ..Default::default()
        });
    for source in [source, &source.replace("(FIRST)", "(0)")] {
        let run = |entry_point, buffers: [&wgpu::Buffer; 2]| {
            let pipeline = gpu
                .device
                .create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                    label: None,
                    layout: Some(&groups),
                    module: &kit::module(&gpu, source),
                    entry_point: Some(entry_point),
                    compilation_options: Default::default(),
                    cache: None,
                });
            let group = kit::group(&gpu, layout, &buffers.map(wgpu::Buffer::as_entire_binding));
            kit::dispatch(&gpu, &pipeline, &group, 1);
            buffers.map(|buffer| kit::read(&gpu, buffer).map(|words| words[0]))
        };
        let ([a, b], [clean]) = (marked(&gpu, &handle, 1), kit::storage(&gpu, 1));
        assert_eq!(run("take", [&a, &clean]), [None, None]);
        assert_eq!(
            run("take", [&b, &b]),
            [None, None],
            "one buffer is bound twice"
        );
        assert_eq!(run("put", [&a, &b]), [Some(7), None]);
        assert_eq!(run("take", [&a, &b]), [Some(7), Some(7)]);
    }
}
