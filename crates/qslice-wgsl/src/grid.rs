//! The slices of a direct dispatch.

use std::ops::Range;

use qslice_coalesce::Slices;

use crate::{Order, order::Scatter};

/// How a dispatch of a known grid is cut. Its items are the workgroups, in the order that they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GridPlan {
    grid: [u32; 3],
    count: u64,
    order: Order,
    max_per_dimension: u32,
}

impl GridPlan {
    /// The plan on a device that allows `max_per_dimension` workgroups in each dimension.
    ///
    /// A grid of 2³² workgroups or more keeps its own order, since the shader counts in 32 bits.
    #[inline]
    pub fn new(grid: [u32; 3], order: Order, max_per_dimension: u32) -> Self {
        let count = grid.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        Self {
            grid,
            count,
            order: if count >> 32 == 0 { order } else { Order::Grid },
            max_per_dimension,
        }
    }

    /// The range to push.
    #[inline]
    pub fn slices(&self) -> Slices {
        let most = GridSlice::max_len(self.max_per_dimension);
        self.order
            .apply(Slices::new(0..self.count).max_granules(most).prefer_whole())
    }

    /// One slice of that range. `None` as for [`GridSlice::new`].
    pub fn slice(&self, range: Range<u64>) -> Option<GridSlice> {
        let mut slice = GridSlice::new(self.grid, range.clone(), self.max_per_dimension)?;
        if self.order == Order::Scattered {
            let Scatter {
                runs,
                stride,
                shift,
            } = Scatter::of(self.grid);
            slice.uniform[..3].fill(0);
            slice.uniform[8..].copy_from_slice(&[range.start as u32, runs, stride, shift]);
        }
        Some(slice)
    }

    /// The workgroups of a slice, as ranges of the grid counted with x first, then y, then z.
    pub fn workgroups(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> + use<> {
        let scatter = match self.order {
            Order::Grid => Scatter::NONE,
            Order::Scattered => Scatter::of(self.grid),
        };
        scatter.places(range)
    }
}

/// What to write to the uniform, and what to dispatch, to run some of a grid's workgroups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GridSlice {
    /// The fields of `$Slice` in the rewritten shader.
    uniform: [u32; 12],
    len: u32,
}

impl GridSlice {
    /// The size of the uniform in bytes.
    pub const UNIFORM_SIZE: u64 = 48;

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
        let rest = len - len % width;
        let uniform = [
            first % x,
            first / x % y,
            first / x / y,
            width,
            x,
            y,
            z,
            rest,
            0,
            0,
            0,
            0,
        ];
        Some(Self {
            uniform: uniform.map(|word| word as u32),
            len: len as u32,
        })
    }

    /// The contents of the uniform.
    pub fn uniform(&self) -> [u32; 12] {
        self.uniform
    }

    /// The arguments of its dispatches. There is one, or past the limit of one dimension two: the full
    /// rows, and the rest. They cover the range exactly, since an early return can slow a whole shader down.
    pub fn dispatches(&self) -> impl Iterator<Item = [u32; 3]> + use<> {
        let (len, width) = (self.len, self.uniform[3]);
        [[width, len / width, 1], [len % width, 1, 1]]
            .into_iter()
            .filter(|grid| grid[0] > 0)
    }
}
