//! The time-bound policy: how large a batch is, when it closes early, and when it is submitted.

use std::time::Duration;

use qslice_coalesce::Forecast;

use super::{
    flight::{Closed, Flight, Landed},
    latency::Latency,
};
use crate::Verdict;

/// Past this share of the bound, the fixed latency leaves too little room to work in.
const HOPELESS: f64 = 0.8;
/// The share of the room that is planned with. The rest is for the host to wake up in.
const PLANNED: f64 = 0.96;
/// A pipelined batch's share of the room, and its share with the margin. If costs triple without
/// warning, it and the batch behind it still end within three bounds.
const PIPELINED: (f64, f64) = (0.4, 0.6);
/// The same where submits block. Each batch then costs a pause, and only one is ever queued.
const BLOCKING: (f64, f64) = (0.68, 0.9);
/// Where most batches have to wait for an empty queue, this many are sized as if submits blocked,
/// and then pipelining is tried again.
const UNPIPELINED: u32 = 96;
/// A batch that lasts this many round trips has paid for its submit, and a longer one would
/// only add risk. Below the time, no driver's overhead is small enough to rely on that.
const LONG_ENOUGH: (u32, Duration) = (50, Duration::from_millis(8));
/// The least head start that a submit gets, against timers that fire late: this share of the
/// room, up to this time.
const LEAD: (f64, Duration) = (0.12, Duration::from_millis(2));
/// Scales the size at which a batch closes early. Theory gives 2, and a batch costs the host
/// about six times its `submit` call, with its encoder, its pass and its completion.
const PATIENCE: f64 = 12.0;
/// And it is never shorter than this many submits.
const LEAST_EARLY: u32 = 12;
/// A producer is slow if one push takes as long as this many submits, or a batch this many.
const SLOW_PRODUCER: (u32, u32) = (40, 200);
/// A completion counts as noticed late if it is uncertain by more than this share of the bound.
const LATE: u32 = 16;
/// Past this share, timestamps are worth what they cost.
const BLIND: u32 = 4;

/// What is known of the thread that feeds a job.
#[derive(Clone, Debug, Default)]
pub(super) struct Producer {
    /// When control last went back to it, and when its open batch could have begun.
    pub(super) resumed_at: Duration,
    pub(super) began_at: Duration,
    /// The expected GPU time of this job's batches so far, and of all the last job's.
    submitted: Duration,
    last_job: Duration,
    /// The time of its latest push, and the longest over a few batches and over many.
    gap: Duration,
    recent_gap: Duration,
    longest_gap: Duration,
    /// What closing a batch costs it, for each piece.
    close_per_piece: Duration,
    /// The open batch may close early once it is this long, one push takes this long, or it is
    /// this late. They are worked out once for each batch.
    worthwhile: Duration,
    slow_gap: Duration,
    overdue_at: Duration,
}

impl Producer {
    pub(super) fn begin(&mut self, now: Duration) {
        self.began_at = now;
        self.last_job = std::mem::take(&mut self.submitted);
    }

    /// The GPU time that the size of an early batch is weighed against. A job like the last
    /// one gets batches of one size. Past that, or with no last job, they grow as it goes on.
    fn horizon(&self) -> Duration {
        if self.submitted < self.last_job.mul_f64(1.5) {
            self.last_job / 5
        } else {
            self.submitted
        }
    }

    #[inline]
    pub(super) fn returned(&mut self, now: Duration) {
        self.gap = now.saturating_sub(self.resumed_at);
        self.recent_gap = self.recent_gap.max(self.gap);
    }

    pub(super) fn closed(&mut self, took: Duration, pieces: u64, expected: Duration) {
        let per_piece = took.div_f64(pieces.max(1) as f64);
        self.close_per_piece = ((self.close_per_piece + per_piece) / 2).min(2 * per_piece);
        self.longest_gap = self.longest_gap.mul_f64(0.99).max(self.recent_gap);
        self.recent_gap = self.recent_gap.mul_f64(0.7);
        self.submitted += expected;
    }
}

