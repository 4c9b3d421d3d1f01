use std::{fmt, time::Duration};

use crate::{Idle, Position, Progress, StopTimes, Tally, Verdict};

/// How many oversized kinds a report names.
const NAMED_KINDS: usize = 32;
/// Unconfirmed stop times past the bound get a warning from this many, and one batch in this many.
const OFTEN: (u64, u64) = (3, 20);

/// A job's figures. They count what is known to be done, apart from `command_buffers`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// How far the job got.
    pub position: Position,
    /// Its quanta, dispatches, work and upload bytes.
    pub tally: Tally,
    /// The most of each of those in one batch.
    pub largest_batch: Tally,
    /// A digest of the quanta's descriptors, in order. It is the same under every policy and on
    /// every platform. Another release of qslice may give another.
    pub digest: u64,
    /// Batches submitted.
    pub command_buffers: u64,
    /// Batches seen to complete.
    pub drains: u64,
    /// Reads that are done. Their command buffers, of which a long read takes several, are in no
    /// other count, apart from `overruns`.
    pub readbacks: u64,
    /// Empty command buffers that measured the queue's delay. They are in no other count.
    pub probes: u64,
    /// Requested and observed idle.
    pub idle: Idle,
    /// From the job's start until the completion of its last batch.
    pub wall: Duration,
    /// The sum of the stop times. At depth 1 that is the time that the queue was occupied.
    pub submit_through_drain: Duration,
    /// The stop time of each batch in `drains`, whatever its verdict. An unconfirmed one enters at
    /// its upper limit.
    pub stop_times: StopTimes,
    /// How long a cancel took to stop the job, with any run to a stop point. Where the cancel came
    /// during a wait, this counts from the start of that wait.
    pub cancel_time: Option<Duration>,
    /// The policy's bound.
    pub bound: Option<Duration>,
    /// Batches with the verdict [`Verdict::Overrun`], and slices of reads that passed the bound.
    pub overruns: u64,
    /// Batches with the verdict [`Verdict::Oversized`].
    pub oversized: u64,
    /// The first 32 kinds among those, and how often each was.
    pub oversized_kinds: Vec<(String, u64)>,
    /// Batches with the verdict [`Verdict::Unconfirmed`].
    pub unconfirmed: u64,
    /// Those of them whose completion was known only after the bound had passed.
    pub unconfirmed_past_bound: u64,
    /// The queue's delay, where a bound made the scheduler measure it: the median stop time of an
    /// empty command buffer.
    pub latency: Option<Duration>,
    /// An estimate of its 99th percentile: the longest of the last 16, plus any long task that keeps coming on an event loop.
    pub latency_p99: Option<Duration>,
    /// The stop time that results, where that delay leaves less than half the bound for work.
    pub achievable_stop_time: Option<Duration>,
    /// Whether that delay alone was near the bound or above it at the last completion. Each batch
    /// is then held to the bound by prediction, and the bound can't be confirmed.
    pub latency_hides_bound: bool,
}

impl Report {
    /// Writes the delay, and what it or the host's absence does to the bound.
    fn write_delay(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (Some(median), Some(p99)) = (self.latency, self.latency_p99) {
            write!(f, "\nqueue delay: median {median:.1?}, p99 {p99:.1?}")?;
        }
        if let Some(time) = self.achievable_stop_time {
            write!(
                f,
                "\n  that leaves less than half the bound for work: the stop time that can be kept is {time:.1?}"
            )?;
        }
        let late = self.unconfirmed_past_bound;
        if self.latency_hides_bound {
            f.write_str("\n  the bound can't be confirmed, since the delay alone is about as long. Each batch was held to it by prediction")?;
        } else if late >= OFTEN.0 && late * OFTEN.1 >= self.drains {
            write!(
                f,
                "\n  warning: {late} of {} stop times passed the bound and are only unconfirmed. Either \
                 work goes to the queue around this job, or the thread stays away from it for long",
                self.drains,
            )?;
        }
        Ok(())
    }

    pub(crate) fn record(&mut self, batch: &Progress, first_kind: &str) {
        self.position = batch.positions.end;
        self.tally += batch.tally;
        let (most, tally) = (&mut self.largest_batch, batch.tally);
        most.quanta = most.quanta.max(tally.quanta);
        most.dispatches = most.dispatches.max(tally.dispatches);
        most.work = most.work.max(tally.work);
        most.upload_bytes = most.upload_bytes.max(tally.upload_bytes);
        self.drains += 1;
        self.submit_through_drain += batch.stop_time;
        self.stop_times.record(batch.stop_time);
        match batch.verdict {
            Verdict::Kept => {}
            Verdict::Overrun => self.overruns += 1,
            Verdict::Unconfirmed => {
                self.unconfirmed += 1;
                let passed = self.bound.is_some_and(|bound| batch.stop_time > bound);
                self.unconfirmed_past_bound += u64::from(passed);
            }
            Verdict::Oversized => {
                self.oversized += 1;
                let kinds = &mut self.oversized_kinds;
                if let Some((_, count)) = kinds.iter_mut().find(|(kind, _)| kind == first_kind) {
                    *count += 1;
                } else if kinds.len() < NAMED_KINDS {
                    kinds.push((first_kind.to_owned(), 1));
                }
            }
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tally, stops) = (self.tally, &self.stop_times);
        write!(
            f,
            "{} and {} dispatches in {} command buffers",
            Position::new(tally.quanta, 0),
            tally.dispatches,
            self.command_buffers,
        )?;
        if self.drains == 0 {
            f.write_str("\nstop time: not known, since no batch has completed")?;
        } else {
            let (median, p99, max) = (stops.median(), stops.p99(), stops.max());
            write!(
                f,
                ", {:.1?}\nstop time: median {median:.1?}, p99 {p99:.1?}, max {max:.1?}",
                self.wall,
            )?;
        }
        if let Some(bound) = self.bound {
            write!(
                f,
                "\nbound {bound:?}: {} overruns, {} oversized, {} unconfirmed",
                self.overruns, self.oversized, self.unconfirmed,
            )?;
        } else if self.unconfirmed > 0 {
            write!(f, " ({} noticed late)", self.unconfirmed)?;
        }
        for (kind, count) in &self.oversized_kinds {
            write!(f, "\n  {kind:?} passed the bound by itself ")?;
            match count {
                1 => f.write_str("once, as a first run may if it compiles")?,
                _ => write!(f, "{count} times: make it divisible, or finer")?,
            }
        }
        self.write_delay(f)?;
        if let Some(time) = self.cancel_time {
            write!(f, "\nthe cancel took at most {time:.1?}")?;
        }
        if self.idle.count > 0 {
            let (requested, observed) = (self.idle.requested, self.idle.observed);
            write!(
                f,
                "\nidle: {requested:.1?} requested, {observed:.1?} observed"
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_without_batches_states_no_time() {
        let text = Report::default().to_string();
        assert!(
            text.contains("not known") && !text.contains("0.0"),
            "{text}"
        );
    }
}
