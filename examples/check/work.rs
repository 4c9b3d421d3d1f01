//! Each kind of work at any size, as plain wgpu calls and as a job's.

use std::sync::mpsc;

use anyhow::Result;
use qslice::{
    Quantum,
    wgpu::v31::{Job, Pipeline, RecordedPass, Transfer},
};
use qslice_workloads::adapter::Gpu;
use wgpu::{BufferUsages as Usages, util::DeviceExt};

const SHADER: &str = include_str!("work.wgsl");
const WORKGROUP_SIDE: u32 = 8;
/// A fast GPU gets more pixels before it gets longer ones, so that one workgroup stays short.
const MOST_SIDE: f64 = 4096.0;
const LEAST_LOAD: f64 = 256.0;
const COPIED_BYTES: u64 = 64 << 20;
/// Past this many commands a test would take long for the host's sake.
const MOST_COMMANDS: f64 = 50_000.0;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Tiny,
    Long,
    Uneven,
    Indirect,
    Render,
    Copy,
}

/// How much of a kind there is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Size {
    /// Of the square of pixels, and the turns of each pixel's loop.
    side: u32,
    load: u32,
    /// The dispatches, passes or copies.
    commands: u32,
}

impl Size {
    /// The work grows with `scale`, from well under a millisecond of a GPU's at 1.
    pub(crate) fn of(kind: Kind, scale: f64) -> Self {
        let count = |each: f64| (each * scale).min(MOST_COMMANDS) as u32;
        let (side, load, commands) = match kind {
            Kind::Tiny => (WORKGROUP_SIDE, 1, count(100.0)),
            Kind::Copy => (WORKGROUP_SIDE, 1, count(1.0)),
            _ => {
                // The rows of a texture's copy are multiples of 64 pixels.
                let side = (64.0 * scale.sqrt().floor()).min(MOST_SIDE);
                let load = LEAST_LOAD * scale * (64.0 / side).powi(2);
                (side as u32, load as u32, 1)
            }
        };
        Self {
            side,
            load,
            commands,
        }
    }
}

pub(crate) struct Work {
    gpu: Gpu,
    kind: Kind,
    size: Size,
    settings: wgpu::Buffer,
    words: wgpu::Buffer,
    /// The source of the copies, or the arguments of the indirect dispatch.
    input: wgpu::Buffer,
    texture: wgpu::Texture,
    compute: (wgpu::ComputePipeline, wgpu::BindGroup),
    render: (wgpu::RenderPipeline, wgpu::BindGroup),
}

fn entry(binding: u32, buffer: &wgpu::Buffer) -> wgpu::BindGroupEntry<'_> {
    let resource = buffer.as_entire_binding();
    wgpu::BindGroupEntry { binding, resource }
}

fn buffer(device: &wgpu::Device, size: u64, usage: Usages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage: usage | Usages::COPY_DST,
        mapped_at_creation: false,
    })
}

