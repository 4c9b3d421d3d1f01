//! The model on a device.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use qslice::{Error, wgpu::v31::Job};
use wgpu::BufferUsages;

use crate::{
    Checkpoint, Config,
    ops::{Ending, Kernel, Kernels, Op},
};

/// The whole embedding is larger than one binding may be under default limits.
const WORDS_PER_BUFFER: usize = 16_384;
/// The shader's `STRIP`, in floats.
const STRIP: usize = 32;

/// The weights, the KV cache and the activations.
#[derive(Debug)]
pub struct Model<'a> {
    config: Config,
    words: &'a [f32],
    places: &'a [f32],
    kernels: Kernels,
    uploads: Vec<(wgpu::Buffer, u64, Cow<'a, [f32]>)>,
    layers: Vec<Op>,
    head: Vec<Op>,
    stream: wgpu::Buffer,
    logits: wgpu::Buffer,
}

fn storage(device: &wgpu::Device, floats: usize) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 4 * floats as u64,
        usage: BufferUsages::STORAGE | BufferUsages::COPY_DST | BufferUsages::COPY_SRC,
        mapped_at_creation: false,
    })
}

/// Lays a matrix out as strips of columns, one after another, so that a product reads it in order.
fn in_strips(matrix: &[f32], columns: usize) -> Vec<f32> {
    let mut strips = Vec::with_capacity(matrix.len());
    for first in (0..columns).step_by(STRIP) {
        for row in matrix.chunks(columns) {
            strips.extend(&row[first..first + STRIP]);
        }
    }
    strips
}

impl<'a> Model<'a> {
    /// Compiles the kernels and makes the buffers. [`upload`](Self::upload) fills them.
    pub fn new(device: &wgpu::Device, checkpoint: &'a Checkpoint) -> Result<Self> {
        let config = checkpoint.config;
        let (width, context) = (config.n_embd, config.n_positions.next_multiple_of(4));
        let words = checkpoint.tensor("wte.weight", config.vocab_size, width)?;
        let places = checkpoint.tensor("wpe.weight", config.n_positions, width)?;
        ensure!(
            width <= 2048 && context <= 4096,
            "the model is too large for default limits"
        );
        let (kernels, mut uploads) = (Kernels::new(device, &config)?, Vec::new());
        let [stream, normed, wide] =
            [1, 1, 4].map(|times| storage(device, context * times * width));
        let mut weights = |name: &str, rows: usize, outputs: usize| -> Result<wgpu::Buffer> {
            let matrix = checkpoint.tensor(&format!("{name}.weight"), rows, outputs)?;
            let (buffer, bias) = (
                storage(device, (rows + 1) * outputs),
                checkpoint.tensor(&format!("{name}.bias"), 1, outputs)?,
            );
            uploads.extend([
                (buffer.clone(), 0, in_strips(matrix, outputs).into()),
                (buffer.clone(), 4 * matrix.len() as u64, bias.into()),
            ]);
            Ok(buffer)
        };
        let product = |inputs, outputs, ending| Kernel::Product {
            inputs: inputs * width,
            outputs: outputs * width,
            ending,
        };
        let mut layers = Vec::new();
        for layer in 0..config.n_layer {
            let mut own =
                |name, rows, outputs| weights(&format!("h.{layer}.{name}"), rows, outputs);
            let cache = storage(device, context * 3 * width);
            layers.extend([
                kernels.op(
                    "norm",
                    Kernel::Norm,
                    [&own("ln_1", 1, width)?, &stream, &normed],
                ),
                kernels.op(
                    "qkv",
                    product(1, 3, Ending::IntoCache),
                    [&own("attn.c_attn", width, 3 * width)?, &normed, &cache],
                ),
                kernels.op("attention", Kernel::Attend, [&cache, &cache, &normed]),
                kernels.op(
                    "out",
                    product(1, 1, Ending::Add),
                    [&own("attn.c_proj", width, width)?, &normed, &stream],
                ),
                kernels.op(
                    "norm",
                    Kernel::Norm,
                    [&own("ln_2", 1, width)?, &stream, &normed],
                ),
                kernels.op(
                    "up",
                    product(1, 4, Ending::Gelu),
                    [&own("mlp.c_fc", width, 4 * width)?, &normed, &wide],
                ),
                kernels.op(
                    "down",
                    product(4, 1, Ending::Add),
                    [&own("mlp.c_proj", 4 * width, width)?, &wide, &stream],
                ),
            ]);
        }
        let mut head = vec![kernels.op(
            "norm",
            Kernel::Norm,
            [&weights("ln_f", 1, width)?, &stream, &normed],
        )];
        let logits = storage(device, config.vocab_size.next_multiple_of(4));
        for (index, part) in words.chunks(WORDS_PER_BUFFER * width).enumerate() {
            let buffer = storage(device, part.len().next_multiple_of(4 * width));
            let kernel = Kernel::Project {
                first: index * WORDS_PER_BUFFER,
                words: part.len() / width,
            };
            head.push(kernels.op("logits", kernel, [&buffer, &normed, &logits]));
            uploads.push((buffer, 0, part.into()));
        }
        Ok(Self {
            config,
            words,
            places,
            kernels,
            uploads,
            layers,
            head,
            stream,
            logits,
        })
    }

