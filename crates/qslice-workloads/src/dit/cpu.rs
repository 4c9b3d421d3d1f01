//! The graph in plain Rust: work for a CPU queue, and the reference for the shader's arithmetic.

use std::fmt;

use super::LATENT_WORDS;
use super::noise::{Chain, noise};
use super::op::{Attention, DITHER, EPSILON, Kernel, NUDGE, Op, SPREAD, View};
use super::plan::Plan;
use super::scale::Scale;

/// The graph on one CPU thread.
#[derive(Clone)]
pub struct CpuModel {
    plan: Plan,
    weights: Vec<f32>,
    chain: Chain,
    arena: Vec<f32>,
    latent: Vec<f32>,
    /// An op's output, until the op has done reading the arena.
    scratch: Vec<f32>,
}

impl CpuModel {
    /// Generates the weights and the initial state.
    pub fn new(scale: Scale) -> Self {
        let plan = Plan::new(scale);
        let mut model = Self {
            weights: plan.weights(),
            chain: Chain::default(),
            arena: Vec::new(),
            latent: vec![0.0; LATENT_WORDS],
            scratch: Vec::new(),
            plan,
        };
        model.reset();
        model
    }

    /// Restores the initial state.
    pub fn reset(&mut self) {
        self.chain = Chain::default();
        self.arena.clear();
        self.arena.extend(self.plan.arena.inputs());
        self.arena.resize(self.plan.arena.words as usize, 0.0);
        self.latent.fill(0.0);
    }

    /// Runs one quantum of [`graph`](super::graph()).
    ///
    /// # Panics
    /// If there is no such quantum.
    pub fn run(&mut self, quantum: usize) {
        for dispatch in self.plan.quanta[quantum].clone() {
            let seed = self.chain.advance(dispatch);
            self.run_op(self.plan.ops[dispatch], seed);
        }
    }

    /// Restores the state before a quantum.
    pub fn reset_to(&mut self, quantum: usize) {
        self.reset();
        (0..quantum).for_each(|earlier| self.run(earlier));
    }

    /// The latent, or after a segment all the activations.
    pub fn result(&self, of_segment: bool) -> &[f32] {
        if of_segment {
            &self.arena
        } else {
            &self.latent
        }
    }

    /// The result: [`LATENT_WORDS`] long, and complete after the last quantum.
    pub fn latent(&self) -> &[f32] {
        &self.latent
    }

    fn run_op(&mut self, op: Op, seed: u32) {
        let nudge = NUDGE * noise(seed, 0);
        let (arena, out) = (&self.arena[..], &mut self.scratch);
        out.clear();
        match op.kernel {
            Kernel::Product { weights, gated } => {
                product(&op, arena, &self.weights[weights as usize..], out);
                if gated {
                    let gates = &arena[op.out.range()];
                    out.iter_mut().zip(gates).for_each(|(y, &g)| *y *= silu(g));
                }
            }
            Kernel::Norm { weights } => norm(&op, arena, &self.weights[weights as usize..], out),
            Kernel::Add { gain } => map(&op, arena, out, |a, b| [0, 1].map(|i| a[i] + gain * b[i])),
            Kernel::Modulate => map(&op, arena, out, |a, b| {
                [0, 1].map(|i| a[i] * (1.0 + SPREAD * b[i]))
            }),
            Kernel::Silu => map(&op, arena, out, |a, _| a.map(silu)),
            Kernel::Rotate => map(&op, arena, out, |[x, y], [cos, sin]| {
                [x * cos - y * sin, y * cos + x * sin]
            }),
            Kernel::Renoise { gain } => {
                let sample = arena[op.a.range()].iter().zip(0..);
                out.extend(sample.map(|(x, index)| x + gain * noise(seed, index)));
            }
            Kernel::Attention(run) => return self.attention(&op, run, nudge),
            Kernel::Publish { words } => {
                let tiled = arena[op.a.range()].iter().cycle().zip(0..words);
                for (word, (x, index)) in self.latent.iter_mut().zip(tiled) {
                    *word = x + DITHER * noise(seed, index);
                }
            }
        }
        for (word, value) in self.arena[op.out.range()].iter_mut().zip(&self.scratch) {
            *word = value + nudge;
        }
    }

    /// The textbook softmax in two passes, which checks the shader's running one.
    fn attention(&mut self, op: &Op, run: Attention, nudge: f32) {
        let width = self.plan.shape.head;
        let head_at = |view: View, row: u32, head: u32| {
            let at = (view.at + row * view.width + head * width) as usize;
            at..at + width as usize
        };
        let scores = &mut self.scratch;
        let mut sum = vec![0.0; width as usize];
        for task in run.first_task..run.first_task + run.tasks {
            let (head, row) = (task / run.queries, task % run.queries);
            let first = u32::from(run.sliding) * (row + run.queries - run.keys / 2);
            let rows = (0..run.keys).map(|key| (first + key * run.step) % run.queries);
            let query = &self.arena[head_at(op.a, row, head)];
            scores.clear();
            scores.extend(rows.clone().map(|row| {
                dot(query, &self.arena[head_at(op.b, row, head / 2)]) / (width as f32).sqrt()
            }));
            let peak = scores.iter().copied().fold(f32::MIN, f32::max);
            scores.iter_mut().for_each(|s| *s = (*s - peak).exp());
            let total: f32 = scores.iter().sum();
            sum.fill(nudge);
            for (row, weight) in rows.zip(scores.iter()) {
                let values = &self.arena[head_at(run.values, row, head / 2)];
                add_scaled(&mut sum, weight / total, values);
            }
            self.arena[head_at(op.out, row, head)].copy_from_slice(&sum);
        }
    }
}

impl fmt::Debug for CpuModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CpuModel")
            .field("shape", &self.plan.shape)
            .finish_non_exhaustive()
    }
}

fn product(op: &Op, arena: &[f32], weights: &[f32], out: &mut Vec<f32>) {
    let (inner, width) = (op.a.width as usize, op.out.width as usize);
    let scale = (inner as f32).sqrt().recip();
    out.resize(op.out.len() as usize, 0.0);
    let rows = arena[op.a.range()].chunks_exact(inner);
    for (sums, row) in out.chunks_exact_mut(width).zip(rows) {
        for (x, weights) in row.iter().zip(weights.chunks_exact(width)) {
            add_scaled(sums, x * scale, weights);
        }
    }
}

fn norm(op: &Op, arena: &[f32], weights: &[f32], out: &mut Vec<f32>) {
    for row in arena[op.a.range()].chunks_exact(op.a.width as usize) {
        let scale = (dot(row, row) / row.len() as f32 + EPSILON).sqrt().recip();
        let gains = weights.iter().map(|weight| 1.0 + SPREAD * weight);
        out.extend(row.iter().zip(gains).map(|(x, gain)| x * scale * gain));
    }
}

/// Applies `f` to `a` and `b` in pairs of words, repeating or cropping both to fit the output.
fn map(op: &Op, arena: &[f32], out: &mut Vec<f32>, f: impl Fn([f32; 2], [f32; 2]) -> [f32; 2]) {
    for row in 0..op.out.rows {
        let pairs = |view: View| {
            let words = &arena[view.row(row % view.rows).range()];
            words.as_chunks().0.iter().cycle()
        };
        for (&a, &b) in pairs(op.a).zip(pairs(op.b)).take(op.out.width as usize / 2) {
            out.extend_from_slice(&f(a, b));
        }
    }
}

fn add_scaled(sums: &mut [f32], scale: f32, terms: &[f32]) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += scale * term;
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn silu(x: f32) -> f32 {
    x / (1.0 + (-x).exp())
}
