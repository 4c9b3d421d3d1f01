//! The host's side of a slice.

use std::ops::Range;

/// What to write to the uniform, and what to dispatch, to run a range of a grid's workgroups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GridSlice {
    uniform: [u32; 8],
}

impl GridSlice {
    /// The size of the uniform in bytes.
    pub const UNIFORM_SIZE: u64 = 32;

    /// The most workgroups in one slice, on a device that allows `max_per_dimension`.
    pub fn max_len(max_per_dimension: u32) -> u64 {
        // The shader adds an index within the slice to a coordinate, in 32 bits.
        u64::from(max_per_dimension).pow(2).min(1 << 30)
    }

    /// The workgroups `range` of a dispatch of `grid`, counted with x first, then y, then z.
    ///
    /// `None` if the range is empty, ends past the grid or is longer than [`max_len`](Self::max_len),
    /// or if the grid has over 2³¹ workgroups in one dimension.
    pub fn new(grid: [u32; 3], range: Range<u64>, max_per_dimension: u32) -> Option<Self> {
        let [x, y, z] = grid.map(u64::from);
        let len = range.end.saturating_sub(range.start);
        let fits = range.end <= (x * y).saturating_mul(z) && x.max(y).max(z) <= 1 << 31;
        if !fits || len == 0 || len > Self::max_len(max_per_dimension) {
            return None;
        }
        let (width, first) = (len.min(max_per_dimension.into()), range.start);
        let uniform = [first % x, first / x % y, first / x / y, len, x, y, z, width];
        Some(Self {
            uniform: uniform.map(|word| word as u32),
        })
    }

    /// The contents of the uniform.
    pub fn uniform(&self) -> [u32; 8] {
        self.uniform
    }

    /// The arguments of its dispatches. There is one, or past the limit of one dimension two: the full
    /// rows, and the rest. They cover the range exactly, since an early return can slow a whole shader down.
    pub fn dispatches(&self) -> impl Iterator<Item = [u32; 3]> + use<> {
        let [_, _, _, len, _, _, _, width] = self.uniform;
        [[width, len / width, 1], [len % width, 1, 1]]
            .into_iter()
            .filter(|grid| grid[0] > 0)
    }
}
