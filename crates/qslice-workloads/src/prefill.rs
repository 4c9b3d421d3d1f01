//! Prompt processing in the manner of llama.cpp: a prompt goes through some layers in
//! micro-batches, and the results of each logical batch are read back.

use qslice_drain::{CancelToken, Error, Quantum};
use qslice_wgpu::v31::Scheduler;

use crate::{adapter::Gpu, setup};

/// The prompt's length.
pub const TOKENS: usize = 512;
const WIDTH: usize = 16;
const LAYERS: usize = 8;

const SHADER: &str = "
const WIDTH = 16u;
@group(0) @binding(0) var<storage, read_write> tokens: array<f32>;
@group(1) @binding(0) var<storage, read_write> weights: array<f32>;
var<workgroup> input: array<f32, WIDTH>;

@compute @workgroup_size(WIDTH)
fn layer(@builtin(workgroup_id) token: vec3u, @builtin(local_invocation_index) unit: u32) {
    input[unit] = tokens[token.x * WIDTH + unit];
    workgroupBarrier();
    var sum = 0.0;
    for (var other = 0u; other < WIDTH; other++) { sum += weights[other * WIDTH + unit] * input[other]; }
    tokens[token.x * WIDTH + unit] = input[unit] + tanh(sum);
}";

/// The model, with made-up weights.
#[derive(Debug)]
pub struct Prefill {
    device: wgpu::Device,
    pipeline: wgpu::ComputePipeline,
    weights: Vec<wgpu::BindGroup>,
    prompt: Vec<f32>,
}

fn wave(count: usize, phase: usize) -> Vec<f32> {
    (0..count)
        .map(|index| 0.1 * ((index * index + phase) as f32).sin())
        .collect()
}

impl Prefill {
    /// Compiles it, and uploads its weights.
    pub fn new(gpu: &Gpu) -> Self {
        let (_, layout, _) = setup::storage(&gpu.device, 4);
        let weights = (0..LAYERS).map(|layer| {
            let (buffer, _, bindings) = setup::storage(&gpu.device, 4 * (WIDTH * WIDTH) as u64);
            gpu.queue.write_buffer(
                &buffer,
                0,
                bytemuck::cast_slice(&wave(WIDTH * WIDTH, layer)),
            );
            bindings
        });
        Self {
            device: gpu.device.clone(),
            pipeline: setup::pipeline(&gpu.device, SHADER, "layer", &[Some(&layout); 2]),
            weights: weights.collect(),
            prompt: wave(TOKENS * WIDTH, 0),
        }
    }

    /// The bytes that a micro-batch and a logical batch take on the device.
    pub fn bytes(ubatch: usize, batch: usize) -> u64 {
        4 * (WIDTH * (ubatch + batch)) as u64
    }

    /// Processes the whole prompt, and gives the last layer's output.
    pub fn run(
        &self,
        scheduler: &mut Scheduler,
        ubatch: usize,
        batch: usize,
    ) -> Result<Vec<f32>, Error> {
        let (scratch, _, tokens) = setup::storage(&self.device, Self::bytes(ubatch, 0));
        let (outputs, ..) = setup::storage(&self.device, Self::bytes(0, batch));
        let (mut job, mut result) = (scheduler.job(&CancelToken::new()), Vec::new());
        for logical in self.prompt.chunks(batch * WIDTH) {
            for (index, micro) in (0..).zip(logical.chunks(ubatch * WIDTH)) {
                let count = micro.len() / WIDTH;
                job.write_buffer(&scratch, 0, micro)?;
                for weights in &self.weights {
                    job.compute(Quantum::new("layer").work(count as u64), |pass| {
                        pass.set_pipeline(&self.pipeline);
                        pass.set_bind_group(0, &tokens, &[]);
                        pass.set_bind_group(1, weights, &[]);
                        pass.dispatch_workgroups(count as u32, 1, 1);
                    })?;
                }
                job.encode(Quantum::new("keep").dispatches(0), |encoder| {
                    encoder.copy_buffer_to_buffer(
                        &scratch,
                        0,
                        &outputs,
                        index * scratch.size(),
                        Self::bytes(count, 0),
                    );
                })?;
            }
            result.extend(job.read_range::<f32>(&outputs, 0..4 * logical.len() as u64)?);
        }
        job.finish().map(|_| result)
    }
}
