//! Random render passes, indirect dispatches and copies must give the same bytes in slices as on the real device.

use qslice_workloads::adapter::Gpu;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use wgpu::{BufferUsages as Usages, TextureFormat as Format, TextureUsages};

use super::{
    kit::{self, STORAGE},
    real, wrap,
};

/// Triangles at places that follow from their indices. The loop makes the pass one that may be long.
const TRIANGLES: &str = "
struct Corner { @builtin(position) at: vec4f, @location(0) tint: vec4f }
fn hash(seed: u32) -> u32 { let mixed = (seed ^ (seed >> 13)) * 2654435761u; return mixed ^ (mixed >> 15); }
@vertex fn corner(@builtin(vertex_index) vertex: u32, @builtin(instance_index) instance: u32) -> Corner {
    let place = unpack4x8unorm(hash(hash(vertex + 1) + instance));
    return Corner(vec4f(3 * place.xy - 1.5, place.z, 1), place);
}
@fragment fn shade(in: Corner) -> @location(0) vec4f {
    var seed = u32(in.at.x) + 999 * u32(in.at.y);
    for (var turn = 0; turn < 3; turn++) { seed = hash(seed); }
    return in.tint * unpack4x8unorm(seed) + fwidth(sin(in.at.x * in.at.y));
}";

const COUNT: &str = "
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@compute @workgroup_size(2) fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let index = id.x + 2 * grid.x * (id.y + grid.y * id.z);
    words[index] += index + grid.y;
}";

fn texture(
    gpu: &Gpu,
    format: Format,
    size: [u32; 3],
    [samples, levels]: [u32; 2],
    usage: TextureUsages,
) -> wgpu::Texture {
    gpu.device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d {
            width: size[0],
            height: size[1],
            depth_or_array_layers: size[2],
        },
        mip_level_count: levels,
        sample_count: samples,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage,
        view_formats: &[],
        #[cfg(feature = "wgpu-31")]
        texture_binding_view_dimension: None,
    })
}

fn texels(
    buffer: &wgpu::Buffer,
    offset: u64,
    row: u32,
    rows: u32,
) -> wgpu::TexelCopyBufferInfo<'_> {
    let layout = wgpu::TexelCopyBufferLayout {
        offset,
        bytes_per_row: Some(row),
        rows_per_image: Some(rows),
    };
    wgpu::TexelCopyBufferInfo { buffer, layout }
}

fn triangles(gpu: &Gpu, source: &str, samples: u32) -> wgpu::RenderPipeline {
    let module = &kit::module(gpu, source);
    let face = wgpu::StencilFaceState {
        compare: wgpu::CompareFunction::Greater,
        pass_op: wgpu::StencilOperation::IncrementClamp,
        ..wgpu::StencilFaceState::IGNORE
    };
    gpu.device
        .create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: None,
            vertex: wgpu::VertexState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                buffers: &[],
            },
            primitive: Default::default(),
            depth_stencil: Some(wgpu::DepthStencilState {
                format: Format::Depth24PlusStencil8,
                depth_write_enabled: Some(true),
                depth_compare: Some(wgpu::CompareFunction::Less),
                stencil: wgpu::StencilState {
                    front: face,
                    back: face,
                    read_mask: 255,
                    write_mask: 255,
                },
                bias: Default::default(),
            }),
            multisample: wgpu::MultisampleState {
                count: samples,
                ..Default::default()
            },
            fragment: Some(wgpu::FragmentState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                targets: &[Some(wgpu::ColorTargetState {
                    blend: Some(wgpu::BlendState::ALPHA_BLENDING),
                    ..Format::Rgba8Unorm.into()
                })],
            }),
            multiview_mask: None,
            cache: None,
        })
}

/// What keeps a pass whole.
#[derive(Clone, Copy, PartialEq)]
enum Obstacle {
    None,
    Transient,
    Query,
}

