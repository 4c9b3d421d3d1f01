//! The sizes of a kind that all cost about the same.
//!
//! A GPU runs hundreds of workgroups side by side, so below some size a smaller slice is no
//! faster. Cutting finer than that multiplies the job's time and shortens no stop.

/// Costs within this ratio count as the same.
const SAME: f64 = 1.3;
/// A cost that grows by this ratio at one size means that the kind has changed.
const CHANGED: f64 = 2.0;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Plateau {
    /// The least cost that was measured, and the largest size that cost about that.
    pub(crate) cost: f64,
    pub(crate) size: f64,
    /// The largest size that was measured.
    pub(crate) largest: f64,
    /// Measurements since the plateau last grew.
    runs: u64,
}

impl Plateau {
    /// A plateau is unknown until a slice has run `alone`, as one granule then does.
    pub(crate) fn measured(&mut self, size: f64, cost: f64, alone: bool) {
        self.largest = self.largest.max(size);
        self.runs += 1;
        // A short slice among others may only have had its cost guessed from its size.
        if !alone && (self.size == 0.0 || size < self.size) {
            return;
        }
        if self.size == 0.0 || cost * SAME < self.cost {
            (self.cost, self.size, self.runs) = (cost, size, 0);
        } else if cost <= SAME * self.cost && size > self.size {
            (self.size, self.runs) = (size, 0);
        } else if size <= self.size && cost > CHANGED * self.cost {
            *self = Self::default();
        } else if size == self.size {
            self.cost += 0.25 * (cost - self.cost);
        }
    }

    /// The time for which a slice of this size leaves the GPU unused.
    pub(super) fn waste(&self, size: f64) -> f64 {
        self.cost * (1.0 - size / self.size).max(0.0)
    }

    /// Whether a longer slice is worth a trial: no size has yet cost more than a smaller one,
    /// or it is time to check, ever more rarely, that the one that did wasn't just unlucky.
    pub(crate) fn may_go_on(&self) -> bool {
        let retry =
            self.runs > 1 && self.runs.is_power_of_two() && self.runs.ilog2().is_multiple_of(2);
        self.size > 0.0 && (self.size >= self.largest || retry)
    }
}
