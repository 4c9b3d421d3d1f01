//! The slices of a render pass.

use std::ops::Range;

use qslice_coalesce::Slices;

use crate::order::Scatter;

/// The vertices that may be shaded again for the sake of cuts: about 50 ms on a software adapter.
const REPEATED_VERTICES: u64 = 1 << 20;
/// What a draw costs by itself, in vertices.
const DRAW_VERTICES: u64 = 512;
/// A vertex whose shader has a loop counts as this many.
const LOOPING_VERTEX: u64 = 256;
/// The tiles of a pass. With room for fewer than the least, it is cut by its draws.
const TILES: Range<u64> = 64..1024;
/// A tile's side is a power of two, and at least this.
const LEAST_SIDE: u32 = 8;
/// The items of each draw, where a pass is cut by its draws.
const DRAW_PARTS: u64 = 256;
/// A draw with this many instances is cut between them.
const MANY_INSTANCES: u32 = 64;
/// So many fragments without a loop take a few milliseconds, even on a software adapter.
const FEW_FRAGMENTS: u64 = 1 << 22;

/// The pixels from `[x, y]`, of the size `[width, height]`.
pub type Rectangle = [u32; 4];

/// What a plan needs to know of one draw, or of a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Draw {
    /// Its vertices or indices, over all instances.
    vertices: u64,
    /// The draws that it stands for: 1, unless it is a bundle.
    calls: u32,
    /// The instances that it can be cut between: 1 for an indirect draw or a bundle.
    instances: u32,
    /// The program's own scissor, if it has set one.
    pub scissor: Option<Rectangle>,
    /// Whether its vertex shader has a loop.
    pub vertex_loops: bool,
    /// Whether its fragment shader has a loop.
    pub fragment_loops: bool,
}

impl Draw {
    /// One draw of a shader of which nothing is known, with no scissor.
    pub fn new(vertices: u32, instances: u32) -> Self {
        Self {
            vertices: u64::from(vertices) * u64::from(instances),
            calls: 1,
            instances,
            scissor: None,
            vertex_loops: false,
            fragment_loops: true,
        }
    }

    /// One whose counts a buffer holds. Nothing says what it costs to repeat it, so it is never cut.
    pub fn indirect() -> Self {
        Self {
            vertices: u64::MAX,
            ..Self::new(1, 1)
        }
    }

    /// The draws of a bundle, as one.
    pub fn bundle(draws: impl IntoIterator<Item = Self>) -> Self {
        let none = Self {
            calls: 0,
            fragment_loops: false,
            ..Self::new(0, 1)
        };
        draws.into_iter().fold(none, |all, draw| Self {
            vertices: all.vertices.saturating_add(draw.vertices),
            calls: all.calls.saturating_add(draw.calls),
            vertex_loops: all.vertex_loops || draw.vertex_loops,
            fragment_loops: all.fragment_loops || draw.fragment_loops,
            ..all
        })
    }

    /// What it costs to repeat it, in vertices.
    fn geometry(&self) -> u64 {
        let each = if self.vertex_loops { LOOPING_VERTEX } else { 1 };
        self.vertices
            .saturating_mul(each)
            .saturating_add(DRAW_VERTICES * u64::from(self.calls))
    }
}

/// A draw of the pass, to be made with this scissor.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DrawPart {
    /// Its index among the draws.
    pub draw: usize,
    /// It lies within the program's own.
    pub scissor: Rectangle,
    /// The instances to draw, counted from the draw's first.
    pub instances: Range<u32>,
}

/// How a render pass is cut, so that each pixel gets the same fragments in the same order.
///
/// With little geometry its items are tiles in a scattered order, and each tile has all draws. Otherwise
/// they are the draws in their order, each in parts: by instances if it has many, or else by bands of rows.
///
/// Each slice is a pass of its own. The first has the program's load operations, and the others load. The last has
/// the program's store operations and resolves, and the others store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PassPlan {
    size: [u32; 2],
    draws: Vec<Draw>,
    /// The side of a tile, if it is cut by tiles.
    side: Option<u32>,
}

