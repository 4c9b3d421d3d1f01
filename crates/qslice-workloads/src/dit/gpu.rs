//! The graph as wgpu dispatches.

use std::ops::Range;

use wgpu::util::{BufferInitDescriptor, DeviceExt};
use wgpu::{BufferBindingType, BufferUsages};

use super::LATENT_WORDS;
use super::op::{DITHER, EPSILON, Kernel, NUDGE, SPREAD};
use super::plan::Plan;
use super::scale::{Scale, Shape};
use super::uniform::Uniform;

/// The default alignment of a uniform's dynamic offset.
const UNIFORM_STRIDE: usize = 256;

/// The graph on a wgpu device with default limits and no optional features.
///
/// Everything is made up front, so encoding allocates nothing here.
#[derive(Debug)]
pub struct GpuModel {
    device: wgpu::Device,
    dispatches: Vec<Dispatch>,
    quanta: Vec<Range<usize>>,
    inputs: wgpu::Buffer,
    arena: wgpu::Buffer,
    latent: wgpu::Buffer,
}

#[derive(Debug)]
struct Dispatch {
    program: Program,
    workgroups: u32,
}

#[derive(Clone, Debug)]
struct Program {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
}

impl GpuModel {
    /// Compiles the kernels, uploads the weights and submits a [`reset`](Self::reset).
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, scale: Scale) -> Self {
        let plan = Plan::new(scale);
        let filled = |label, contents: &[u8], usage| {
            device.create_buffer_init(&BufferInitDescriptor {
                label: Some(label),
                contents,
                usage,
            })
        };
        let zeroed = |label, words: usize| {
            device.create_buffer(&wgpu::BufferDescriptor {
                label: Some(label),
                size: 4 * words as u64,
                usage: BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
                mapped_at_creation: false,
            })
        };
        let floats =
            |label, words: &[f32], usage| filled(label, bytemuck::cast_slice(words), usage);
        let ops = filled("dit ops", &uniforms(&plan), BufferUsages::UNIFORM);
        let weights = floats("dit weights", &plan.weights(), BufferUsages::STORAGE);
        let inputs = floats("dit inputs", &plan.arena.inputs(), BufferUsages::COPY_SRC);
        let arena = zeroed("dit arena", plan.arena.words as usize);
        let latent = zeroed("dit latent", LATENT_WORDS);

        let module = compile(device, &plan.shape);
        let buffers = [&ops, &arena, &weights, &latent];
        let mut programs = std::collections::HashMap::new();
        let dispatches = plan.ops.iter().map(|op| {
            let (entry, bindings) = entry_point(op.kernel);
            let program = programs
                .entry(entry)
                .or_insert_with(|| Program::new(device, &module, entry, bindings, buffers));
            Dispatch {
                program: program.clone(),
                workgroups: op.invocations().div_ceil(plan.shape.lanes),
            }
        });
        let model = Self {
            device: device.clone(),
            dispatches: dispatches.collect(),
            quanta: plan.quanta,
            inputs,
            arena,
            latent,
        };
        model.warm_up(queue);
        model.reset(queue);
        model
    }

    /// Runs a workgroup of each kernel. Some drivers compile at the first dispatch, and that
    /// would otherwise count as the first run's time.
    fn warm_up(&self, queue: &wgpu::Queue) {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        let mut seen = Vec::new();
        for (index, Dispatch { program, .. }) in self.dispatches.iter().enumerate() {
            if !seen.contains(&&program.pipeline) {
                seen.push(&program.pipeline);
                program.dispatch(index, 1, &mut pass);
            }
        }
        drop(pass);
        queue.submit([encoder.finish()]);
    }

    /// Submits the writes that restore the initial state. It does not wait for them.
    pub fn reset(&self, queue: &wgpu::Queue) {
        self.reset_to(queue, 0);
    }

    /// The same for the state before a quantum.
    pub fn reset_to(&self, queue: &wgpu::Queue, quantum: usize) {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(&self.inputs, 0, &self.arena, 0, self.inputs.size());
        encoder.clear_buffer(&self.arena, self.inputs.size(), None);
        encoder.clear_buffer(&self.latent, 0, None);
        let mut pass = encoder.begin_compute_pass(&Default::default());
        (0..quantum).for_each(|earlier| self.encode(earlier, &mut pass));
        drop(pass);
        queue.submit([encoder.finish()]);
    }

    /// Encodes the dispatches of one quantum of [`graph`](super::graph()).
    ///
    /// # Panics
    /// If there is no such quantum.
    pub fn encode(&self, quantum: usize, pass: &mut wgpu::ComputePass<'_>) {
        for dispatch in self.quanta[quantum].clone() {
            self.encode_dispatch(dispatch, pass);
        }
    }

    /// Encodes one of the 6,833 dispatches, with its pipeline and its bindings.
    ///
    /// # Panics
    /// If there is no such dispatch.
    pub fn encode_dispatch(&self, dispatch: usize, pass: &mut wgpu::ComputePass<'_>) {
        let Dispatch {
            program,
            workgroups,
        } = &self.dispatches[dispatch];
        program.dispatch(dispatch, *workgroups, pass);
    }

    /// The latent, or after a segment all the activations.
    pub fn result(&self, of_segment: bool) -> &wgpu::Buffer {
        if of_segment {
            &self.arena
        } else {
            &self.latent
        }
    }

    /// The result: [`LATENT_WORDS`] of `f32` to copy from, complete after the last quantum.
    pub fn latent(&self) -> &wgpu::Buffer {
        &self.latent
    }
}

