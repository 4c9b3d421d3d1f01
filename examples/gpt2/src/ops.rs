//! The kernels, each bound to its buffers as a divisible quantum.

use qslice::{
    Error, Quantum, Slices,
    wgpu::v31::{Job, SliceUniform},
};
use wgpu::{BufferBindingType, BufferUsages, util::DeviceExt};

use crate::Config;

/// The workgroups in a granule. An odd one at the end of a slice would run with the rest of the
/// device idle.
const GRANULE: u32 = 2;

/// What becomes of a product, by the shader's numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Ending {
    Add = 0,
    IntoCache = 1,
    Gelu = 2,
}

/// Sizes are in floats.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kernel {
    Norm,
    Product {
        inputs: usize,
        outputs: usize,
        ending: Ending,
    },
    Attend,
    Project {
        first: usize,
        words: usize,
    },
}

#[derive(Debug)]
pub(crate) struct Op {
    kind: &'static str,
    kernel: Kernel,
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
}

#[derive(Debug)]
pub(crate) struct Kernels {
    device: wgpu::Device,
    layout: wgpu::BindGroupLayout,
    pipelines: [wgpu::ComputePipeline; 4],
    /// The tokens before the micro-batch, and those in it.
    pub(crate) batch: wgpu::Buffer,
}

impl Kernels {
    pub(crate) fn new(device: &wgpu::Device, config: &Config) -> Self {
        let (width, epsilon) = (config.n_embd / 4, config.layer_norm_epsilon);
        let source = format!(
            "const WIDTH = {width}u; const EPSILON = {epsilon:?}f; {}",
            include_str!("kernels.wgsl")
        );
        let module = device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: Some("gpt2"),
            source: wgpu::ShaderSource::Wgsl(source.into()),
        });
        let entries = [0, 1, 2, 3, 4].map(|binding| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: if binding < 2 {
                    BufferBindingType::Uniform
                } else {
                    BufferBindingType::Storage {
                        read_only: binding < 4,
                    }
                },
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        });
        let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label: None,
            entries: &entries,
        });
        let both = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&layout), Some(&SliceUniform::layout(device))],
            immediate_size: 0,
        });
        let pipelines = ["norm", "product", "attend", "project"].map(|entry| {
            device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(entry),
                layout: Some(&both),
                module: &module,
                entry_point: Some(entry),
                compilation_options: Default::default(),
                cache: None,
            })
        });
        Self {
            device: device.clone(),
            layout,
            pipelines,
            batch: uniform(device, [0; 4]),
        }
    }

    /// `buffers` are the weights, the input and the output.
    pub(crate) fn op(&self, kind: &'static str, kernel: Kernel, buffers: [&wgpu::Buffer; 3]) -> Op {
        let (pipeline, words) = match kernel {
            Kernel::Norm => (0, [0; 4]),
            Kernel::Product {
                inputs,
                outputs,
                ending,
            } => (1, [inputs / 4, outputs / 4, ending as usize, 0]),
            Kernel::Attend => (2, [0; 4]),
            Kernel::Project { first, .. } => (3, [0, 0, 0, first / 4]),
        };
        let own = uniform(&self.device, words.map(|word| word as u32));
        let entries = (0..).zip([&self.batch, &own].into_iter().chain(buffers));
        let entries: Vec<_> = entries
            .map(|(binding, buffer)| wgpu::BindGroupEntry {
                binding,
                resource: buffer.as_entire_binding(),
            })
            .collect();
        let descriptor = wgpu::BindGroupDescriptor {
            label: Some(kind),
            layout: &self.layout,
            entries: &entries,
        };
        Op {
            kind,
            kernel,
            pipeline: self.pipelines[pipeline].clone(),
            bindings: self.device.create_bind_group(&descriptor),
        }
    }
}

fn uniform(device: &wgpu::Device, words: [u32; 4]) -> wgpu::Buffer {
    device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
        label: None,
        contents: bytemuck::bytes_of(&words),
        usage: BufferUsages::UNIFORM | BufferUsages::COPY_DST,
    })
}

impl Op {
    pub(crate) fn push(
        &self,
        job: &mut Job<'_>,
        heads: usize,
        past: usize,
        count: usize,
    ) -> Result<(), Error> {
        let (items, work_each) = match self.kernel {
            Kernel::Norm => (count, 1),
            Kernel::Product { outputs, .. } => (count.div_ceil(4) * outputs / 4, 1),
            Kernel::Attend => (count * heads, past + count.div_ceil(2)),
            Kernel::Project { words, .. } => (words.div_ceil(4), 1),
        };
        let quantum = Quantum::new(self.kind).work((items * work_each) as u64);
        job.compute_divisible(
            quantum,
            Slices::new(0..items as u64).granularity(64 * u64::from(GRANULE)),
            |pass, slice| {
                pass.set_pipeline(&self.pipeline);
                pass.set_bind_group(0, &self.bindings, &[]);
                slice.bind(pass, 1);
                pass.dispatch_workgroups(GRANULE * slice.workgroups(), 1, 1);
            },
        )
        .map(drop)
    }
}
