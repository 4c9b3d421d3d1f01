//! What each slice of a divisible quantum really costs.

use std::{ops::Range, time::Duration};

use qslice_drain::Slices;
use qslice_wgsl::{GridPlan, Order};

use crate::{Row, device::capped};

pub(crate) struct Profile<'a> {
    row: &'a Row,
    /// Present if its items are scattered.
    plan: Option<GridPlan>,
    /// The share of the cost that lies before each part, and before the end. It is empty if the cost is even.
    before: Vec<f64>,
}

impl<'a> Profile<'a> {
    pub(crate) fn new(row: &'a Row) -> Self {
        let total: f64 = row.profile.iter().copied().map(f64::from).sum();
        let weights = std::iter::once(&0)
            .chain(&row.profile)
            .filter(|_| total > 0.0);
        let before = weights.scan(0.0, |sum, &weight| {
            *sum += f64::from(weight);
            Some(*sum / total)
        });
        Self {
            row,
            plan: row
                .is_scattered
                .then(|| GridPlan::new([row.items as u32, 1, 1], Order::Scattered, 65_535)),
            before: before.collect(),
        }
    }

    pub(crate) fn slices(&self) -> Slices {
        self.plan
            .map_or(Slices::new(0..self.row.items), |plan| plan.slices())
    }

    pub(crate) fn cost(&self, slice: Range<u64>) -> Duration {
        let of = |items: Range<u64>| {
            self.until(items.end)
                .saturating_sub(self.until(items.start))
        };
        Duration::from_nanos(match self.plan.filter(|_| !self.before.is_empty()) {
            Some(plan) => plan.workgroups(slice).map(of).sum(),
            None => of(slice),
        })
    }

    /// The nanoseconds of the items before this one.
    fn until(&self, item: u64) -> u64 {
        let (all, items) = (capped(self.row.cost.gpu).as_nanos(), self.row.items);
        let Some(parts) = self.before.len().checked_sub(1) else {
            return (all * u128::from(item) / u128::from(items)) as u64;
        };
        let place = item as f64 / items as f64 * parts as f64;
        let part = (place as usize).min(parts - 1);
        let (from, to) = (self.before[part], self.before[part + 1]);
        (all as f64 * (from + (to - from) * (place - part as f64))) as u64
    }
}
