//! An op as the shader sees it.

use bytemuck::{Pod, Zeroable};

use super::op::{Attention, Kernel, Op, View};

/// Mirrors `Op` in `kernels.wgsl`. Offsets and widths are in `vec4`s.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Uniform {
    out: [u32; 4],
    a: [u32; 4],
    b: [u32; 4],
    dispatch: u32,
    invocations: u32,
    gain: f32,
    weights: u32,
    gated: u32,
    published: u32,
    values: u32,
    queries: u32,
    first_task: u32,
    keys: u32,
    step: u32,
    sliding: u32,
}

impl Uniform {
    pub(super) fn new(dispatch: usize, op: &Op) -> Self {
        let view = |view: View| [view.at / 4, view.rows, view.width / 4, 0];
        let mut uniform = Self {
            out: view(op.out),
            a: view(op.a),
            b: view(op.b),
            dispatch: dispatch as u32,
            invocations: op.invocations(),
            ..Self::default()
        };
        match op.kernel {
            Kernel::Product { weights, gated } => {
                uniform.weights = weights / 4;
                uniform.gated = gated.into();
            }
            Kernel::Attention(run) => uniform.set_attention(run),
            Kernel::Norm { weights } => uniform.weights = weights / 4,
            Kernel::Add { gain } | Kernel::Renoise { gain } => uniform.gain = gain,
            Kernel::Publish { words } => uniform.published = words / 4,
            Kernel::Modulate | Kernel::Silu | Kernel::Rotate => {}
        }
        uniform
    }

    fn set_attention(&mut self, run: Attention) {
        self.values = run.values.at / 4;
        self.queries = run.queries;
        self.first_task = run.first_task;
        self.keys = run.keys;
        self.step = run.step;
        self.sliding = run.sliding.into();
    }
}
