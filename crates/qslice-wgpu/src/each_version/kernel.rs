//! Compute shaders of qslice's own.

use super::{grid::Grid, wgpu};

pub(crate) fn compile(
    device: &wgpu::Device,
    label: &str,
    source: &str,
    entry_point: &str,
) -> wgpu::ComputePipeline {
    let (label, source) = (Some(label), wgpu::ShaderSource::Wgsl(source.into()));
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
        entry_point: Some(entry_point),
        compilation_options: Default::default(),
        cache: None,
    })
}

pub(super) fn create_group(
    device: &wgpu::Device,
    pipeline: &wgpu::ComputePipeline,
    index: u32,
    entries: &[wgpu::BindGroupEntry<'_>],
) -> wgpu::BindGroup {
    let layout = &pipeline.get_bind_group_layout(index);
    device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout,
        entries,
    })
}

/// A kernel with its buffers, which are the bindings of group 0 in order.
#[derive(Clone, Debug)]
pub(super) struct BoundKernel(wgpu::ComputePipeline, wgpu::BindGroup);

impl BoundKernel {
    pub(super) fn new(
        device: &wgpu::Device,
        pipeline: &wgpu::ComputePipeline,
        buffers: &[&wgpu::Buffer],
    ) -> Self {
        let entry = |(binding, buffer)| wgpu::BindGroupEntry {
            binding,
            resource: wgpu::Buffer::as_entire_binding(buffer),
        };
        let entries: Vec<_> = (0..).zip(buffers.iter().copied()).map(entry).collect();
        Self(
            pipeline.clone(),
            create_group(device, pipeline, 0, &entries),
        )
    }

    pub(super) fn run(&self, pass: &mut wgpu::ComputePass<'_>, grid: Grid<'_>) {
        pass.set_pipeline(&self.0);
        pass.set_bind_group(0, &self.1, &[]);
        grid.launch(pass);
    }
}
