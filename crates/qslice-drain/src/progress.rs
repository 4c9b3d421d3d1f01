use std::{
    ops::{Range, RangeInclusive},
    time::Duration,
};

use crate::{JobId, Position, Tally};

/// The record of one drained batch. Moments are on the queue's clock.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The job that it belongs to.
    pub job: JobId,
    /// Its index in the job.
    pub batch: u64,
    /// Where it begins and ends. All before the end is done.
    pub positions: Range<Position>,
    /// The job's number of quanta, if it was given one.
    pub total: Option<u64>,
    /// An estimate of the time until the job ends, at its pace so far. It needs a `total`, and two
    /// batches. Pauses don't enter it.
    pub time_left: Option<Duration>,
    /// What its quanta add up to.
    pub tally: Tally,
    /// The quanta and slices in it.
    pub pieces: u64,
    /// The least and the most that it can have run. Unless there is a bound or a recording, this
    /// includes the queue's fixed latency.
    pub ran: RangeInclusive<Duration>,
    /// The span of its submit.
    pub submit: Range<Duration>,
    /// From the start of its submit until its completion was known.
    pub stop_time: Duration,
    /// How that compares with the bound.
    pub verdict: Verdict,
}

/// How a batch's stop time compares with the bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// It kept the bound, or there is no bound.
    Kept,
    /// It passed the bound.
    Overrun,
    /// It passed the bound on an empty queue, and was one quantum or a slice that no finer cut
    /// would have helped, so no schedule could have done better.
    Oversized,
    /// Its completion was noticed late, so its stop time is only an upper limit.
    Unconfirmed,
}
