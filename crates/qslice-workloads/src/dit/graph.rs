//! The table of quanta, generated from the model's regular structure.

pub(super) const EVALUATIONS: u8 = 8;
pub(super) const LAYERS: u8 = 24;

/// One quantum: the dispatches that a scheduler keeps together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    /// What it computes, such as `q-proj`.
    pub kind: &'static str,
    /// The coarser group that the model's own profile puts it in.
    pub family: &'static str,
    /// Its dispatches, at every scale.
    pub dispatches: u32,
    /// Its multiply-adds in the real model. Only products and attention count.
    pub multiply_adds: u64,
    /// Its denoising evaluation, from 0 to 7. Preparation has none.
    pub evaluation: Option<u8>,
    /// The layer that it belongs to or fills a cache for, from 0 to 23.
    pub layer: Option<u8>,
}

/// A kind, its family, its dispatches and its multiply-adds.
type Row = (&'static str, &'static str, u32, u64);

/// A square projection of the frames, which are padded to a multiple of 32.
const PROJECTION: u64 = 2272 * 2048 * 2048;
const CONDITION: u64 = 128 * 2048 * 2048;

const BEFORE_LAYERS: &[Row] = &[
    ("timestep", "timestep", 14, 1_912_602_624),
    ("input", "input", 2, 0),
];
const BEFORE_ATTENTION: &[Row] = &[
    ("q-proj", "mixed", 4, PROJECTION),
    ("k-proj", "attention-projections", 1, PROJECTION / 2),
    ("v-proj", "mixed", 8, PROJECTION / 2),
];
const SLIDING_ATTENTION: &[Row] = &[("sliding-attention", "mixed", 2, 1_198_080_000)];
const FULL_ATTENTION: &[Row] = &[
    ("full-attention", "self-full", 1, 2_146_176_000),
    ("full-attention", "self-full", 1, 2_145_024_000),
    ("full-attention", "self-full", 1, 2_146_176_000),
    ("full-attention", "self-full", 1, 2_145_024_000),
    ("full-attention-tail", "mixed", 2, 1_785_600_000),
];
const AFTER_ATTENTION: &[Row] = &[
    ("o-proj", "mixed", 3, PROJECTION),
    ("cross-q", "mixed", 3, PROJECTION),
    ("cross-attention", "mixed", 2, 451_584_000),
    ("cross-o", "mixed", 4, PROJECTION),
    ("gate", "feed-forward", 1, 3 * PROJECTION),
    ("up", "feed-forward", 2, 3 * PROJECTION),
    ("down", "feed-forward", 2, 3 * PROJECTION),
];
const AFTER_LAYERS: &[Row] = &[("output", "output", 4, 0), ("sampler", "sampler", 3, 0)];

/// The 2,553 quanta in order: 25 of preparation, then eight evaluations of 316.
pub fn graph() -> Vec<Node> {
    let mut nodes = Vec::new();
    let mut add = |rows: &[Row], evaluation, layer| {
        for &(kind, family, dispatches, multiply_adds) in rows {
            nodes.push(Node {
                kind,
                family,
                dispatches,
                multiply_adds,
                evaluation,
                layer,
            });
        }
    };
    add(&[("condition", "precompute", 1, CONDITION)], None, None);
    for layer in (0..LAYERS).map(Some) {
        add(&[("cross-cache", "cross-cache", 5, CONDITION)], None, layer);
    }
    for evaluation in (0..EVALUATIONS).map(Some) {
        add(BEFORE_LAYERS, evaluation, None);
        for layer in 0..LAYERS {
            let attention = [SLIDING_ATTENTION, FULL_ATTENTION][usize::from(layer % 2)];
            for rows in [BEFORE_ATTENTION, attention, AFTER_ATTENTION] {
                add(rows, evaluation, Some(layer));
            }
        }
        add(AFTER_LAYERS, evaluation, None);
    }
    nodes
}

/// How often a layer runs in the whole graph.
pub const LAYER_RUNS: usize = EVALUATIONS as usize * LAYERS as usize;

/// The quanta from the start of the first layer to the end of the `count`th that runs.
pub fn layers(count: usize) -> std::ops::Range<usize> {
    let graph = graph();
    let place = |index: usize| graph[index].evaluation.zip(graph[index].layer);
    let mut ends =
        (1..graph.len()).filter(|&end| place(end - 1).is_some() && place(end) != place(end - 1));
    let start = (0..graph.len())
        .position(|index| place(index).is_some())
        .unwrap_or_default();
    start..ends.nth(count.clamp(1, LAYER_RUNS) - 1).unwrap_or(start)
}

/// The multiply-adds of one layer's full attention, over all of its quanta.
pub(super) fn full_attention_multiply_adds() -> u64 {
    FULL_ATTENTION.iter().map(|row| row.3).sum()
}

/// A node's descriptor. Its work figure is the full graph's at every scale.
pub fn quantum(node: &Node) -> qslice_drain::Quantum<'static> {
    qslice_drain::Quantum::new(node.kind)
        .dispatches(node.dispatches)
        .work(node.multiply_adds)
}
