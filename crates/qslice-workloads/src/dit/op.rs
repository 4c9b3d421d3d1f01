//! What one dispatch computes, in terms that both the CPU and the GPU version read.

use std::ops::Range;

/// The most that the chain moves an output: far above rounding, and far below the signal.
pub(super) const NUDGE: f32 = 1.0 / 1024.0;
/// Keeps a norm of zeros finite.
pub(super) const EPSILON: f32 = 1e-6;
/// The spread of a norm's gains about 1, and of a modulation's.
pub(super) const SPREAD: f32 = 0.125;
/// The noise that tells apart the latent's copies of one word.
pub(super) const DITHER: f32 = 1.0 / 64.0;

/// A row-major matrix in the arena, measured in words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct View {
    pub at: u32,
    pub rows: u32,
    pub width: u32,
}

impl View {
    pub(super) fn len(self) -> u32 {
        self.rows * self.width
    }

    pub(super) fn range(self) -> Range<usize> {
        self.at as usize..(self.at + self.len()) as usize
    }

    /// The same words, in rows of another width.
    pub(super) fn reshaped(self, width: u32) -> Self {
        let rows = self.len() / width;
        Self {
            rows,
            width,
            ..self
        }
    }

    /// The `index`th of `parts` equal runs of rows.
    pub(super) fn part(self, index: u32, parts: u32) -> Self {
        let rows = self.rows / parts;
        let at = self.at + index * rows * self.width;
        Self { at, rows, ..self }
    }

    pub(super) fn row(self, index: u32) -> Self {
        self.part(index, self.rows)
    }
}

/// Softmax attention for a run of tasks. Task `t` is query `t % queries` of head `t / queries`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Attention {
    /// Shaped like the keys, which have one head for every two of the queries'.
    pub values: View,
    pub queries: u32,
    pub first_task: u32,
    pub tasks: u32,
    /// How many keys a query sees. They wrap around at the last row.
    pub keys: u32,
    /// Rows from one key to the next.
    pub step: u32,
    /// Whether the keys are centred on the query. Otherwise they start at row 0.
    pub sliding: bool,
}

/// The arithmetic of an [`Op`]. Element-wise kernels repeat or crop `a` and `b` to fit `out`.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kernel {
    /// `a · weights / √a.width`. If gated, times the SiLU of what `out` held.
    Product { weights: u32, gated: bool },
    /// Queries `a` against keys `b`.
    Attention(Attention),
    /// Each row of `a` over its root mean square, times `1 + SPREAD · weights`.
    Norm { weights: u32 },
    /// `a + gain · b`.
    Add { gain: f32 },
    /// `a · (1 + SPREAD · b)`.
    Modulate,
    /// `a / (1 + exp(-a))`.
    Silu,
    /// Pairs in `a`, turned by the cosines and sines in `b`.
    Rotate,
    /// `a + gain · noise`.
    Renoise { gain: f32 },
    /// Tiles `a` over the first `words` of the latent. It has no `out`.
    Publish { words: u32 },
}

/// One dispatch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Op {
    pub kernel: Kernel,
    pub out: View,
    pub a: View,
    pub b: View,
}

impl Op {
    /// Counted as the model's table counts them: in products and attention only.
    pub(super) fn multiply_adds(&self, head: u32) -> u64 {
        match self.kernel {
            Kernel::Product { .. } => u64::from(self.out.len()) * u64::from(self.a.width),
            Kernel::Attention(run) => u64::from(run.tasks) * u64::from(run.keys * head * 2),
            _ => 0,
        }
    }

    /// How many invocations share the work on a GPU.
    pub(super) fn invocations(&self) -> u32 {
        match self.kernel {
            Kernel::Product { .. } => self.out.len() / 16,
            Kernel::Attention(run) => run.tasks,
            Kernel::Norm { .. } => self.out.rows,
            Kernel::Publish { .. } => self.a.len() / 4,
            _ => self.out.len() / 4,
        }
    }
}