/// A kernel's name in the shader and the bindings that it uses. Each one costs time a dispatch.
fn entry_point(kernel: Kernel) -> (&'static str, &'static [u32]) {
    match kernel {
        Kernel::Product { .. } => ("product", &[0, 1, 2]),
        Kernel::Attention(_) => ("attention", &[0, 1]),
        Kernel::Norm { .. } => ("norm", &[0, 1, 2]),
        Kernel::Add { .. } => ("add", &[0, 1]),
        Kernel::Modulate => ("modulate", &[0, 1]),
        Kernel::Silu => ("silu", &[0, 1]),
        Kernel::Rotate => ("rotate", &[0, 1]),
        Kernel::Renoise { .. } => ("renoise", &[0, 1]),
        Kernel::Publish { .. } => ("publish", &[0, 1, 3]),
    }
}

fn uniforms(plan: &Plan) -> Vec<u8> {
    let mut bytes = vec![0; plan.ops.len() * UNIFORM_STRIDE];
    for (dispatch, op) in plan.ops.iter().enumerate() {
        bytes[dispatch * UNIFORM_STRIDE..][..size_of::<Uniform>()]
            .copy_from_slice(bytemuck::bytes_of(&Uniform::new(dispatch, op)));
    }
    bytes
}

fn compile(device: &wgpu::Device, shape: &Shape) -> wgpu::ShaderModule {
    // On the shader's first line, so that its errors keep their line numbers.
    let source = format!(
        "const LANES = {}u; const HEAD = {}u; const NUDGE = {NUDGE:?}f; \
         const EPSILON = {EPSILON:?}f; const SPREAD = {SPREAD:?}f; const DITHER = {DITHER:?}f; {}",
        shape.lanes,
        shape.head / 4,
        include_str!("kernels.wgsl"),
    );
    device.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: Some("dit"),
        source: wgpu::ShaderSource::Wgsl(source.into()),
    })
}

impl Program {
    fn dispatch(&self, index: usize, workgroups: u32, pass: &mut wgpu::ComputePass<'_>) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[(index * UNIFORM_STRIDE) as u32]);
        pass.dispatch_workgroups(workgroups, 1, 1);
    }

    /// `buffers` are in the order of the shader's binding numbers.
    fn new(
        device: &wgpu::Device,
        module: &wgpu::ShaderModule,
        entry: &str,
        bindings: &[u32],
        buffers: [&wgpu::Buffer; 4],
    ) -> Self {
        let label = Some(entry);
        let (slots, entries): (Vec<_>, Vec<_>) = bindings
            .iter()
            .map(|&binding| bind(binding, buffers[binding as usize]))
            .unzip();
        let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label,
            entries: &slots,
        });
        let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 0,
        });
        Self {
            pipeline: device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: Some(&pipeline_layout),
                module,
                entry_point: Some(entry),
                compilation_options: Default::default(),
                cache: None,
            }),
            bindings: device.create_bind_group(&wgpu::BindGroupDescriptor {
                label,
                layout: &layout,
                entries: &entries,
            }),
        }
    }
}

fn bind(
    binding: u32,
    buffer: &wgpu::Buffer,
) -> (wgpu::BindGroupLayoutEntry, wgpu::BindGroupEntry<'_>) {
    let dynamic = buffer.usage().contains(BufferUsages::UNIFORM);
    let (ty, size) = if dynamic {
        (BufferBindingType::Uniform, size_of::<Uniform>() as u64)
    } else {
        // What a kernel writes is what a reset has to restore.
        let read_only = !buffer.usage().contains(BufferUsages::COPY_DST);
        (BufferBindingType::Storage { read_only }, buffer.size())
    };
    let size = wgpu::BufferSize::new(size);
    let slot = wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty,
            has_dynamic_offset: dynamic,
            // Stated here, the size needn't be checked at every dispatch.
            min_binding_size: size,
        },
        count: None,
    };
    let resource = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
        buffer,
        offset: 0,
        size,
    });
    (slot, wgpu::BindGroupEntry { binding, resource })
}
