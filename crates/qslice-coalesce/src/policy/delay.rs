//! How long the queue takes to report a completion.
//!
//! Only two things measure that: a *probe*, which is an empty buffer on an empty queue, and an *absence*,
//! in which other tasks have the host's thread. A late batch never does,
//! or a queue that is falling behind would be taken for one that reports late, and be given ever more work.

use std::ops::Range;

use super::JITTER;

/// The probes that are kept.
const PROBES: usize = 16;
/// An exponential delay passes this many times its mean once in a hundred.
const TAIL: f64 = 4.6;
/// The work in flight for each unit of the mean delay, and more for each unit of its random part. The first is
/// under two, so that on a tick the work is done by the second. The completions of a window come in order,
/// and so each waits for the longest of several random delays.
const COVER: (f64, f64) = (1.4, 2.5);
/// The round trips between probes: where one is wanted and costs nothing, where it costs 2%, and where none is wanted.
const INTERVALS: (f64, f64, f64) = (4.0, 48.0, 1024.0);

/// Absences are covered once they come within this many of their lengths, and so take a quarter of the time.
const RECENT: f64 = 3.0;

/// The round trip of an empty buffer.
#[derive(Clone, Debug, Default)]
pub struct Delay {
    probes: Vec<f64>,
    probed_mean: f64,
    /// The running mean of the stop times since the last probe. Each of them includes a delay.
    recent_stop_time: f64,
    /// How far batches have beaten the probes' fixed part, as they do on a tick.
    undercut: f64,
    /// Whether the last probe or the recent stop times were far from the probes, or the window passes the bound only because of one.
    needs_more_probes: bool,
    /// The probes since the last batch. Enough of them replace any outlier, and so end the uncertainty.
    in_a_row: usize,
    /// Whether completions have come a little apart, as those on a tick never do.
    is_smooth: bool,
    /// The time with work in flight since the last probe, and whether a completion has come too late or too soon.
    worked: f64,
    is_suspect: bool,
    pub(super) completions: f64,
    /// The host's last long absence, and the length of such absences while they keep coming.
    last_absence: Range<f64>,
    absence: f64,
    /// The time that a delay is long or short against.
    pub(super) bound: f64,
    /// The part that every completion is known to have. One of over half the bound counts as zero while
    /// it may be a tick, which some completions don't wait for.
    pub fixed: f64,
    /// The mean and the 99th percentile of the rest.
    pub(super) scatter: f64,
    pub(super) tail: f64,
    /// The mean of the part that the probes show to be random.
    pub(super) spread: f64,
    /// The work that keeps the GPU busy until a completion has been reported.
    pub(super) cover: f64,
    /// The median round trip, and the longest with an absence. `None` before the first probe.
    pub measured: Option<(f64, f64)>,
}

impl Delay {
    pub(super) fn round_trip(&self) -> f64 {
        self.fixed + self.scatter
    }

    /// Whether the fixed delay is long enough to hide much work, and may be wrong. The first probes may all have been
    /// slow by chance, or a tick, so it takes a dozen completions to bear them out.
    pub(super) fn is_unconfirmed(&self) -> bool {
        (self.fixed > self.bound / 8.0 || self.undercut > 0.0) && self.completions < 12.0
    }

    /// The fixed part of the probes' round trips, however long.
    pub fn least(&self) -> f64 {
        self.probed_mean - self.spread
    }

    /// Whether there have been enough probes to size batches by: two if they agree.
    pub fn is_settled(&self) -> bool {
        let needed = 2 + usize::from(self.scatter > self.bound / 48.0);
        self.probes.len() >= needed && !self.needs_more_probes
    }

    /// Whether covering the delay with this much work leaves little of the bound.
    fn is_long(&self, cover: f64) -> bool {
        cover > 0.6 * self.bound
    }

    /// Whether the delay alone is near the bound or above it.
    pub fn hides_bound(&self) -> bool {
        self.measured.is_some_and(|it| it.1 > 0.8 * self.bound)
    }

    /// Whether the delay hides what single kinds cost.
    pub(super) fn is_coarse(&self) -> bool {
        self.scatter > self.bound / 16.0
    }

    /// The part of a random delay's mean that the work within the bound doesn't cover anyway.
    pub(super) fn beyond_room(&self, spread: f64) -> f64 {
        (spread - self.bound / 7.0).max(0.0)
    }

    /// Whether a probe should go ahead of the next batch. Unless the queue `is_empty`, that costs a round trip.
    pub fn wants_probe(&self, is_empty: bool) -> bool {
        let round_trip = self.round_trip().max(JITTER);
        let interval = match (
            self.is_long(self.cover) || self.is_suspect || self.hides_bound(),
            is_empty,
        ) {
            (true, true) => INTERVALS.0 * round_trip,
            (true, false) => INTERVALS.1 * round_trip,
            (false, true) if self.probes.len() < PROBES && self.is_coarse() => 0.0,
            (false, _) => INTERVALS.2 * round_trip,
        };
        !self.is_settled() || self.worked > interval
    }

