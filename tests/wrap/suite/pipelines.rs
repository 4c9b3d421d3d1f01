//! The shaders and pipelines that the random programs share.

use qslice_workloads::adapter::Gpu;
use wgpu::BufferBindingType;

use super::kit;

/// Each result depends on the one before, and on all that a slice must keep.
const MIX: &str = "
    @group(0) @binding(0) var<storage> input: array<u32>;
    @group(0) @binding(1) var<storage, read_write> output: array<u32>;
    @group(1) @binding(0) var<uniform> factors: array<vec4u, 2>;
    @compute @workgroup_size(2) fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
        let index = id.x + 2 * grid.x * (id.y + grid.y * id.z);
        if index < 256 {
            let other = input[index * 7 % 256] + arrayLength(&input);
            output[index] = output[index] * 31 + other + factors[1].x + id.y + 3 * id.z + salt.x + 5 * salt.y;
        }
    }";

const PAINT: &str = "
    @group(0) @binding(0) var input: texture_2d<f32>;
    @group(0) @binding(1) var output: texture_storage_2d<rgba8unorm, write>;
    @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
        textureStore(output, id.xy, fract(textureLoad(input, id.xy, 0).yzwx + f32(id.x) / 100));
    }";

const DRAW: &str = "
    @group(0) @binding(0) var image: texture_2d<f32>;
    @group(0) @binding(1) var nearest: sampler;
    var<immediate> tint: u32;
    @vertex fn corner(@location(0) place: vec4u) -> @builtin(position) vec4f {
        return vec4f(vec2f(place.xy) / 64 - 2, 0, 1);
    }
    @fragment fn color(@builtin(position) place: vec4f) -> @location(0) vec4f {
        return fract(textureSample(image, nearest, place.xy / 64) + unpack4x8unorm(tint));
    }";

pub(super) struct Pipelines {
    /// Two have layouts that were given and are equal, and the last one's is derived.
    pub(super) mix: [wgpu::ComputePipeline; 3],
    pub(super) paint: wgpu::ComputePipeline,
    pub(super) draw: wgpu::RenderPipeline,
    pub(super) sampler: wgpu::Sampler,
}

impl Pipelines {
    pub(super) fn new(gpu: &Gpu) -> Self {
        let group = |types: &[BufferBindingType]| {
            let entry = |(binding, &ty)| wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: wgpu::BindingType::Buffer {
                    ty,
                    has_dynamic_offset: ty == BufferBindingType::Uniform,
                    min_binding_size: None,
                },
                count: None,
            };
            let entries: Vec<_> = (0..).zip(types).map(entry).collect();
            gpu.device
                .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                    label: None,
                    entries: &entries,
                })
        };
        let given = || {
            let storage =
                group(&[true, false].map(|read_only| BufferBindingType::Storage { read_only }));
            let layout = gpu
                .device
                .create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                    label: None,
                    bind_group_layouts: &[
                        Some(&storage),
                        Some(&group(&[BufferBindingType::Uniform])),
                    ],
                    immediate_size: 8,
                });
            kit::pipeline(
                gpu,
                "given",
                &format!("var<immediate> salt: vec2u; {MIX}"),
                Some(&layout),
            )
        };
        let draw = kit::render_pipeline(gpu, DRAW, wgpu::VertexFormat::Uint8x4);
        Self {
            mix: [
                given(),
                given(),
                kit::pipeline(
                    gpu,
                    "derived",
                    &format!("const salt = vec2u(1, 2); {MIX}"),
                    None,
                ),
            ],
            paint: kit::pipeline(gpu, "paint", PAINT, None),
            draw,
            sampler: gpu.device.create_sampler(&Default::default()),
        }
    }
}
