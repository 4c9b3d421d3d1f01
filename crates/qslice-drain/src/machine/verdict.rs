//! Whether a batch has kept the bound. Times are seconds.

use std::{ops::Range, time::Duration};

use qslice_coalesce::policy::Timing;

use super::{Machine, duration};
use crate::Verdict;

/// A completion counts as noticed late if it is uncertain by more than this share of the bound.
const LATE: f64 = 1.0 / 16.0;

impl Machine {
    pub(crate) fn long_delay(&self) -> Option<(Duration, Duration)> {
        let (_, longest) = self.controller.queue.delay.measured?;
        let stop_time = self.controller.achievable_stop_time()?;
        Some((duration(longest), duration(stop_time)))
    }

    /// Compares a batch's stop time, from its submit until its notice, with the bound.
    pub(super) fn judge(&self, timing: &Timing, stop: Range<f64>, lone: bool) -> Verdict {
        let bound = self.controller.bound();
        let deadline = stop.start + bound;
        if timing.earliest_notice <= deadline {
            if stop.end > deadline || stop.end - timing.earliest_notice > LATE * bound {
                Verdict::Unconfirmed
            } else {
                Verdict::Kept
            }
        } else if self.controller.queue.delay.hides_bound() && timing.ran.mean <= bound {
            Verdict::Unconfirmed
        } else if lone {
            Verdict::Oversized
        } else {
            Verdict::Overrun
        }
    }
}
