//! Calls that a library would make, on any device.

use std::sync::mpsc;

use qslice_workloads::adapter::Gpu;
use wgpu::{BufferUsages as Usages, TextureUsages};

use super::LONG;

pub(super) const STORAGE: Usages = Usages::STORAGE
    .union(Usages::COPY_SRC)
    .union(Usages::COPY_DST);
pub(super) const READBACK: Usages = Usages::MAP_READ.union(Usages::COPY_DST);

pub(super) fn buffer(gpu: &Gpu, label: &str, size: u64, usage: Usages) -> wgpu::Buffer {
    gpu.device.create_buffer(&wgpu::BufferDescriptor {
        label: Some(label),
        size,
        usage,
        mapped_at_creation: false,
    })
}

/// Its rows are 256 bytes long, as copies need.
pub(super) fn texture(gpu: &Gpu, label: &str) -> wgpu::Texture {
    gpu.device.create_texture(&wgpu::TextureDescriptor {
        label: Some(label),
        size: wgpu::Extent3d {
            width: 64,
            height: 4,
            depth_or_array_layers: 1,
        },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::Rgba8Unorm,
        usage: TextureUsages::all()
            & !(TextureUsages::STORAGE_ATOMIC | TextureUsages::TRANSIENT_ATTACHMENT),
        view_formats: &[],
        #[cfg(feature = "wgpu-31")]
        texture_binding_view_dimension: None,
    })
}

pub(super) const ROWS: wgpu::TexelCopyBufferLayout = wgpu::TexelCopyBufferLayout {
    offset: 0,
    bytes_per_row: Some(256),
    rows_per_image: None,
};

pub(super) fn module(gpu: &Gpu, source: &str) -> wgpu::ShaderModule {
    let source = wgpu::ShaderSource::Wgsl(source.into());
    gpu.device
        .create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source,
        })
}

pub(super) fn pipeline(
    gpu: &Gpu,
    label: &str,
    source: &str,
    layout: Option<&wgpu::PipelineLayout>,
) -> wgpu::ComputePipeline {
    gpu.device
        .create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(label),
            layout,
            module: &module(gpu, source),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        })
}

/// It has one vertex attribute, and draws to a [`texture`].
pub(super) fn render_pipeline(
    gpu: &Gpu,
    source: &str,
    format: wgpu::VertexFormat,
) -> wgpu::RenderPipeline {
    let module = &module(gpu, source);
    let vertices = wgpu::VertexBufferLayout {
        array_stride: format.size(),
        step_mode: wgpu::VertexStepMode::Vertex,
        attributes: &[wgpu::VertexAttribute {
            format,
            offset: 0,
            shader_location: 0,
        }],
    };
    gpu.device
        .create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: Some("draw"),
            layout: None,
            vertex: wgpu::VertexState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                buffers: &[Some(vertices)],
            },
            primitive: Default::default(),
            depth_stencil: None,
            multisample: Default::default(),
            fragment: Some(wgpu::FragmentState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                targets: &[Some(wgpu::TextureFormat::Rgba8Unorm.into())],
            }),
            multiview_mask: None,
            cache: None,
        })
}

pub(super) fn group(
    gpu: &Gpu,
    layout: &wgpu::BindGroupLayout,
    resources: &[wgpu::BindingResource<'_>],
) -> wgpu::BindGroup {
    let entries = (0..).zip(resources.iter().cloned());
    let entries: Vec<_> = entries
        .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource })
        .collect();
    gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout,
        entries: &entries,
    })
}

pub(super) fn commands(
    gpu: &Gpu,
    encode: impl FnOnce(&mut wgpu::CommandEncoder),
) -> wgpu::CommandBuffer {
    let mut encoder = gpu.device.create_command_encoder(&Default::default());
    encode(&mut encoder);
    encoder.finish()
}

#[allow(
    clippy::useless_conversion,
    reason = "the type differs between versions"
)]
pub(super) fn submit(
    gpu: &Gpu,
    encode: impl FnOnce(&mut wgpu::CommandEncoder),
) -> Option<wgpu::SubmissionIndex> {
    gpu.queue.submit([commands(gpu, encode)]).into()
}

