//! The slices of a direct dispatch.

use std::ops::Range;

use qslice_coalesce::Slices;

use crate::{
    Order,
    order::{MOST_RUNS, Scatter, run_len},
};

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
    /// A grid keeps its own order if a scattered slice might not fit those dimensions: with over half a billion
    /// workgroups, or on a device that allows far fewer than WebGPU's default.
    #[inline]
    pub fn new(grid: [u32; 3], order: Order, max_per_dimension: u32) -> Self {
        let count = grid.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        let (run, limit) = (run_len(count), u64::from(max_per_dimension));
        let fits = count <= 1 << 29 && run.max(count.min(MOST_RUNS.into())) <= limit;
        Self {
            grid,
            count,
            order: if fits { order } else { Order::Grid },
            max_per_dimension,
        }
    }

    /// The range to push.
    #[inline]
    pub fn slices(&self) -> Slices {
        let all = Slices::new(0..self.count).prefer_whole();
        match self.order {
            Order::Grid => all.max_granules(GridSlice::max_len(self.max_per_dimension)),
            Order::Scattered => all.granularity(run_len(self.count)).scattered(),
        }
    }

    /// One slice of that range. `None` as for [`GridSlice::new`], or if the range could not have been cut there.
    pub fn slice(&self, range: Range<u64>) -> Option<GridSlice> {
        if self.order == Order::Grid {
            return GridSlice::new(self.grid, range, self.max_per_dimension);
        }
        let (Scatter { runs, len, stride }, [x, y, z]) = (Scatter::of(self.grid), self.grid);
        let is_cut =
            |at: u64| at == self.count || (at < self.count && at.is_multiple_of(len.into()));
        (is_cut(range.start) && is_cut(range.end) && !range.is_empty()).then(|| GridSlice {
            uniform: [
                0,
                0,
                0,
                len,
                x,
                y,
                z,
                runs * len,
                range.start as u32 / len,
                stride,
                runs,
                (x * y * z) % len,
            ],
            len: (range.end - range.start) as u32,
        })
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
            1,
            u32::MAX.into(),
            len % width,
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

    /// The arguments of its dispatches. There is one, or two: the full
    /// rows, and the rest. They cover the range exactly, since an early return can slow a whole shader down.
    pub fn dispatches(&self) -> impl Iterator<Item = [u32; 3]> + use<> {
        let (len, width) = (self.len, self.uniform[3]);
        [[width, len / width, 1], [len % width, 1, 1]]
            .into_iter()
            .filter(|grid| grid[0] > 0)
    }
}
