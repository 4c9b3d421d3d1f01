//! Where each tensor lives in the one buffer of activations, and what it starts as.

use super::graph::LAYERS;
use super::noise::seeded;
use super::op::View;
use super::scale::Shape;

/// The GPU keeps the chain's two words at the start, each in a `vec4` of its own.
const CHAIN_WORDS: u32 = 8;

/// The tensors. Those up to `rotations` are inputs, and the rest start as zeros.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arena {
    /// The latent that the sampler works on.
    pub sample: View,
    pub prompt: View,
    /// Two sets of features, of which a timestep's are a mix.
    pub time_basis: View,
    /// A row for each layer and one for the output, added to the timestep's modulation.
    pub modulation_table: View,
    pub rotations: View,
    pub context: View,
    /// Every layer's cross-attention keys and values.
    pub cross_cache: View,
    pub time_features: View,
    pub time_hidden: View,
    /// One for each of the two timestep embedders.
    pub time_embeddings: View,
    pub time_outputs: View,
    /// Three rows: for the attention's input, its output and the feed-forward's input.
    pub modulation: View,
    pub velocity: View,
    /// The residual stream.
    pub hidden: View,
    /// A block's input, and later its output.
    pub branch: View,
    pub wide: View,
    pub queries: View,
    pub keys: View,
    pub values: View,
    pub attended: View,
    pub words: u32,
}

impl Arena {
    pub(super) fn new(shape: &Shape) -> Self {
        let Shape { rows, hidden, .. } = *shape;
        let layers = u32::from(LAYERS);
        let mut words = CHAIN_WORDS;
        let mut take = |rows, width| {
            let at = words;
            words += rows * width;
            View { at, rows, width }
        };
        let sample = take(shape.frames, shape.channels);
        let prompt = take(shape.prompt_rows, hidden);
        let time_basis = take(2 * shape.time_rows, shape.time_features);
        let modulation_table = take(layers + 1, 3 * hidden);
        let rotations = take(rows, shape.head);
        // Attention and the feed-forward take turns in one space, or the full scale would not fit
        // in a storage binding of 128 MiB.
        let wide = take(rows, 3 * hidden);
        let thirds = wide.reshaped(hidden);
        let keys_and_values = thirds.part(1, 3).reshaped(hidden / 2);
        Self {
            sample,
            prompt,
            time_basis,
            modulation_table,
            rotations,
            context: take(shape.prompt_rows, hidden),
            cross_cache: take(2 * layers * shape.prompt_rows, hidden / 2),
            time_features: take(shape.time_rows, shape.time_features),
            time_hidden: take(shape.time_rows, hidden),
            time_embeddings: take(2 * shape.time_rows, hidden),
            time_outputs: take(2 * shape.time_rows, shape.time_outputs),
            modulation: take(3, hidden),
            velocity: take(shape.frames, shape.channels),
            hidden: take(rows, hidden),
            branch: take(rows, hidden),
            wide,
            queries: thirds.part(0, 3),
            keys: keys_and_values.part(0, 2),
            values: keys_and_values.part(1, 2),
            attended: thirds.part(2, 3),
            words,
        }
    }

    /// The words at the start of the arena before a run.
    pub(super) fn inputs(&self) -> Vec<f32> {
        let mut words = vec![0.0; CHAIN_WORDS as usize];
        words.extend(seeded(1, self.rotations.at - CHAIN_WORDS));
        let pairs = self.rotations.width / 2;
        for row in 0..self.rotations.rows {
            for pair in 0..pairs {
                let angle = f64::from(row) / 10_000f64.powf(f64::from(pair) / f64::from(pairs));
                words.extend([angle.cos() as f32, angle.sin() as f32]);
            }
        }
        words
    }

    /// A layer's cached cross-attention keys and values.
    pub(super) fn cross(&self, layer: u32) -> (View, View) {
        let both = self.cross_cache.part(layer, LAYERS.into());
        (both.part(0, 2), both.part(1, 2))
    }
}