pub(super) fn wait(gpu: &Gpu) {
    let wait = wgpu::PollType::Wait {
        submission_index: None,
        timeout: Some(LONG),
    };
    gpu.device.poll(wait).unwrap();
}

/// `None` if the map fails.
pub(super) fn map_and_read(gpu: &Gpu, buffer: &wgpu::Buffer) -> Option<Vec<u32>> {
    let (sender, answer) = mpsc::channel();
    buffer.map_async(wgpu::MapMode::Read, .., move |result| {
        sender.send(result).unwrap()
    });
    wait(gpu);
    // Another thread's poll may be the one that calls back.
    answer.recv_timeout(LONG).unwrap().ok()?;
    let words = bytemuck::pod_collect_to_vec(&buffer.get_mapped_range(..).unwrap());
    buffer.unmap();
    Some(words)
}

pub(super) fn read(gpu: &Gpu, source: &wgpu::Buffer) -> Option<Vec<u32>> {
    let copy = buffer(gpu, "readback", source.size(), READBACK);
    submit(gpu, |encoder| {
        encoder.copy_buffer_to_buffer(source, 0, &copy, 0, None)
    });
    map_and_read(gpu, &copy)
}

pub(super) fn read_texture(gpu: &Gpu, texture: &wgpu::Texture) -> Option<Vec<u32>> {
    let copy = buffer(gpu, "readback", 1024, READBACK);
    let target = wgpu::TexelCopyBufferInfo {
        buffer: &copy,
        layout: ROWS,
    };
    submit(gpu, |encoder| {
        encoder.copy_texture_to_buffer(texture.as_image_copy(), target, texture.size())
    });
    map_and_read(gpu, &copy)
}

/// The first validation error of some calls.
pub(super) fn error_of(gpu: &Gpu, calls: impl FnOnce()) -> Option<String> {
    let scope = gpu.device.push_error_scope(wgpu::ErrorFilter::Validation);
    calls();
    pollster::block_on(scope.pop()).map(|error| error.to_string())
}

/// Sets each word of a buffer to one more than that of another, with a workgroup for each.
pub(super) struct Increment(wgpu::ComputePipeline);

impl Increment {
    pub(super) fn new(gpu: &Gpu) -> Self {
        let source = "
            @group(0) @binding(0) var<storage> input: array<u32>;
            @group(0) @binding(1) var<storage, read_write> output: array<u32>;
            @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {
                output[id.x] = input[id.x] + 1;
            }";
        Self(pipeline(gpu, "increment", source, None))
    }

    pub(super) fn encode(
        &self,
        gpu: &Gpu,
        pass: &mut wgpu::ComputePass<'_>,
        input: &wgpu::Buffer,
        output: &wgpu::Buffer,
    ) {
        let buffers = [input, output].map(wgpu::Buffer::as_entire_binding);
        pass.set_pipeline(&self.0);
        pass.set_bind_group(
            0,
            &group(gpu, &self.0.get_bind_group_layout(0), &buffers),
            &[],
        );
        pass.dispatch_workgroups(output.size() as u32 / 4, 1, 1);
    }

    pub(super) fn submit(
        &self,
        gpu: &Gpu,
        input: &wgpu::Buffer,
        output: &wgpu::Buffer,
    ) -> Option<wgpu::SubmissionIndex> {
        submit(gpu, |encoder| {
            self.encode(
                gpu,
                &mut encoder.begin_compute_pass(&Default::default()),
                input,
                output,
            )
        })
    }
}

pub(super) fn storage<const N: usize>(gpu: &Gpu, words: u64) -> [wgpu::Buffer; N] {
    std::array::from_fn(|index| buffer(gpu, &format!("storage {index}"), 4 * words, STORAGE))
}

pub(super) fn dispatch(
    gpu: &Gpu,
    pipeline: &wgpu::ComputePipeline,
    group: &wgpu::BindGroup,
    workgroups: u32,
) {
    submit(gpu, |encoder| {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, group, &[]);
        pass.dispatch_workgroups(workgroups, 1, 1);
    });
}