    /// The bytes that [`upload`](Self::upload) pushes.
    pub fn weight_bytes(&self) -> u64 {
        self.uploads
            .iter()
            .map(|(.., floats)| size_of_val(&**floats) as u64)
            .sum()
    }

    /// Pushes the weights.
    pub fn upload(&self, job: &mut Job<'_>) -> Result<(), Error> {
        self.uploads
            .iter()
            .try_for_each(|(buffer, offset, floats)| {
                job.write_buffer(buffer, *offset, floats).map(drop)
            })
    }

    /// Runs the `tokens` from `past` on, in micro-batches of `ubatch`, and gives the next one's logits.
    /// The cache must hold those before.
    ///
    /// After a cancel, make the same call on a job that [skips to](Job::skip_to) the position reached.
    pub fn logits(
        &self,
        job: &mut Job<'_>,
        tokens: &[u32],
        past: usize,
        ubatch: usize,
    ) -> Result<Vec<f32>, Error> {
        let Config {
            n_embd: width,
            n_head: heads,
            vocab_size,
            n_positions,
            ..
        } = self.config;
        if past >= tokens.len()
            || tokens.len() > n_positions
            || tokens.iter().any(|&token| token as usize >= vocab_size)
        {
            return Err(Error::Argument(
                "there is no new token, or the tokens don't fit the model".into(),
            ));
        }
        for (past, batch) in (past..)
            .step_by(ubatch.max(1))
            .zip(tokens[past..].chunks(ubatch.max(1)))
        {
            job.write_buffer(&self.kernels.batch, 0, &[past as u32, batch.len() as u32])?;
            let words = batch
                .iter()
                .flat_map(|&token| &self.words[token as usize * width..][..width]);
            let embedded: Vec<f32> = words
                .zip(&self.places[past * width..])
                .map(|(word, place)| word + place)
                .collect();
            job.write_buffer(&self.stream, 0, &embedded)?;
            let head = if past + batch.len() == tokens.len() {
                &self.head[..]
            } else {
                &[]
            };
            for op in self.layers.iter().chain(head) {
                op.push(job, heads, past, batch.len())?;
            }
        }
        job.read_range(&self.logits, 0..4 * vocab_size as u64)
    }
}

/// The likeliest token.
pub fn greedy(logits: &[f32]) -> u32 {
    (0..)
        .zip(logits)
        .reduce(|best, next| if next.1 > best.1 { next } else { best })
        .map_or(0, |(token, _)| token)
}
