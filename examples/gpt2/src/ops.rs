//! The kernels, each bound to its buffers.

use qslice::{
    Error, Quantum,
    wgpu::v31::{Bindings, Job, Pipeline},
};
use wgpu::{BufferBindingType, BufferUsages, util::DeviceExt};

use crate::Config;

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
    pipeline: Pipeline,
    bindings: Bindings,
}

#[derive(Debug)]
pub(crate) struct Kernels {
    device: wgpu::Device,
    pipelines: Vec<Pipeline>,
    /// The tokens before the micro-batch, and those in it.
    pub(crate) batch: wgpu::Buffer,
}

impl Kernels {
    pub(crate) fn new(device: &wgpu::Device, config: &Config) -> Result<Self, Error> {
        let (width, epsilon) = (config.n_embd / 4, config.layer_norm_epsilon);
        let source = format!(
            "const WIDTH = {width}u; const EPSILON = {epsilon:?}f; {}",
            include_str!("kernels.wgsl")
        );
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
        let build = |entry| {
            let pipeline = Pipeline::builder(&source).label(entry).entry_point(entry);
            pipeline.layout(&[&entries], 0).build(device)
        };
        let pipelines = ["norm", "product", "attend", "project"]
            .into_iter()
            .map(build);
        Ok(Self {
            device: device.clone(),
            pipelines: pipelines.collect::<Result<_, _>>()?,
            batch: uniform(device, [0; 4]),
        })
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
            Kernel::Project { first, words } => (3, [0, words.div_ceil(4), 0, first / 4]),
        };
        let own = uniform(&self.device, words.map(|word| word as u32));
        let entries = (0..).zip([&self.batch, &own].into_iter().chain(buffers));
        let entries: Vec<_> = entries
            .map(|(binding, buffer)| wgpu::BindGroupEntry {
                binding,
                resource: buffer.as_entire_binding(),
            })
            .collect();
        Op {
            kind,
            kernel,
            pipeline: self.pipelines[pipeline].clone(),
            bindings: self.pipelines[pipeline].bind_group(0, &entries),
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
        let workgroups = [items.div_ceil(64) as u32, 1, 1];
        job.dispatch(quantum, &self.pipeline, &[&self.bindings], workgroups)
            .map(drop)
    }
}