/// The bound, and the figures that follow from it and the latency.
#[derive(Clone, Debug, Default)]
pub(super) struct Bound {
    limit: Duration,
    pipelined: bool,
    /// The share of recent batches that could not overlap the one before, and for how many more
    /// batches that has been given up.
    stalls: f64,
    unpipelined: u32,
    pub(super) hidden_by_latency: bool,
    /// The stop time to plan for.
    planned: Duration,
    /// A batch's expected time, and its time with the margin.
    pub(super) typical: Duration,
    pub(super) worst: Duration,
    least_lead: Duration,
    room: Duration,
    /// How often a producer looks for completions while it encodes.
    pub(super) look_every: Duration,
}

impl Bound {
    pub(super) fn new(limit: Duration, pipelined: bool) -> Self {
        // A year is as good as for ever, and leaves room for arithmetic.
        let limit = limit.min(Duration::from_secs(30_000_000));
        let mut bound = Self {
            limit,
            pipelined,
            look_every: (limit / 64).clamp(Duration::from_micros(50), Duration::from_millis(1)),
            ..Self::default()
        };
        bound.fit(&Latency::default());
        bound
    }

    pub(super) fn fit(&mut self, latency: &Latency) {
        let round_trip = latency.round_trip;
        self.hidden_by_latency = round_trip > self.limit.mul_f64(HOPELESS);
        let room = if self.hidden_by_latency {
            self.limit
        } else {
            self.limit - round_trip
        };
        let room = room
            .mul_f64(PLANNED)
            .saturating_sub(latency.jitter())
            .max(room / 2);
        self.planned = round_trip + room;
        (self.typical, self.worst) = if !self.pipelined {
            (room, room)
        } else if latency.submits_block() || self.unpipelined > 0 {
            (room.mul_f64(BLOCKING.0), room.mul_f64(BLOCKING.1))
        } else {
            let long_enough = (round_trip * LONG_ENOUGH.0).max(LONG_ENOUGH.1);
            (
                room.mul_f64(PIPELINED.0).min(long_enough),
                room.mul_f64(PIPELINED.1),
            )
        };
        self.least_lead = room.mul_f64(LEAD.0).min(LEAD.1);
        self.room = room;
    }

    /// Hears whether a batch that was ready in time met an empty queue all the same, as when quanta
    /// and margins are too large for two batches to fit the bound. Says whether to fit again.
    pub(super) fn overlapped(&mut self, stalled: bool) -> bool {
        if self.unpipelined > 0 {
            self.unpipelined -= 1;
            return self.unpipelined == 0;
        }
        self.stalls += (f64::from(u8::from(stalled)) - self.stalls) / 16.0;
        if self.stalls > 0.7 {
            (self.stalls, self.unpipelined) = (0.55, UNPIPELINED);
        }
        self.unpipelined > 0
    }

    /// Where the latency hides the bound: when a batch should meet an empty queue, so that its
    /// completion says as much as it can.
    pub(super) fn aim(
        &self,
        closed: &Closed,
        news: Duration,
        latency: &Latency,
    ) -> Option<Duration> {
        if !self.hidden_by_latency || !closed.is_batch() {
            None
        } else if !latency.ticks {
            // If it is held back a little, and still returns on the beat, news comes on a tick.
            Some(news + self.room / 8)
        } else {
            // One that nothing may follow is timed by whether it makes the next tick.
            let lone = closed.batch.runs_alone() || closed.forecast.high > self.room;
            let lead = (closed.forecast.expected / 2).clamp(self.typical / 3, self.typical);
            lone.then(|| news + latency.round_trip.saturating_sub(lead))
        }
    }

    /// The work that may be in flight.
    pub(super) fn room(&self) -> Duration {
        self.room
    }

