//! The kernels that size the slices of an indirect dispatch on the GPU.

use qslice_drain::Fault;
use qslice_wgsl::IndirectPlan;

use super::{
    dispatch::{Dispatch, Grid},
    encoder::Encoder,
    wgpu::{self, BufferUsages},
};

const LABEL: Option<&str> = Some("qslice indirect");

#[derive(Debug)]
pub(crate) struct Kernels {
    measure: wgpu::ComputePipeline,
    plan: wgpu::ComputePipeline,
}

impl Kernels {
    pub(crate) fn new(device: &wgpu::Device) -> Self {
        let source = wgpu::ShaderSource::Wgsl(IndirectPlan::SOURCE.into());
        let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: LABEL,
            source,
        });
        let [measure, plan] = ["measure", "plan"].map(|name| {
            device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: LABEL,
                layout: None,
                module,
                entry_point: Some(name),
                compilation_options: Default::default(),
                cache: None,
            })
        });
        Self { measure, plan }
    }
}

/// A kernel with its buffers.
#[derive(Debug)]
pub(super) struct BoundKernel(wgpu::ComputePipeline, wgpu::BindGroup);

impl BoundKernel {
    fn new(
        device: &wgpu::Device,
        pipeline: &wgpu::ComputePipeline,
        buffers: &[&wgpu::Buffer],
    ) -> Self {
        let entry = |(binding, buffer)| wgpu::BindGroupEntry {
            binding,
            resource: wgpu::Buffer::as_entire_binding(buffer),
        };
        let entries: Vec<_> = (0..).zip(buffers.iter().copied()).map(entry).collect();
        let layout = &pipeline.get_bind_group_layout(0);
        Self(
            pipeline.clone(),
            device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: LABEL,
                layout,
                entries: &entries,
            }),
        )
    }

    pub(super) fn run(&self, pass: &mut wgpu::ComputePass<'_>, grid: Grid<'_>) {
        pass.set_pipeline(&self.0);
        pass.set_bind_group(0, &self.1, &[]);
        grid.launch(pass);
    }
}

/// What the slices of one indirect dispatch share, from the first on: the buffer with its grid, and the kernel that reads that.
#[derive(Debug, Default)]
pub struct IndirectState(Option<(wgpu::Buffer, BoundKernel)>);

impl IndirectState {
    /// Encodes the request for a slice, and gives the kernel that then fills `uniform`.
    pub(super) fn request(
        &mut self,
        dispatch: &Dispatch<'_>,
        batch: &mut Encoder,
        uniform: &wgpu::Buffer,
        request: &[u32],
    ) -> Result<&BoundKernel, Fault> {
        let device = &dispatch.context.device;
        let create = || {
            let kernels = dispatch.context.indirect_kernels();
            let state = device.create_buffer(&wgpu::BufferDescriptor {
                label: LABEL,
                size: IndirectPlan::STATE_SIZE,
                usage: BufferUsages::STORAGE | BufferUsages::COPY_DST,
                mapped_at_creation: false,
            });
            let plan = BoundKernel::new(device, &kernels.plan, &[&state, uniform]);
            (
                BoundKernel::new(device, &kernels.measure, &[&state]),
                (state, plan),
            )
        };
        let (measure, begun) = match self.0.take() {
            Some(begun) => (None, begun),
            None => batch
                .catching(create)
                .map(|(measure, new)| (Some(measure), new))?,
        };
        let (state, plan) = self.0.insert(begun);
        batch.write(state, request)?;
        if let Some(measure) = measure {
            measure.run(batch.pass(dispatch.kind, false), dispatch.grid);
        }
        Ok(plan)
    }
}
