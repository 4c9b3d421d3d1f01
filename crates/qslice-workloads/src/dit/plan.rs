//! Turns each quantum into its dispatches.

use std::ops::Range;

use super::LATENT_WORDS;
use super::arena::Arena;
use super::graph::{EVALUATIONS, LAYERS, Node, full_attention_multiply_adds, graph};
use super::noise::{hash, seeded};
use super::op::{Attention, Kernel, Op, View};
use super::scale::{Scale, Shape};

/// How many places in the pool a weight matrix can start at.
const WEIGHT_WINDOWS: u32 = 4096;
/// A block's share in the residual stream: small, so that 24 layers don't amplify rounding.
const RESIDUAL: Kernel = Kernel::Add { gain: 0.125 };
const SUM: Kernel = Kernel::Add { gain: 1.0 };
const COPY: Kernel = Kernel::Add { gain: 0.0 };
const SAMPLER_NOISE: f32 = 0.125;

/// The multiply-adds that each quantum really does at a scale, counted as [`Node`] counts them.
pub fn multiply_adds(scale: Scale) -> Vec<u64> {
    let plan = Plan::new(scale);
    let sum = |ops: &[Op]| ops.iter().map(|op| op.multiply_adds(plan.shape.head)).sum();
    let quanta = plan.quanta.iter();
    quanta.map(|range| sum(&plan.ops[range.clone()])).collect()
}

/// Every dispatch of the graph at one scale.
#[derive(Clone, Debug)]
pub(super) struct Plan {
    pub shape: Shape,
    pub arena: Arena,
    pub ops: Vec<Op>,
    /// Each quantum's place in `ops`.
    pub quanta: Vec<Range<usize>>,
    weight_words: u32,
}

impl Plan {
    pub(super) fn new(scale: Scale) -> Self {
        let shape = scale.shape();
        let mut plan = Self {
            shape,
            arena: Arena::new(&shape),
            ops: Vec::new(),
            quanta: Vec::new(),
            weight_words: 0,
        };
        for run in graph().chunk_by(|a, b| (a.evaluation, a.layer) == (b.evaluation, b.layer)) {
            let mut attended = 0;
            for node in run {
                let start = plan.ops.len();
                match node.layer {
                    Some(layer) => plan.layer_quantum(node, layer.into(), &mut attended),
                    None => plan.outer_quantum(node),
                }
                assert_eq!(plan.ops.len() - start, node.dispatches as usize, "{node:?}");
                plan.quanta.push(start..plan.ops.len());
            }
        }
        plan
    }

    /// The pool that every weight matrix is a window on.
    pub(super) fn weights(&self) -> Vec<f32> {
        seeded(2, self.weight_words).collect()
    }

    fn outer_quantum(&mut self, node: &Node) {
        let t = self.arena;
        let evaluation = node.evaluation.unwrap_or(0);
        let step = 1.0 / f32::from(EVALUATIONS);
        match node.kind {
            "condition" => self.product(t.context, t.prompt),
            "timestep" => self.timestep(1.0 - f32::from(evaluation) * step, step),
            "input" => {
                self.unary(COPY, t.hidden, t.sample);
                self.update(RESIDUAL, t.hidden, t.time_embeddings.part(0, 2));
            }
            "output" => {
                self.select_modulation(LAYERS.into());
                self.norm(t.branch, t.hidden);
                self.update(Kernel::Modulate, t.branch, t.modulation.row(0));
                self.unary(COPY, t.velocity, t.branch);
            }
            "sampler" => {
                self.update(Kernel::Add { gain: -step }, t.sample, t.velocity);
                let gain = SAMPLER_NOISE;
                self.unary(Kernel::Renoise { gain }, t.sample, t.sample);
                // Filling the whole latent eight times would outweigh the tiny scale's overhead.
                let words = if evaluation + 1 == EVALUATIONS {
                    LATENT_WORDS as u32
                } else {
                    t.sample.len()
                };
                self.unary(Kernel::Publish { words }, View::default(), t.sample);
            }
            kind => unreachable!("{kind} belongs to a layer"),
        }
    }