    /// A buffer was the oldest during `span`, and came this much later than its margin allows. One that is very late or
    /// very quick may mean that the delay has changed.
    pub(super) fn completed(&mut self, span: Range<f64>, stop_time: f64, lateness: f64) {
        self.worked += span.end - span.start;
        (self.completions, self.in_a_row) = (self.completions + 1.0, 0);
        self.recent_stop_time += (stop_time - self.recent_stop_time) / 8.0;
        self.needs_more_probes |= self.is_far_above(self.probed_mean, self.recent_stop_time);
        if stop_time < self.fixed {
            self.undercut += self.fixed - stop_time;
            self.fit();
        }
        self.is_suspect |= lateness > self.tail + self.bound / 8.0
            || stop_time < self.fixed.max(self.probed_mean / 8.0);
        if self.absence > 0.0 && span.end - self.last_absence.end > 2.0 * RECENT * self.absence {
            self.absence = 0.0;
            self.fit();
        }
    }

    /// Two completions were seen to come this far apart.
    pub(super) fn came_apart(&mut self, gap: f64) {
        if !self.is_smooth && (self.bound / 32.0..self.least() / 2.0).contains(&gap) {
            self.is_smooth = true;
            self.fit();
        }
    }

    /// The host was away during `span`. One absence, such as the program's own encoding, changes nothing.
    pub fn was_absent(&mut self, span: Range<f64>) {
        let (last, length) = (&self.last_absence, span.end - span.start);
        let (gap, repeated) = (span.start - last.end, length.min(last.end - last.start));
        if gap < RECENT * self.absence && length < 0.5 * self.absence {
            return;
        }
        self.absence = if gap < RECENT * repeated {
            repeated
        } else {
            0.0
        };
        self.last_absence = span;
        self.fit();
    }

    /// A probe had a stop time in this range. The range is wide if the host was away, and the probe
    /// then changes the estimate as little as it allows.
    pub(super) fn probed(&mut self, stop_time: Range<f64>) {
        let expected = self.measured.map_or(0.0, |(median, _)| median);
        let probe = expected.max(stop_time.start).min(stop_time.end);
        (self.worked, self.is_suspect) = (0.0, false);
        self.undercut *= 0.9;
        let (less, more) = (probe.min(self.probed_mean), probe.max(self.probed_mean));
        if self.probes.len() == PROBES {
            self.probes.remove(0);
        }
        self.probes.push(probe);
        self.fit();
        let count = self.probes.len() as f64;
        let longest = self.probes.iter().copied().fold(0.0, f64::max);
        let others = (self.probed_mean * count - longest) / (count - 1.0).max(1.0);
        let rests_on_one =
            self.is_long(self.cover_of(self.probed_mean)) && !self.is_long(self.cover_of(others));
        (self.in_a_row, self.recent_stop_time) = (self.in_a_row + 1, self.probed_mean);
        self.needs_more_probes =
            (rests_on_one || self.is_far_above(more, less)) && self.in_a_row < 2 * PROBES;
    }

    /// Whether two times are too far apart to come from the same delay.
    fn is_far_above(&self, more: f64, less: f64) -> bool {
        more > TAIL * less + self.bound / 8.0
    }

    /// The work that covers a delay with this mean.
    fn cover_of(&self, mean: f64) -> f64 {
        let least = self.probes.iter().copied().fold(f64::MAX, f64::min);
        COVER.0 * mean + COVER.1 * self.beyond_room(mean - least)
    }

    pub(super) fn fit(&mut self) {
        let mut sorted = [0.0; PROBES];
        let sorted = &mut sorted[..self.probes.len()];
        for (count, &probe) in self.probes.iter().enumerate() {
            // An insertion sort keeps the WebAssembly small.
            let at = sorted[..count].partition_point(|&other| other < probe);
            sorted.copy_within(at..count, at + 1);
            sorted[at] = probe;
        }
        let (Some(&least), Some(&longest)) = (sorted.first(), sorted.last()) else {
            return;
        };
        let mean = sorted.iter().sum::<f64>() / sorted.len() as f64;
        // The least of n exponential delays is on average 1/n of their mean.
        let spread = (mean - least) * sorted.len() as f64 / (sorted.len() as f64 - 1.0).max(1.0);
        let probed_fixed = (mean - spread).max(0.5 * least);
        self.fixed = if least <= self.bound / 2.0 || self.is_smooth {
            (probed_fixed - self.undercut).max(0.0)
        } else {
            0.0
        };
        self.probed_mean = mean;
        self.scatter = mean - self.fixed + self.absence;
        self.spread = mean - probed_fixed;
        self.tail = probed_fixed + TAIL * self.spread - self.fixed + self.absence;
        self.cover = self.cover_of(mean) + COVER.0 * self.absence;
        self.measured = Some((sorted[(sorted.len() - 1) / 2], longest + self.absence));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The batches with this stop time until a probe is wanted, after three probes of a second.
    fn batches_until_probe(stop_time: f64) -> Option<usize> {
        let mut delay = Delay {
            bound: 0.1,
            ..Delay::default()
        };
        (0..3).for_each(|_| delay.probed(1.0..1.0));
        (0..100).position(|index| {
            let now = 3.0 + 0.02 * f64::from(index);
            delay.completed(now..now + 0.02, stop_time, 0.0);
            delay.wants_probe(false)
        })
    }

    #[test]
    fn probes_that_met_a_stall_are_repeated_once_batches_return_quickly() {
        assert!(batches_until_probe(0.03).is_some_and(|batches| batches < 16));
        assert_eq!(batches_until_probe(0.5), None);
    }
}