    /// The moment from which a batch's stop time behind those in flight fits the bound, or `None`
    /// to wait for a completion.
    pub(super) fn allowed_at(
        &self,
        batch: Forecast,
        flight: &Flight,
        latency: &Latency,
    ) -> Option<Duration> {
        // A submit that blocks gains microseconds by coming early, and adds all its wait to
        // the stop time.
        let pointless = latency.submits_block() && 2 * batch.expected > self.typical;
        if pointless || flight.is_overdue() || latency.round_trip + batch.high > self.planned {
            return None;
        }
        // The margins of the work ahead and of this batch would add as squares if their errors
        // were independent, and plainly if they were the same. The truth lies between.
        let ahead = flight
            .end
            .window
            .most
            .saturating_sub(flight.end.expected)
            .as_secs_f64();
        let own = batch.high.saturating_sub(batch.expected).as_secs_f64();
        let margin = (ahead * ahead + own * own + 1.4 * ahead * own).sqrt();
        let end = flight.end.expected + batch.expected + Duration::from_secs_f64(margin);
        Some(end.saturating_sub(self.planned))
    }

    /// The moment at which the GPU needs its next batch. Queueing it sooner only lengthens its
    /// stop time.
    pub(super) fn needed_at(
        &self,
        flight: &Flight,
        latency: &Latency,
        producer: &Producer,
    ) -> Duration {
        let lead = (self.least_lead + producer.longest_gap).min(self.room);
        flight
            .end
            .window
            .least
            .saturating_sub(latency.round_trip + lead)
    }

    /// Works out what would make the producer's next batch worth closing early.
    pub(super) fn open_batch(&self, producer: &mut Producer, latency: &Latency) {
        let submit = latency.submit;
        let patience = if self.pipelined {
            // Each submit costs the host a little, and work that is held back ends the job later
            // by its own length, once. The sum is least where batches grow as this square root.
            let product = PATIENCE * submit.as_secs_f64() * producer.horizon().as_secs_f64();
            producer.worthwhile = Duration::from_secs_f64(product.sqrt()).max(submit * LEAST_EARLY);
            producer.slow_gap = submit * SLOW_PRODUCER.0;
            submit * SLOW_PRODUCER.1
        } else {
            (producer.worthwhile, producer.slow_gap) = (Duration::MAX, Duration::MAX);
            self.limit.max(latency.round_trip * SLOW_PRODUCER.1)
        };
        producer.overdue_at = producer.began_at + patience;
    }

    /// Whether an open batch should close before it is full, so that the GPU isn't kept waiting.
    #[inline]
    pub(super) fn closes_early(
        &self,
        now: Duration,
        (pieces, expected): (u64, Duration),
        flight: &Flight,
        latency: &Latency,
        producer: &Producer,
    ) -> bool {
        let worth_a_submit = expected >= producer.worthwhile
            || producer.gap >= producer.slow_gap
            || now >= producer.overdue_at;
        worth_a_submit
            && (flight.is_empty() || {
                let closing = producer.close_per_piece * pieces.try_into().unwrap_or(u32::MAX);
                let next_chance = now + producer.recent_gap + closing + self.least_lead / 4;
                next_chance + latency.round_trip >= flight.end.window.least
            })
    }

    /// Whether a completion was so late that only timestamps could have taught its cost.
    pub(super) fn is_blind(&self, uncertainty: Duration) -> bool {
        uncertainty > self.limit / BLIND
    }

    fn is_late(&self, uncertainty: Duration) -> bool {
        uncertainty > self.limit / LATE
    }

    pub(super) fn judge(&self, landed: &Landed) -> Verdict {
        let (buffer, end) = (&landed.buffer, landed.end);
        let deadline = buffer.submit.start + self.limit;
        if end.least <= deadline {
            if end.most > deadline || self.is_late(end.width()) {
                Verdict::Unconfirmed
            } else {
                Verdict::Kept
            }
        } else if self.hidden_by_latency && landed.took().least <= self.limit {
            Verdict::Unconfirmed
        } else if buffer.met_empty_queue && buffer.closed.batch.pieces() == 1 {
            Verdict::Oversized
        } else {
            Verdict::Overrun
        }
    }
}