/// A pass with blending, depth and stencil. It may have samples, a mip level, scissors, bundles and indirect draws.
fn render(gpu: &Gpu, rng: &mut ChaCha8Rng, obstacle: Obstacle) -> Vec<u32> {
    let (width, height) = (rng.random_range(20..128), rng.random_range(20..128));
    let (samples, level) = (if rng.random() { 4 } else { 1 }, rng.random_range(0..2));
    let attachment = TextureUsages::RENDER_ATTACHMENT;
    let target = texture(
        gpu,
        Format::Rgba8Unorm,
        [width << level, height << level, 1],
        [1, 1 + level],
        attachment | TextureUsages::COPY_SRC,
    );
    let shown = target.create_view(&wgpu::TextureViewDescriptor {
        base_mip_level: level,
        ..Default::default()
    });
    let view = |format, usage| {
        texture(gpu, format, [width, height, 1], [samples, 1], usage)
            .create_view(&Default::default())
    };
    let transient = if obstacle == Obstacle::Transient {
        TextureUsages::TRANSIENT_ATTACHMENT
    } else {
        attachment
    };
    let (sampled, depth) = (
        view(Format::Rgba8Unorm, attachment),
        view(Format::Depth24PlusStencil8, attachment | transient),
    );
    let pipeline = triangles(gpu, TRIANGLES, samples);
    let queries = gpu.device.create_query_set(&wgpu::QuerySetDescriptor {
        label: None,
        ty: wgpu::QueryType::Occlusion,
        count: 1,
    });
    let arguments = kit::buffer(gpu, "arguments", 16, Usages::INDIRECT | Usages::COPY_DST);
    gpu.queue
        .write_buffer(&arguments, 0, bytemuck::cast_slice(&[6_u32, 2, 30, 0]));
    let mut bundle =
        gpu.device
            .create_render_bundle_encoder(&wgpu::RenderBundleEncoderDescriptor {
                color_formats: &[Some(Format::Rgba8Unorm)],
                depth_stencil: Some(wgpu::RenderBundleDepthStencil {
                    format: Format::Depth24PlusStencil8,
                    depth_read_only: false,
                    stencil_read_only: false,
                }),
                sample_count: samples,
                ..Default::default()
            });
    bundle.set_pipeline(&pipeline);
    bundle.draw(60..66, 0..2);
    let bundle = bundle.finish(&Default::default());
    let out = kit::buffer(gpu, "out", 512 * 128 + 256, STORAGE | Usages::QUERY_RESOLVE);
    kit::submit(gpu, |encoder| {
        let store = if samples > 1 {
            wgpu::StoreOp::Discard
        } else {
            wgpu::StoreOp::Store
        };
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            label: Some("triangles"),
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: if samples > 1 { &sampled } else { &shown },
                depth_slice: None,
                resolve_target: (samples > 1).then_some(&shown),
                ops: wgpu::Operations {
                    load: wgpu::LoadOp::Clear(wgpu::Color::GREEN),
                    store,
                },
            })],
            depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
                view: &depth,
                depth_ops: Some(wgpu::Operations {
                    load: wgpu::LoadOp::Clear(0.9),
                    store: wgpu::StoreOp::Discard,
                }),
                stencil_ops: Some(wgpu::Operations {
                    load: wgpu::LoadOp::Clear(1),
                    store: wgpu::StoreOp::Discard,
                }),
            }),
            occlusion_query_set: Some(&queries),
            ..Default::default()
        });
        if obstacle == Obstacle::Query {
            pass.begin_occlusion_query(0);
        }
        // Few small draws are cut into tiles, and the others into runs.
        let (draws, kinds) = if rng.random() {
            (rng.random_range(1..5), 4)
        } else {
            (rng.random_range(1..40), 6)
        };
        for _ in 0..draws {
            pass.set_pipeline(&pipeline);
            pass.set_stencil_reference(rng.random_range(3..9));
            let (x, y, first) = (
                rng.random_range(0..width),
                rng.random_range(0..height),
                rng.random_range(0..999),
            );
            match rng.random_range(0..8) {
                0 => pass.set_scissor_rect(x / 2, y / 2, width - x, height - y),
                1 => pass.set_viewport(0.0, 0.0, x as f32 + 1.0, height as f32, 0.0, 1.0),
                _ => {}
            }
            match rng.random_range(0..kinds) {
                0 => pass.execute_bundles([&bundle]),
                4 => pass.draw_indirect(&arguments, 0),
                5 => pass.draw(0..3, first..first + 100),
                _ => pass.draw(first..first + 9, 1..3),
            }
        }
        if obstacle == Obstacle::Query {
            pass.end_occlusion_query();
        }
        drop(pass);
        if obstacle == Obstacle::Query {
            encoder.resolve_query_set(&queries, 0..1, &out, 512 * 128);
        }
        let source = wgpu::TexelCopyTextureInfo {
            mip_level: level,
            ..target.as_image_copy()
        };
        encoder.copy_texture_to_buffer(
            source,
            texels(&out, 0, 512, height),
            sampled.texture().size(),
        );
    });
    kit::read(gpu, &out).unwrap()
}

/// The buffer has no usage that a shader or a copy could read it by.
fn dispatch_indirect(gpu: &Gpu, grid: [u32; 3]) -> Vec<u32> {
    // Each has a kind of its own, whose first run is cut.
    let pipeline = kit::pipeline(gpu, "count", &format!("{COUNT} // {grid:?}"), None);
    let ([words], arguments) = (
        kit::storage(gpu, 1 << 18),
        kit::buffer(gpu, "arguments", 20, Usages::INDIRECT | Usages::COPY_DST),
    );
    gpu.queue
        .write_buffer(&arguments, 8, bytemuck::cast_slice(&grid));
    let group = kit::group(
        gpu,
        &pipeline.get_bind_group_layout(0),
        &[words.as_entire_binding()],
    );
    kit::submit(gpu, |encoder| {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups_indirect(&arguments, 8);
        pass.dispatch_workgroups(3, 1, 1);
    });
    kit::read(gpu, &words).unwrap()
}