impl PassPlan {
    /// The plan for attachments of this size. `None` if the pass is sure to be short.
    pub fn new(size: [u32; 2], draws: &[Draw]) -> Option<Self> {
        let sum = |of: fn(&Draw) -> u64| draws.iter().map(of).fold(0, u64::saturating_add);
        let pixels = u64::from(size[0]) * u64::from(size[1]);
        let (geometry, triangles) = (sum(Draw::geometry), sum(|draw| draw.vertices.div_ceil(3)));
        let may_be_long = draws.iter().any(|draw| draw.fragment_loops)
            || triangles.saturating_mul(pixels) > FEW_FRAGMENTS
            || geometry > REPEATED_VERTICES;
        let most = (REPEATED_VERTICES / geometry.max(1)).min(TILES.end);
        let tiles =
            |side: u32| u64::from(size[0].div_ceil(side)) * u64::from(size[1].div_ceil(side));
        let side = (LEAST_SIDE.ilog2()..32)
            .map(|bits| 1 << bits)
            .find(|&side| tiles(side) <= most);
        (may_be_long && pixels > 0).then(|| Self {
            size,
            draws: draws.to_vec(),
            side: side.filter(|_| most >= TILES.start),
        })
    }

    fn tiles(&self, side: u32) -> [u32; 3] {
        [self.size[0].div_ceil(side), self.size[1].div_ceil(side), 1]
    }

    /// The range to push.
    pub fn slices(&self) -> Slices {
        match self.side {
            Some(side) => {
                let count: u32 = self.tiles(side).iter().product();
                Slices::new(0..count.into()).scattered().cut_only_if_long()
            }
            None => Slices::new(0..self.draws.len() as u64 * DRAW_PARTS),
        }
        .prefer_whole()
    }

    /// What to draw for one slice of that range, in order.
    pub fn parts(&self, range: Range<u64>) -> Vec<DrawPart> {
        let mut parts = Vec::new();
        let mut add = |draw: usize, area, instances: Range<u32>| {
            let scissor = self.draws[draw]
                .scissor
                .map_or(area, |own| intersect(own, area));
            if scissor[2] > 0 && scissor[3] > 0 && !instances.is_empty() {
                parts.push(DrawPart {
                    draw,
                    scissor,
                    instances,
                });
            }
        };
        let all = [0, 0, self.size[0], self.size[1]];
        if let Some(side) = self.side {
            let grid = self.tiles(side);
            let scatter = Scatter::of(grid);
            for (index, draw) in self.draws.iter().enumerate() {
                for tile in scatter.places(range.clone()).flatten() {
                    let [x, y] = [tile as u32 % grid[0], tile as u32 / grid[0]];
                    add(
                        index,
                        intersect([x * side, y * side, side, side], all),
                        0..draw.instances,
                    );
                }
            }
            return parts;
        }
        let end = range.end.div_ceil(DRAW_PARTS).min(self.draws.len() as u64);
        for index in range.start / DRAW_PARTS..end {
            let draw = &self.draws[index as usize];
            let ends = [range.start, range.end]
                .map(|at| at.saturating_sub(index * DRAW_PARTS).min(DRAW_PARTS));
            if draw.instances >= MANY_INSTANCES {
                let [from, to] =
                    ends.map(|at| (at * u64::from(draw.instances) / DRAW_PARTS) as u32);
                add(index as usize, all, from..to);
            } else {
                let bands = (REPEATED_VERTICES / draw.geometry().max(1)).clamp(1, DRAW_PARTS);
                let [from, to] =
                    ends.map(|at| (at * bands / DRAW_PARTS * u64::from(all[3]) / bands) as u32);
                add(
                    index as usize,
                    [0, from, all[2], to - from],
                    0..draw.instances,
                );
            }
        }
        parts
    }
}

fn intersect(a: Rectangle, b: Rectangle) -> Rectangle {
    let [x, y] = [0, 1].map(|axis| a[axis].max(b[axis]));
    let end = |axis: usize| {
        (a[axis].saturating_add(a[axis + 2])).min(b[axis].saturating_add(b[axis + 2]))
    };
    [x, y, end(0).saturating_sub(x), end(1).saturating_sub(y)]
}