    /// `attended` counts the table's multiply-adds of this layer's full attention so far.
    fn layer_quantum(&mut self, node: &Node, layer: u32, attended: &mut u64) {
        let (t, shape) = (self.arena, self.shape);
        let (cross_keys, cross_values) = t.cross(layer);
        let every_task = Attention {
            values: t.values,
            queries: shape.frames,
            tasks: shape.frames * shape.hidden / shape.head,
            step: 1,
            ..Attention::default()
        };
        match node.kind {
            "cross-cache" => {
                self.product(cross_keys, t.context);
                self.norm_heads(cross_keys);
                self.update(Kernel::Rotate, cross_keys, t.rotations);
                self.product(cross_values, t.context);
                self.norm_heads(cross_values);
            }
            "q-proj" => {
                self.select_modulation(layer);
                self.norm(t.branch, t.hidden);
                self.update(Kernel::Modulate, t.branch, t.modulation.row(0));
                self.product(t.queries, t.branch);
            }
            "k-proj" => self.product(t.keys, t.branch),
            "v-proj" => {
                self.product(t.values, t.branch);
                self.update(RESIDUAL, t.values, t.branch);
                self.update(Kernel::Modulate, t.values, t.modulation.row(1));
                for heads in [t.values, t.queries, t.keys] {
                    self.norm_heads(heads);
                }
                self.update(Kernel::Rotate, t.queries, t.rotations);
                self.update(Kernel::Rotate, t.keys, t.rotations);
            }
            "sliding-attention" => {
                let mut run = every_task;
                (run.keys, run.sliding) = (shape.sliding_keys, true);
                self.attend(run, t.keys);
                self.norm(t.attended, t.attended);
            }
            "full-attention" | "full-attention-tail" => {
                let tasks = u64::from(every_task.tasks);
                let task_at = |done| (tasks * done / full_attention_multiply_adds()) as u32;
                let mut run = every_task;
                run.first_task = task_at(*attended);
                *attended += node.multiply_adds;
                run.tasks = task_at(*attended) - run.first_task;
                (run.keys, run.step) = (shape.full_keys, shape.frames / shape.full_keys);
                self.attend(run, t.keys);
                if node.kind == "full-attention-tail" {
                    self.norm(t.attended, t.attended);
                }
            }
            "o-proj" => {
                self.product(t.branch, t.attended);
                self.update(Kernel::Modulate, t.branch, t.modulation.row(1));
                self.update(RESIDUAL, t.hidden, t.branch);
            }
            "cross-q" => {
                self.norm(t.branch, t.hidden);
                self.product(t.queries, t.branch);
                self.norm_heads(t.queries);
            }
            "cross-attention" => {
                let mut run = every_task;
                (run.keys, run.values) = (shape.cross_keys, cross_values);
                self.attend(run, cross_keys);
                self.norm(t.attended, t.attended);
            }
            "cross-o" => {
                self.product(t.branch, t.attended);
                self.update(RESIDUAL, t.hidden, t.branch);
                self.norm(t.branch, t.hidden);
                self.update(Kernel::Modulate, t.branch, t.modulation.row(2));
            }
            "gate" => self.product(t.wide, t.branch),
            "up" => {
                self.product_into(t.wide, t.branch, true);
                self.norm(t.wide, t.wide);
            }
            "down" => {
                self.product(t.branch, t.wide);
                self.update(RESIDUAL, t.hidden, t.branch);
            }
            kind => unreachable!("{kind} belongs to no layer"),
        }
    }