impl Work {
    pub(crate) fn new(gpu: &Gpu, kind: Kind, size: Size) -> Self {
        let (device, Size { side, load, .. }) = (&gpu.device, size);
        let filled = |words: &[u32], usage| {
            let contents = bytemuck::cast_slice(words);
            let label = None;
            device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
                label,
                contents,
                usage,
            })
        };
        let is_uneven = matches!(kind, Kind::Uneven | Kind::Indirect | Kind::Render);
        let settings = filled(&[side, load, is_uneven.into(), 0], Usages::UNIFORM);
        let (bytes, input) = if kind == Kind::Copy {
            let counting: Vec<_> = (0..(COPIED_BYTES / 4) as u32).collect();
            (COPIED_BYTES, filled(&counting, Usages::COPY_SRC))
        } else {
            let grid = [side / WORKGROUP_SIDE, side / WORKGROUP_SIDE, 1];
            (u64::from(4 * side * side), filled(&grid, Usages::INDIRECT))
        };
        let words = buffer(device, bytes, Usages::STORAGE | Usages::COPY_SRC);
        let format = wgpu::TextureFormat::Rgba8Unorm;
        let texture_side = if kind == Kind::Render { side } else { 1 };
        let texture = device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d {
                width: texture_side,
                height: texture_side,
                depth_or_array_layers: 1,
            },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
            view_formats: &[],
            texture_binding_view_dimension: None,
        });
        let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(SHADER.into()),
        });
        let compute = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some("check"),
            layout: None,
            module,
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let render = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: Some("check"),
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
                targets: &[Some(format.into())],
            }),
            multiview_mask: None,
            cache: None,
        });
        let entries = [entry(0, &settings), entry(1, &words)];
        let group = |layout: wgpu::BindGroupLayout, entries| {
            let (label, layout) = (None, &layout);
            device.create_bind_group(&wgpu::BindGroupDescriptor {
                label,
                layout,
                entries,
            })
        };
        Self {
            compute: (
                compute.clone(),
                group(compute.get_bind_group_layout(0), &entries),
            ),
            render: (
                render.clone(),
                group(render.get_bind_group_layout(0), &entries[..1]),
            ),
            gpu: gpu.clone(),
            kind,
            size,
            settings,
            words,
            input,
            texture,
        }
    }

    fn grid(&self) -> [u32; 3] {
        let side = self.size.side / WORKGROUP_SIDE;
        [side, side, 1]
    }

    fn with_pass<T>(&self, call: impl FnOnce(&wgpu::RenderPassDescriptor<'_>) -> T) -> T {
        call(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: &self.texture.create_view(&Default::default()),
                depth_slice: None,
                resolve_target: None,
                ops: Default::default(),
            })],
            ..Default::default()
        })
    }

    /// The offsets and the size of a copy. Each moves the words a little less far, so their order matters.
    fn copy(&self, index: u32) -> (u64, Option<u64>) {
        let offset = 256 * u64::from(index % 1024);
        (offset, Some(COPIED_BYTES - offset))
    }

    fn submit_and_wait(&self, encode: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<()> {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        encode(&mut encoder);
        self.gpu.queue.submit([encoder.finish()]);
        self.gpu.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(())
    }

    /// As one submit.
    pub(crate) fn run_plain(&self) -> Result<()> {
        self.submit_and_wait(|encoder| match self.kind {
            Kind::Copy => {
                for (offset, size) in (0..self.size.commands).map(|it| self.copy(it)) {
                    encoder.copy_buffer_to_buffer(&self.input, 0, &self.words, offset, size);
                }
            }
            Kind::Render => {
                let mut pass =
                    self.with_pass(|desc| encoder.begin_render_pass(desc).forget_lifetime());
                pass.set_pipeline(&self.render.0);
                pass.set_bind_group(0, &self.render.1, &[]);
                pass.draw(0..3, 0..1);
            }
            _ => {
                let mut pass = encoder.begin_compute_pass(&Default::default());
                (0..self.size.commands).for_each(|_| self.dispatch(&mut pass));
            }
        })
    }

    fn dispatch(&self, pass: &mut wgpu::ComputePass<'_>) {
        let [x, y, z] = self.grid();
        pass.set_pipeline(&self.compute.0);
        pass.set_bind_group(0, &self.compute.1, &[]);
        match self.kind {
            Kind::Indirect => pass.dispatch_workgroups_indirect(&self.input, 0),
            _ => pass.dispatch_workgroups(x, y, z),
        }
    }

    /// Gives what pushes it to a job.
    pub(crate) fn pusher(&self) -> Result<impl Fn(&mut Job<'_>) -> Result<()>> {
        let pipeline = Pipeline::builder(SHADER).build(&self.gpu.device)?;
        let group = pipeline.bind_group(0, &[entry(0, &self.settings), entry(1, &self.words)]);
        let mut pass = self.with_pass(RecordedPass::new);
        pass.set_pipeline(&self.render.0);
        pass.set_bind_group(0, &self.render.1, &[]);
        pass.draw(0..3, 0..1);
        Ok(move |job: &mut Job<'_>| {
            let (quantum, groups, input) = (Quantum::new("check"), &[&group], &self.input);
            for index in 0..self.size.commands {
                let (offset, size) = self.copy(index);
                match self.kind {
                    Kind::Tiny => job.compute(quantum, |pass| self.dispatch(pass)),
                    Kind::Long | Kind::Uneven => {
                        job.dispatch(quantum, &pipeline, groups, self.grid())
                    }
                    Kind::Indirect => job.dispatch_indirect(quantum, &pipeline, groups, input, 0),
                    Kind::Render => job.render(quantum, &pass),
                    Kind::Copy => job.transfer(&Transfer::copy_buffer_to_buffer(
                        input,
                        0,
                        &self.words,
                        offset,
                        size,
                    )),
                }?;
            }
            Ok(())
        })
    }

    /// Gives the words of the result, and wipes it for the next run.
    pub(crate) fn take_result(&self) -> Result<Vec<u32>> {
        let copy = buffer(&self.gpu.device, self.words.size(), Usages::MAP_READ);
        self.submit_and_wait(|encoder| {
            if self.kind == Kind::Render {
                let layout = wgpu::TexelCopyBufferLayout {
                    bytes_per_row: Some(4 * self.size.side),
                    ..Default::default()
                };
                let (source, buffer) = (self.texture.as_image_copy(), &copy);
                encoder.copy_texture_to_buffer(
                    source,
                    wgpu::TexelCopyBufferInfo { buffer, layout },
                    self.texture.size(),
                );
                self.with_pass(|desc| drop(encoder.begin_render_pass(desc)));
            } else {
                encoder.copy_buffer_to_buffer(&self.words, 0, &copy, 0, None);
                encoder.clear_buffer(&self.words, 0, None);
            }
        })?;
        let (sender, answer) = mpsc::channel();
        copy.map_async(wgpu::MapMode::Read, .., move |it| drop(sender.send(it)));
        self.gpu.device.poll(wgpu::PollType::wait_indefinitely())?;
        answer.recv()??;
        let words = bytemuck::pod_collect_to_vec(&copy.get_mapped_range(..)?);
        Ok(words)
    }
}
