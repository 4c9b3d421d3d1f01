//! Maps the GPU's own timestamps to the host's clock.
//!
//! No buffer starts before its submit does, or ends after its completion is known. So each one
//! limits the offset between the clocks from both sides. The clocks drift apart, so a limit weakens
//! with its distance in time, and the offset is taken as the middle of the tightest two.

use std::ops::Range;

/// Two quartz clocks differ in rate by less than this.
const MAX_DRIFT: f64 = 2e-4;

pub(crate) struct Stamped {
    /// On the GPU's clock.
    pub(crate) stamps: Range<f64>,
    /// From the start of its submit until its completion was known.
    pub(crate) host: Range<f64>,
}

/// Gives each buffer's offset, and the largest error of any. Limits that contradict each other,
/// as after a jump of either clock, add no error: the buffers then show as invalid or overlapping.
pub(crate) fn offsets(buffers: &[Stamped]) -> (Vec<f64>, f64) {
    let limit = |it: &Stamped| (it.host.start - it.stamps.start, it.host.end - it.stamps.end);
    let mut limits: Vec<(f64, f64)> = buffers.iter().map(limit).collect();
    let forwards = (1..buffers.len()).map(|index| (index - 1, index));
    for (from, to) in forwards.clone().chain(forwards.rev().map(|(a, b)| (b, a))) {
        let slack = MAX_DRIFT * (buffers[to].stamps.end - buffers[from].stamps.end).abs();
        let ((low, high), own) = (limits[from], &mut limits[to]);
        *own = (own.0.max(low - slack), own.1.min(high + slack));
    }
    let error = limits
        .iter()
        .fold(0.0, |error, (low, high)| ((high - low) / 2.0).max(error));
    let offsets = limits.into_iter().map(|(low, high)| low.midpoint(high));
    (offsets.collect(), error)
}
