//! The plans of slices. JavaScript describes each as a list of numbers, so it has nothing to free.

use std::ops::Range;

use qslice_drain::{Quantum, Slices};
use qslice_wgsl::{CopyPlan, Draw, GridPlan, IndirectPlan, Order, PassPlan};
use wasm_bindgen::prelude::*;

pub(crate) enum Plan {
    Grid(GridPlan),
    Indirect(IndirectPlan),
    Copy(CopyPlan),
    Pass(PassPlan),
}

impl Plan {
    /// `None` for work that is sure to be short. `plans.ts` has the meaning of each list.
    pub(crate) fn new(list: &[f64]) -> Option<Self> {
        let order = |scattered| {
            if scattered > 0.0 {
                Order::Scattered
            } else {
                Order::Grid
            }
        };
        Some(match *list {
            [0.0, scattered, limit, x, y, z] => Self::Grid(GridPlan::new(
                [x as u32, y as u32, z as u32],
                order(scattered),
                limit as u32,
            )),
            [1.0, scattered, limit] => {
                Self::Indirect(IndirectPlan::new(order(scattered), limit as u32))
            }
            [2.0, row_bytes, rows, images, whole] => Self::Copy(CopyPlan::rows(
                row_bytes as u64,
                rows as u64,
                images as u64,
                whole > 0.0,
            )?),
            [3.0, width, height, ref draws @ ..] => Self::Pass(PassPlan::new(
                [width as u32, height as u32],
                &draws_of(draws),
            )?),
            _ => return None,
        })
    }

    pub(crate) fn slices(&self) -> Slices {
        match self {
            Self::Grid(plan) => plan.slices(),
            Self::Indirect(plan) => plan.slices(),
            Self::Copy(plan) => plan.slices(),
            Self::Pass(plan) => plan.slices(),
        }
    }

    pub(crate) fn quantum<'a>(&self, kind: &'a str) -> Quantum<'a> {
        Quantum::new(kind).work(if let Self::Copy(plan) = self {
            plan.work()
        } else {
            0
        })
    }

    fn slice(&self, range: Range<u64>) -> Vec<f64> {
        let mut list = Vec::new();
        let mut add = |words: &[u32]| list.extend(words.iter().copied().map(f64::from));
        match self {
            Self::Grid(plan) => {
                if let Some(slice) = plan.slice(range) {
                    add(&slice.uniform());
                    slice.dispatches().for_each(|grid| add(&grid));
                }
            }
            Self::Indirect(plan) => {
                add(&[plan.rounds(range.clone())]);
                add(&plan.request(range));
            }
            Self::Pass(plan) => {
                for part in plan.parts(range) {
                    add(&[part.draw as u32, part.instances.start, part.instances.end]);
                    add(&part.scissor);
                }
            }
            Self::Copy(plan) => {
                for part in plan.parts(range) {
                    list.extend(
                        [
                            part.rows.start,
                            part.rows.end,
                            part.images.start,
                            part.images.end,
                        ]
                        .map(|it| it as f64),
                    );
                }
            }
        }
        list
    }
}

fn draws_of(list: &[f64]) -> Vec<Draw> {
    let mut draws = Vec::new();
    for &[joins, vertices, instances, loops, x, y, width, height] in list.as_chunks().0 {
        let mut draw = if vertices < 0.0 {
            Draw::indirect()
        } else {
            Draw::new(vertices as u32, instances as u32)
        };
        (draw.vertex_loops, draw.fragment_loops) = (loops as u32 & 1 > 0, loops >= 2.0);
        if let Some(bundle) = draws.pop_if(|_| joins > 0.0) {
            draw = Draw::bundle([bundle, draw]);
        }
        draw.scissor = Some([x as u32, y as u32, width as u32, height as u32]);
        draws.push(draw);
    }
    draws
}

/// The items of a plan, or zero for work that is sure to be short.
#[wasm_bindgen(js_name = planItems)]
pub fn plan_items(plan: &[f64]) -> f64 {
    Plan::new(plan).map_or(0.0, |plan| plan.slices().remaining().end as f64)
}

/// The last place at or before this share of its items where a plan can be cut.
#[wasm_bindgen(js_name = planCut)]
pub fn plan_cut(plan: &[f64], share: f64) -> f64 {
    Plan::new(plan).map_or(0.0, |plan| {
        let slices = plan.slices();
        let items = (slices.remaining().end as f64 * share) as u64;
        (items - items % slices.granule()) as f64
    })
}

/// What to encode for the items `start` to `end`.
#[wasm_bindgen(js_name = planSlice)]
pub fn plan_slice(plan: &[f64], start: f64, end: f64) -> Vec<f64> {
    Plan::new(plan)
        .map(|plan| plan.slice(start as u64..end as u64))
        .unwrap_or_default()
}

/// The WGSL of the kernels that size the slices of an indirect dispatch.
#[wasm_bindgen(js_name = indirectKernels)]
pub fn indirect_kernels() -> String {
    IndirectPlan::SOURCE.into()
}
