//! Each kind of work that a job cuts goes on exactly after a cancel.

use qslice::{CancelToken, Error, Position, Quantum};
use qslice_workloads::on_wgpu::{Job, Pipeline, RecordedPass, Transfer};

use super::{
    Gpu,
    dispatches::{COUNT, bind},
    gpu, scheduler,
};

/// Cancels the job after each batch, and resumes it on a scheduler that has learned nothing, from the two numbers of its position.
fn run_in_pieces(
    gpu: &Gpu,
    push: impl Fn(&mut Job<'_>) -> Result<Position, Error>,
) -> Vec<Position> {
    let mut stops = vec![Position::default()];
    loop {
        let (mut scheduler, cancel) = (scheduler(gpu, "bound=16ms,depth=1"), CancelToken::new());
        let (start, mut batches) = (stops[stops.len() - 1], 0);
        let job = scheduler
            .job(&cancel)
            .resume_at(Position::new(start.quanta(), start.offset()));
        let mut job = job.on_progress(|_| {
            batches += 1;
            if batches == stops.len() {
                cancel.cancel();
            }
        });
        match push(&mut job).and_then(|_| job.finish()) {
            Ok(_) => return stops.split_off(1),
            Err(Error::Cancelled(report)) => stops.push(report.position),
            Err(error) => panic!("{error}"),
        }
    }
}

fn read(gpu: &Gpu, buffer: &wgpu::Buffer) -> Vec<u32> {
    scheduler(gpu, "batch=1")
        .job(&CancelToken::new())
        .read(buffer)
        .unwrap()
}

fn storage(device: &wgpu::Device, words: u64) -> wgpu::Buffer {
    qslice_workloads::setup::storage(device, 4 * words).0
}

fn buffer(gpu: &Gpu, words: &[u32], usage: wgpu::BufferUsages) -> wgpu::Buffer {
    let contents = bytemuck::cast_slice(words);
    wgpu::util::DeviceExt::create_buffer_init(
        &gpu.device,
        &wgpu::util::BufferInitDescriptor {
            label: None,
            contents,
            usage,
        },
    )
}

#[test]
fn a_scattered_dispatch_resumes_exactly_direct_or_indirect() {
    let Some(gpu) = gpu() else { return };
    let (pipeline, grid) = (
        Pipeline::builder(COUNT).build(&gpu.device).unwrap(),
        [201, 99, 3],
    );
    let arguments = buffer(&gpu, &grid, wgpu::BufferUsages::INDIRECT);
    for is_indirect in [false, true] {
        let words = storage(&gpu.device, 201 * 99 * 3);
        let (quantum, group) = (Quantum::new("count"), bind(&pipeline, &words));
        let stops = run_in_pieces(&gpu, |job| match is_indirect {
            true => job.dispatch_indirect(quantum, &pipeline, &[&group], &arguments, 0),
            false => job.dispatch(quantum, &pipeline, &[&group], grid),
        });
        assert!(
            stops.len() > 1 && stops.iter().all(|it| it.is_scattered()),
            "{stops:?}"
        );
        assert!(read(&gpu, &words).into_iter().eq(1..=201 * 99 * 3));
    }
}

/// Each workgroup takes the next place in a list.
const APPEND: &str = "
struct List { len: atomic<u32>, items: array<u32> }
@group(0) @binding(0) var<storage, read_write> list: List;
@compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) { list.items[atomicAdd(&list.len, 1u)] = id.x; }";

#[test]
fn a_shader_that_can_see_the_order_keeps_the_grids_and_refuses_a_scattered_position() {
    let Some(gpu) = gpu() else { return };
    let (pipeline, list) = (
        Pipeline::builder(APPEND).build(&gpu.device).unwrap(),
        storage(&gpu.device, 41),
    );
    let (mut scheduler, group) = (scheduler(&gpu, "work=1"), bind(&pipeline, &list));
    let mut run = |position| {
        let mut job = scheduler.job(&CancelToken::new()).resume_at(position);
        job.dispatch(
            Quantum::new("append").work(40),
            &pipeline,
            &[&group],
            [40, 1, 1],
        )?;
        job.read::<u32>(&list)
    };
    assert!(
        run(Position::default()).unwrap()[1..]
            .iter()
            .copied()
            .eq(0..40)
    );
    let scattered = Position::new(0, qslice::Slices::SCATTERED_OFFSET + 5);
    assert!(matches!(run(scattered), Err(Error::Argument(it)) if it.contains("another order")));
}

