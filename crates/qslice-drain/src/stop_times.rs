use std::time::Duration;

/// A bucket keeps this many leading bits, so it is at most 0.4% wide.
const BITS: u32 = 9;

/// The stop times of a job's batches, in memory that doesn't grow with their number.
///
/// Percentiles are rounded up by at most 0.4%, and never past the maximum, which is exact.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StopTimes {
    /// Each bucket's upper end in nanoseconds, in order, and its count.
    buckets: Vec<(u64, u64)>,
    count: u64,
    max: Duration,
}

impl StopTimes {
    pub(crate) fn record(&mut self, time: Duration) {
        let nanos = u64::try_from(time.as_nanos()).unwrap_or(u64::MAX);
        let upper = nanos | ((u64::MAX >> BITS) >> nanos.leading_zeros().min(63));
        match self.buckets.binary_search_by_key(&upper, |&(end, _)| end) {
            Ok(index) => self.buckets[index].1 += 1,
            Err(index) => self.buckets.insert(index, (upper, 1)),
        }
        self.count += 1;
        self.max = self.max.max(time);
    }

    /// The time that this `share` (0 to 1) of the batches kept, by nearest rank.
    /// Zero if there were none.
    pub fn percentile(&self, share: f64) -> Duration {
        let rank = (share * self.count as f64).ceil() as u64;
        let mut below = 0;
        let bucket = self.buckets.iter().find(|&&(_, count)| {
            below += count;
            below >= rank
        });
        bucket.map_or(self.max, |&(end, _)| {
            Duration::from_nanos(end).min(self.max)
        })
    }

    /// The median.
    pub fn median(&self) -> Duration {
        self.percentile(0.5)
    }

    /// The 99th percentile.
    pub fn p99(&self) -> Duration {
        self.percentile(0.99)
    }

    /// The longest.
    pub fn max(&self) -> Duration {
        self.max
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn percentiles_are_rounded_up_by_under_half_a_percent(
            mut nanos in prop::collection::vec(prop_oneof![0..2000u64, 0..1u64 << 40], 1..300),
            share in 0.01..=1.0_f64,
        ) {
            let mut times = StopTimes::default();
            nanos.iter().for_each(|&time| times.record(Duration::from_nanos(time)));
            nanos.sort_unstable();
            let exact = nanos[(share * nanos.len() as f64).ceil() as usize - 1];
            let found = times.percentile(share).as_nanos() as u64;
            prop_assert!(found >= exact && found <= exact + exact / 250);
            prop_assert_eq!(times.max().as_nanos() as u64, nanos[nanos.len() - 1]);
        }
    }
}