    /// Embeds the time and the step's length, each with a network of its own, and sums the two.
    fn timestep(&mut self, time: f32, step: f32) {
        let t = self.arena;
        for (index, gain) in [(0, time), (1, step)] {
            let embedding = t.time_embeddings.part(index, 2);
            let (base, slope) = (t.time_basis.part(0, 2), t.time_basis.part(1, 2));
            self.push(Kernel::Add { gain }, t.time_features, base, slope);
            self.product(t.time_hidden, t.time_features);
            self.unary(Kernel::Silu, t.time_hidden, t.time_hidden);
            self.product(embedding, t.time_hidden);
            self.unary(Kernel::Silu, t.time_hidden, embedding);
            self.product(t.time_outputs.part(index, 2), t.time_hidden);
        }
        for pair in [t.time_embeddings, t.time_outputs] {
            self.update(SUM, pair.part(0, 2), pair.part(1, 2));
        }
    }

    fn select_modulation(&mut self, row: u32) {
        let t = self.arena;
        let flat = |view: View| view.reshaped(view.len());
        let (table, time) = (t.modulation_table.row(row), t.time_outputs.part(0, 2));
        self.push(SUM, flat(t.modulation), table, flat(time));
    }

    fn attend(&mut self, run: Attention, keys: View) {
        let t = self.arena;
        self.push(Kernel::Attention(run), t.attended, t.queries, keys);
    }

    fn product(&mut self, out: View, a: View) {
        self.product_into(out, a, false);
    }

    fn product_into(&mut self, out: View, a: View, gated: bool) {
        let weights = self.window(a.width * out.width);
        self.unary(Kernel::Product { weights, gated }, out, a);
    }

    fn norm(&mut self, out: View, a: View) {
        let weights = self.window(a.width);
        self.unary(Kernel::Norm { weights }, out, a);
    }

    fn norm_heads(&mut self, view: View) {
        let heads = view.reshaped(self.shape.head);
        self.norm(heads, heads);
    }

    /// Picks the next dispatch's weights, and grows the pool to hold them.
    fn window(&mut self, words: u32) -> u32 {
        let at = hash(self.ops.len() as u32) % WEIGHT_WINDOWS * 4;
        self.weight_words = self.weight_words.max(at + words);
        at
    }

    fn update(&mut self, kernel: Kernel, view: View, b: View) {
        self.push(kernel, view, view, b);
    }

    fn unary(&mut self, kernel: Kernel, out: View, a: View) {
        self.push(kernel, out, a, a);
    }

    fn push(&mut self, kernel: Kernel, out: View, a: View, b: View) {
        self.ops.push(Op { kernel, out, a, b });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCALES: [Scale; 3] = [Scale::Tiny, Scale::Small, Scale::Full];

    #[test]
    fn no_invocation_reads_what_another_writes() {
        for op in SCALES.into_iter().flat_map(|scale| Plan::new(scale).ops) {
            let out = op.out.range();
            let apart = |view: View| view.range().end <= out.start || out.end <= view.range().start;
            let safe = match op.kernel {
                Kernel::Product { .. } => apart(op.a),
                Kernel::Attention(run) => [op.a, op.b, run.values].into_iter().all(apart),
                _ => [op.a, op.b].into_iter().all(|v| v == op.out || apart(v)),
            };
            assert!(safe, "{op:?}");
        }
    }

    #[test]
    fn every_scale_fits_default_limits() {
        let limits = wgpu::Limits::default();
        for plan in SCALES.map(Plan::new) {
            let bytes = 4 * u64::from(plan.arena.words.max(plan.weight_words));
            assert!(bytes <= limits.max_storage_buffer_binding_size);
            for op in &plan.ops {
                let workgroups = op.invocations().div_ceil(plan.shape.lanes);
                assert!((1..=limits.max_compute_workgroups_per_dimension).contains(&workgroups));
            }
        }
    }

    #[test]
    fn a_tiny_dispatch_is_one_workgroup() {
        let Plan { ops, shape, .. } = Plan::new(Scale::Tiny);
        assert!(ops.iter().all(|op| op.invocations() <= shape.lanes));
    }
}