#[test]
fn a_copy_resumes_exactly() {
    let Some(gpu) = gpu() else { return };
    let words: Vec<u32> = (0..4 << 20).collect();
    let (source, target) = (
        buffer(&gpu, &words, wgpu::BufferUsages::COPY_SRC),
        storage(&gpu.device, 4 << 20),
    );
    let copy = Transfer::copy_buffer_to_buffer(&source, 0, &target, 0, None);
    assert!(!run_in_pieces(&gpu, |job| job.transfer(&copy)).is_empty());
    assert!(read(&gpu, &target) == words);
}

#[test]
fn a_render_pass_resumes_exactly_and_blends_each_pixel_once() {
    let Some(gpu) = gpu() else { return };
    let source = "
        @vertex fn corner(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f { return vec4f(f32(i & 1) * 4 - 1, f32(i >> 1) * 4 - 1, 0, 1); }
        @fragment fn shade() -> @location(0) vec4f { return vec4f(1.0 / 255, 0, 0, 0); }";
    let module = &gpu
        .device
        .create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(source.into()),
        });
    let (format, blend) = (
        wgpu::TextureFormat::Rgba8Unorm,
        Some(wgpu::BlendState::PREMULTIPLIED_ALPHA_BLENDING),
    );
    let pipeline = gpu
        .device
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
            depth_stencil: None,
            multisample: Default::default(),
            fragment: Some(wgpu::FragmentState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                targets: &[Some(wgpu::ColorTargetState {
                    blend,
                    ..format.into()
                })],
            }),
            multiview_mask: None,
            cache: None,
        });
    // The first is cut into tiles, and the second into runs of draws.
    for draws in [2, 50] {
        let texture = gpu.device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d {
                width: 128,
                height: 100,
                depth_or_array_layers: 1,
            },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
            view_formats: &[],
            #[cfg(feature = "wgpu-31")]
            texture_binding_view_dimension: None,
        });
        let mut pass = RecordedPass::new(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: &texture.create_view(&Default::default()),
                depth_slice: None,
                resolve_target: None,
                ops: Default::default(),
            })],
            ..Default::default()
        });
        pass.set_pipeline(&pipeline);
        (0..draws).for_each(|_| pass.draw(0..3, 0..1));
        assert!(!run_in_pieces(&gpu, |job| job.render(Quantum::new("layers"), &pass)).is_empty());

        let (pixels, mut scheduler) = (storage(&gpu.device, 128 * 100), scheduler(&gpu, "batch=1"));
        let layout = wgpu::TexelCopyBufferLayout {
            bytes_per_row: Some(512),
            ..Default::default()
        };
        let mut job = scheduler.job(&CancelToken::new());
        job.transfer(&Transfer::copy_texture_to_buffer(
            texture.as_image_copy(),
            wgpu::TexelCopyBufferInfo {
                buffer: &pixels,
                layout,
            },
            texture.size(),
        ))
        .unwrap();
        assert!(job.read::<u32>(&pixels).unwrap() == vec![draws; 128 * 100]);
    }
}

#[test]
fn no_part_of_a_clear_runs_if_its_end_is_out_of_range() {
    let Some(gpu) = gpu() else { return };
    let usage = wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST;
    let (ones, mut scheduler) = (vec![1; 1 << 20], scheduler(&gpu, "bound=16ms"));
    let target = buffer(&gpu, &ones, usage);
    let mut job = scheduler.job(&CancelToken::new());
    let pushed = job.transfer(&Transfer::clear_buffer(&target, 4, Some(target.size())));
    assert!(matches!(
        pushed.and_then(|_| job.finish()),
        Err(Error::Failed(_))
    ));
    assert!(read(&gpu, &target) == ones);
}
