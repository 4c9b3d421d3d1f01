//! How long the queue takes to report a completion, measured apart from the work.
//!
//! Only two things count as evidence of a delay: an empty buffer on an empty queue, and a late
//! completion that the next ones catch up with. Lateness alone never does, or a queue that is
//! falling behind would be taken for one that reports late, and be given ever more work.

use std::{collections::VecDeque, ops::Range};

use super::JITTER;

/// The probes that are kept, and the completions: enough to see what happens once in a hundred.
const PROBES: usize = 16;
const COMPLETIONS: usize = 200;
/// An exponential delay passes this many times its mean once in a hundred.
const TAIL: f64 = 4.6;
/// A start takes two probes if they agree, and otherwise this many.
const FIRST_PROBES: u32 = 6;
/// The round trips between two probes: after a surprise, and at most. The interval doubles
/// with each probe that agrees with the others.
const INTERVAL: (f64, f64) = (64.0, 1024.0);

/// The distribution of the round trip: the stop time that an empty buffer would have.
///
/// It is modelled as a fixed [`floor`](Self::floor) plus a random delay that is never negative.
/// Times are seconds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Delay {
    /// The round trips of the last probes.
    probes: VecDeque<f64>,
    /// How much delay each of the last completions is proven to have had. Most have zero.
    proven: VecDeque<f64>,
    /// The least upper limit on the round trip since each of the last probes. Old ones drop out,
    /// so that the floor can rise again.
    minima: VecDeque<f64>,
    count: u32,
    /// The round trips from one probe to the next, and the time that has been worked since the last.
    interval: f64,
    worked: f64,
    pub(crate) floor: f64,
    /// The deviation of the floor's error.
    pub(crate) floor_error: f64,
    /// The mean of the random part, its 99th percentile, and a length that it is taken never to pass.
    pub(crate) mean: f64,
    pub(crate) tail: f64,
    pub(crate) longest: f64,
    /// The time that a delay is large or small against.
    pub(super) bound: f64,
    /// The measured median and 99th percentile of the round trip. `None` before the first probe.
    pub(crate) measured: Option<(f64, f64)>,
}

impl Delay {
    pub(crate) fn round_trip(&self) -> f64 {
        self.floor + self.mean
    }

    /// The shortest work that a completion can tell from none. The floor counts until
    /// a few completions have confirmed it.
    pub(super) fn resolution(&self) -> f64 {
        self.floor / (1.0 + (self.proven.len() as f64 / 2.0).powi(2)) + 2.0 * self.mean
    }

    /// How long after a probe in flight a second should follow it, if one should. On a queue that
    /// reports on a tick, a probe sent right after a completion always waits a whole tick.
    pub(crate) fn probe_offset(&self) -> Option<f64> {
        let offset = self
            .measured
            .map_or(self.bound / 16.0, |(median, _)| 0.6 * median);
        self.count.is_multiple_of(2).then_some(offset)
    }

    /// Whether there have been enough probes to size batches by.
    pub(crate) fn is_settled(&self) -> bool {
        self.count >= FIRST_PROBES || (self.count >= 2 && self.mean <= self.bound / 48.0)
    }

    /// Whether a probe should go ahead of the next batch. On an idle queue a probe is nearly free.
    pub(crate) fn wants_probe(&self, is_idle: bool) -> bool {
        let is_uncertain = self.probes.len() < PROBES && self.mean > self.bound / 20.0;
        let is_due = self.worked > self.interval * self.round_trip().max(JITTER);
        !self.is_settled() || is_due || (is_idle && is_uncertain)
    }

    /// Counts time with work in flight towards the next probe. A queue at rest earns none.
    pub(super) fn worked(&mut self, time: f64) {
        self.worked += time;
    }

    /// Brings the next probe forward, since the cause of a surprise may be the delay.
    pub(super) fn suspect(&mut self) {
        self.interval = (self.interval / 4.0).max(INTERVAL.0);
    }

    /// An empty buffer on an empty queue had a stop time in this range. The range is wide if the
    /// host was away, and the probe then changes the estimate as little as it allows.
    pub(super) fn probed(&mut self, stop_time: Range<f64>) {
        let expected = self.measured.map_or(f64::MAX, |(median, _)| median);
        let round_trip = expected
            .max(stop_time.start)
            .min(stop_time.end)
            .min(self.credible());
        let agrees = round_trip <= self.floor + 3.0 * (self.mean + JITTER);
        self.count = self.count.saturating_add(1);
        self.interval = if self.count <= 4 {
            INTERVAL.1
        } else if agrees {
            (2.0 * self.interval).min(INTERVAL.1)
        } else {
            INTERVAL.0
        };
        self.worked = 0.0;
        if self.count == 3 {
            // The first probe also waited for whatever the program had queued before it.
            self.probes
                .retain(|&time| time < round_trip + 0.5 * self.bound);
        }
        push(&mut self.minima, round_trip, PROBES);
        push(&mut self.probes, round_trip, PROBES);
        self.fit();
    }

    /// A batch had this stop time, which the round trip can't exceed, and shows that an earlier
    /// completion was delayed by at least `proven`.
    pub(super) fn completed(&mut self, stop_time: f64, proven: f64) {
        let proven = proven.min(self.credible());
        let Some(least) = self.minima.back_mut() else {
            return;
        };
        let is_least = stop_time < *least;
        *least = least.min(stop_time);
        let forgotten = push(&mut self.proven, proven, COMPLETIONS);
        if is_least || proven + forgotten > 0.0 || self.proven.len() == COMPLETIONS / 2 {
            self.fit();
        }
    }