/// A few mebibytes go through every kind of copy, and a part is cleared.
fn copy(gpu: &Gpu, rng: &mut ChaCha8Rng) -> Vec<u32> {
    let [first, second, third] = kit::storage(gpu, 1 << 20);
    let words: Vec<u32> = (0..1 << 20)
        .map(|index: u32| index.wrapping_mul(0x9e37_79b9))
        .collect();
    gpu.queue
        .write_buffer(&first, 0, bytemuck::cast_slice(&words));
    let usage = TextureUsages::COPY_SRC | TextureUsages::COPY_DST;
    let textures = [(); 2].map(|()| texture(gpu, Format::Rg32Uint, [256, 400, 5], [1, 1], usage));
    let size = wgpu::Extent3d {
        width: rng.random_range(100..250),
        height: rng.random_range(200..390),
        depth_or_array_layers: rng.random_range(2..5),
    };
    let corner = |index: usize| wgpu::TexelCopyTextureInfo {
        origin: wgpu::Origin3d {
            x: 3,
            y: 7 + index as u32,
            z: index as u32,
        },
        ..textures[index].as_image_copy()
    };
    kit::submit(gpu, |encoder| {
        encoder.copy_buffer_to_buffer(&first, 4 * rng.random_range(0..999), &second, 8, 4_000_004);
        encoder.clear_buffer(&second, 4 * rng.random_range(0..999), Some(900_004));
        encoder.copy_buffer_to_texture(texels(&second, 16, 2048, 395), corner(0), size);
        encoder.copy_texture_to_texture(corner(0), corner(1), size);
        encoder.copy_texture_to_buffer(corner(1), texels(&third, 24, 2304, 391), size);
    });
    kit::read(gpu, &third).unwrap()
}

/// Runs a program on the real device and on a wrapped one. Gives the batches and the warnings of that.
fn compare(
    real: &Gpu,
    seed: u64,
    program: impl Fn(&Gpu, &mut ChaCha8Rng) -> Vec<u32>,
) -> (u64, Vec<String>) {
    let (gpu, handle) = wrap(real, "bound=2ms");
    let [plain, cut] = [real, &gpu].map(|gpu| program(gpu, &mut ChaCha8Rng::seed_from_u64(seed)));
    assert!(plain == cut, "seed {seed}");
    assert_eq!(handle.error(), None);
    (handle.report().command_buffers, handle.warnings())
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("QSLICE_SEEDS").map_or(16, |count| count.parse().unwrap())
}

#[test]
fn random_render_passes_give_the_same_pixels_in_slices() {
    let Some(real) = real() else { return };
    for seed in seeds() {
        let (batches, warnings) = compare(&real, seed, |gpu, rng| render(gpu, rng, Obstacle::None));
        assert!(
            batches > 5 && warnings.is_empty(),
            "seed {seed}: {batches}, {warnings:?}"
        );
    }
}

#[test]
fn a_pass_that_cannot_be_cut_runs_whole_and_says_why() {
    let Some(real) = real() else { return };
    for (obstacle, cause) in [
        (Obstacle::Transient, "transient attachment"),
        (Obstacle::Query, "query"),
    ] {
        let (_, warnings) = compare(&real, 1, |gpu, rng| render(gpu, rng, obstacle));
        assert!(
            matches!(&warnings[..], [it] if it.contains("\"triangles\"") && it.contains(cause)),
            "{warnings:?}"
        );
    }
}

#[test]
fn indirect_dispatches_run_each_workgroup_once_whatever_their_grid() {
    let Some(real) = real() else { return };
    let too_many = real.device.limits().max_compute_workgroups_per_dimension + 1;
    let grids = [
        [1, 1, 1],
        [0, 5, 5],
        [7, 0, 1],
        [97, 1, 1],
        [31, 29, 5],
        [65_535, 2, 1],
        [3, 331, 101],
        [too_many, 1, 1],
    ];
    for grid in grids {
        let (batches, warnings) = compare(&real, 0, |gpu, _| dispatch_indirect(gpu, grid));
        assert!(
            batches > 5 && warnings.is_empty(),
            "{grid:?}: {batches}, {warnings:?}"
        );
    }
}

#[test]
fn large_copies_and_clears_give_the_same_bytes_in_slices() {
    let Some(real) = real() else { return };
    for seed in seeds().step_by(4) {
        let (batches, _) = compare(&real, seed, copy);
        assert!(batches > 10, "seed {seed}: {batches}");
    }
}
