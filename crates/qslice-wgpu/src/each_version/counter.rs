//! The one dispatch of qslice's own: it adds one to a number on the GPU.
//!
//! It shows that a pass ran to its end, and it fills a pass that is only there for a timestamp,
//! since Metal stamps no empty pass.

use qslice_drain::Fault;

use super::{
    scopes::Scopes,
    wgpu::{self, BufferUsages},
};

const SHADER: &str = "
@group(0) @binding(0) var<storage, read_write> passes: u32;

@compute @workgroup_size(1)
fn count() { passes += 1u; }";

#[derive(Clone, Debug)]
pub(crate) struct Counter {
    pipeline: wgpu::ComputePipeline,
    group: wgpu::BindGroup,
    #[cfg_attr(target_family = "wasm", allow(dead_code))]
    pub(crate) value: wgpu::Buffer,
}

impl Counter {
    pub(crate) fn new(device: &wgpu::Device) -> Result<Self, Fault> {
        let (label, mut scopes) = ("qslice counter", Scopes::default());
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC;
        let (value, label) = (scopes.buffer(device, label, 4, usage)?, Some(label));
        scopes.catching(device, || {
            let source = wgpu::ShaderSource::Wgsl(SHADER.into());
            let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: None,
                module: &device
                    .create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
                entry_point: None,
                compilation_options: Default::default(),
                cache: None,
            });
            let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
                label,
                layout: &pipeline.get_bind_group_layout(0),
                entries: &[wgpu::BindGroupEntry {
                    binding: 0,
                    resource: value.as_entire_binding(),
                }],
            });
            Self {
                pipeline,
                group,
                value,
            }
        })
    }

    pub(crate) fn count(&self, pass: &mut wgpu::ComputePass<'_>) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
    }
}
