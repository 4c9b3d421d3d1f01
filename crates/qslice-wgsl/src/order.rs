//! The order in which the workgroups of a dispatch, or the tiles of a pass, are visited.
//!
//! Cost varies by place, so a slice of neighbours says little about the next one. In the scattered order
//! every slice is a sample of the whole, and costs about its share of the total.
//!
//! The grid is divided into runs of neighbours, and the `n`th run visited is `n × stride mod runs`.
//! A position counts in this order, so the order of a grid must never change.

use std::ops::Range;

use qslice_coalesce::Slices;

/// The order of a dispatch's workgroups when it is sliced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// With x first, then y, then z.
    Grid,
    /// Spread evenly over the grid, in an order that depends only on the grid.
    Scattered,
}

impl Order {
    pub(crate) fn apply(self, slices: Slices) -> Slices {
        match self {
            Self::Grid => slices,
            Self::Scattered => slices.scattered(),
        }
    }
}

/// From this many workgroups on, a run has at least two. Neighbours cost about the same, so no processor then waits for
/// another's one expensive workgroup. `indirect.wgsl` has these four constants too.
const PAIRED: u64 = 2048;
/// Past this many, runs grow longer, which is kinder to caches.
pub(crate) const MOST_RUNS: u32 = 16_384;
/// The strides that are tried, and the steps by which each is judged.
const CANDIDATES: usize = 16;
const STEPS: u32 = 48;

/// The workgroups of each run, in a grid of `count`. It is a power of two.
#[inline]
pub(crate) fn run_len(count: u64) -> u64 {
    let least = 1 + u64::from(count >= PAIRED);
    count
        .div_ceil(MOST_RUNS.into())
        .next_power_of_two()
        .max(least)
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Scatter {
    /// The whole runs, and the workgroups of each. Those that are left over come last.
    pub(crate) runs: u32,
    pub(crate) len: u32,
    pub(crate) stride: u32,
}

impl Scatter {
    pub(crate) const NONE: Self = Self {
        runs: 0,
        len: 1,
        stride: 0,
    };

    /// The grid has fewer than 2³² workgroups.
    ///
    /// The golden ratio gives the best stride in one dimension, but in two its steps may fall on a few lines.
    /// So this tries strides from there on, and takes the one whose steps stay furthest from the start.
    pub(crate) fn of(grid: [u32; 3]) -> Self {
        let count: u32 = grid.iter().product();
        let len = run_len(count.into()) as u32;
        let runs = count / len;
        let mut best = (f64::MAX, Self::NONE);
        let golden = runs * 618 / 1000;
        let strides = (golden..runs).filter(|&stride| gcd(stride, runs) == 1);
        for stride in strides.take(CANDIDATES) {
            let scatter = Self { runs, len, stride };
            let crowding = scatter.crowding(grid);
            if crowding < best.0 {
                best = (crowding, scatter);
            }
        }
        best.1
    }

    /// It is large if an early step comes near the start in any dimension.
    fn crowding(self, grid: [u32; 3]) -> f64 {
        let closeness = |step: u32| {
            let (mut place, mut distance) = (self.run(step), f64::from(step));
            for len in grid {
                distance *= f64::from((place % len).min(len - place % len) + 1);
                place /= len;
            }
            distance.recip()
        };
        (1..STEPS.min(self.runs)).map(closeness).sum()
    }

    /// Where the run begins that is visited at this step.
    fn run(self, step: u32) -> u32 {
        step * self.stride % self.runs * self.len
    }

    /// The places in the grid of this range of the order.
    pub(crate) fn places(self, mut range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        std::iter::from_fn(move || {
            let (start, len) = (range.start, u64::from(self.len));
            let step = start / len;
            let (end, place) = if step < self.runs.into() {
                let within = start - step * len;
                ((step + 1) * len, u64::from(self.run(step as u32)) + within)
            } else {
                (range.end, start)
            };
            range.start = end.min(range.end);
            (start < range.end).then(|| place..place + (range.start - start))
        })
    }
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}