    /// The longest delay that one reading can add. A real one repeats, and this grows to it.
    fn credible(&self) -> f64 {
        self.measured
            .map_or(f64::MAX, |(_, p99)| 2.0 * p99 + self.bound)
    }

    fn fit(&mut self) {
        let least = self.minima.iter().copied().fold(f64::MAX, f64::min);
        let excess = self
            .probes
            .iter()
            .map(|time| (time - least).max(0.0))
            .sum::<f64>();
        let probed = excess / (self.probes.len() as f64 - 1.0).max(1.0);
        // The least of n exponential delays is on average 1/n of their mean. Most of that is
        // taken off, and n is capped since a completion's delay depends on its neighbours'.
        self.floor_error = (0.6 * probed / f64::from(self.count.min(4))).min(0.5 * least);
        self.floor = least - self.floor_error;
        // What is proven is one delay less the next, which is on average half the mean.
        let proven = 2.0 * self.proven.iter().sum::<f64>() / (self.proven.len() as f64 + 4.0);
        let p99 = percentile(&self.probes, 0.99).max(self.floor + percentile(&self.proven, 0.99));
        let seen = p99 - self.floor;
        // The delays of a tick are spread evenly, so their mean is near half the longest.
        self.mean = proven.max(probed + 0.5 * self.floor_error).min(0.6 * seen);
        // No delay is assumed to pass the longest that was seen by more than a bound.
        let most = seen + self.bound;
        self.tail = (TAIL * self.mean).min(most).max(seen);
        self.longest = (2.5 * self.tail).min(most);
        self.measured = Some((percentile(&self.probes, 0.5), p99));
    }
}

/// Adds a value to a window of the last `most`, and gives the one that drops out, or zero.
fn push(window: &mut VecDeque<f64>, value: f64, most: usize) -> f64 {
    let oldest = (window.len() == most).then(|| window.pop_front());
    window.push_back(value);
    oldest.flatten().unwrap_or(0.0)
}

/// The value that this share of the window doesn't exceed, or zero if the window is empty.
fn percentile(window: &VecDeque<f64>, share: f64) -> f64 {
    let mut values = [0.0; COMPLETIONS];
    values
        .iter_mut()
        .zip(window)
        .for_each(|(copy, value)| *copy = *value);
    let rank = (share * window.len() as f64).ceil().max(1.0) as usize;
    *values[..window.len().max(1)]
        .select_nth_unstable_by(rank - 1, f64::total_cmp)
        .1
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A delay under a bound of 16 ms, after probes of these milliseconds.
    fn after(probes: &[f64]) -> Delay {
        let mut delay = Delay {
            bound: 16e-3,
            ..Delay::default()
        };
        probes
            .iter()
            .for_each(|ms| delay.probed(ms / 1e3..ms / 1e3));
        delay
    }

    #[test]
    fn a_constant_round_trip_is_all_floor() {
        let delay = after(&[5.0; 8]);
        assert_eq!((delay.floor, delay.mean, delay.tail), (5e-3, 0.0, 0.0));
        assert_eq!(delay.measured, Some((5e-3, 5e-3)));
    }

    #[test]
    fn an_exponential_delay_is_told_from_the_floor() {
        // The quantiles of 1 ms plus an exponential delay with a mean of 2 ms, shuffled.
        let quantile = |index: usize| 1.0 - 2.0 * ((((index * 7) % 16) as f64 + 0.5) / 16.0).ln();
        let delay = after(&std::array::from_fn::<_, 16, _>(quantile));
        assert!((0.7e-3..=1e-3).contains(&delay.floor), "{delay:?}");
        assert!((1.8e-3..2.4e-3).contains(&delay.mean), "{delay:?}");
        assert!((8e-3..11e-3).contains(&delay.tail), "{delay:?}");
    }

    #[test]
    fn late_completions_are_no_delay_until_that_is_proven() {
        let mut delay = after(&[1.0; 4]);
        (0..100).for_each(|_| delay.completed(50e-3, 0.0));
        assert_eq!(delay.tail, 0.0);
        (0..5).for_each(|_| delay.completed(50e-3, 6e-3));
        assert!(delay.tail >= 6e-3, "{delay:?}");
        (0..COMPLETIONS).for_each(|_| delay.completed(5e-3, 0.0));
        assert_eq!(delay.tail, 0.0);
    }

    #[test]
    fn the_floor_falls_at_once_and_rises_with_the_probes() {
        let mut delay = after(&[5.0; 8]);
        delay.completed(2e-3, 0.0);
        assert!(delay.floor <= 2e-3);
        (0..PROBES).for_each(|_| delay.probed(9e-3..9e-3));
        assert_eq!(delay.floor, 9e-3);
    }

    #[test]
    fn one_slow_probe_adds_little_and_several_are_believed() {
        let mut delay = after(&[1.0, 1.0, 1.0, 1.0, 800.0]);
        assert!(delay.tail < 35e-3, "{delay:?}");
        (0..6).for_each(|_| delay.probed(0.8..0.8));
        assert_eq!(delay.measured.unwrap().1, 0.8);
    }

    #[test]
    fn a_probe_that_the_host_found_late_changes_nothing() {
        let mut delay = after(&[1.0; 4]);
        delay.probed(0.0..0.5);
        assert_eq!(delay.measured, Some((1e-3, 1e-3)));
    }
}
