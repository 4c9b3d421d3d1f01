//! The two limits: on a batch, and on the work in flight.
//!
//! A batch is predicted to fit the bound, for the watchdog and for other programs. The work in flight
//! is held to the bound too, unless that would leave the GPU idle while a completion is on its way:
//! no schedule can shorten that delay, so the window covers it, as TCP's does.

use std::time::Duration;

use super::{Estimate, Limits, Producer, queue::Queue};

/// The share of the room that is planned with. The rest is for the host to wake up in.
const PLANNED: f64 = 0.96;
/// The shares of the room that one of several batches in flight may take: as expected, so that
/// two fit with time to submit the next, and with its margin.
const PIPELINED: (f64, f64) = (0.465, 0.6);
/// The share of the room that a batch is expected to take where submits block. Such a driver runs on the host's
/// processors, where one batch in a hundred takes half as long again.
const BLOCKING: f64 = 0.6;
/// The batches of unknown cost that may be in flight at once behind a long delay, as in TCP's initial window.
const FIRST_FLIGHT: usize = 10;
/// No GPU is known to take longer for an empty buffer. Batches overlap the rest of a longer fixed delay.
const LONGEST_BUFFER_TIME: f64 = 2e-3;
/// Scales the size at which a batch closes early. Theory gives 2, and a batch costs the host
/// about six times its `submit` call, with its encoder, its pass and its completion.
const PATIENCE: f64 = 12.0;
/// A producer is slow if one push takes as long as this many submits, or a batch this many.
const SLOW_PRODUCER: (f64, f64) = (40.0, 200.0);

/// Decides how long a batch may be, and when it is submitted.
#[derive(Debug, Default)]
pub struct Controller {
    /// What is known of the queue.
    pub queue: Queue,
    /// Under a fixed rule it is 16 ms, and only gives the measurements a scale.
    bound: f64,
    pipelined: bool,
}

impl Controller {
    /// Sets the bound, and whether several batches may be in flight.
    pub fn set_policy(&mut self, bound: Option<Duration>, pipelined: bool) {
        // A year is as good as for ever, and leaves room for arithmetic.
        self.bound = bound.map_or(0.016, |bound| bound.as_secs_f64().min(3e7));
        self.pipelined = pipelined;
        self.queue.delay.bound = self.bound;
        self.queue.delay.fit();
    }

    /// The bound.
    pub fn bound(&self) -> f64 {
        self.bound
    }

    /// The work that fits the bound if its completion is not late. Where the delay alone takes most of the bound,
    /// it is the work that fits by itself.
    pub fn span(&self) -> f64 {
        let fixed = self.queue.delay.fixed;
        PLANNED * (self.bound - if fixed > 0.5 * self.bound { 0.0 } else { fixed })
    }

    /// The work that fits the bound if its completion is late. About half the bound always goes to work.
    fn room(&self) -> f64 {
        let delay = &self.queue.delay;
        (PLANNED * (self.bound - delay.fixed) - delay.tail).max(PLANNED * 0.5 * self.bound)
    }

    /// Whether the work in flight must pass the room to cover the delay.
    pub fn is_starved(&self) -> bool {
        self.pipelined && self.queue.delay.cover - self.queue.delay.fixed > self.room()
    }

    /// The margin for late completions that the room has given up.
    fn tail(&self) -> f64 {
        self.queue.delay.tail.min(0.5 * self.bound)
    }

    /// Costs and delays are independent, so their margins add as squares.
    fn with_margin(&self, estimate: Estimate) -> f64 {
        estimate.mean + (estimate.high() - estimate.mean).hypot(self.tail()) - self.tail()
    }

    /// The most that a batch may take.
    pub fn batch_limits(&self) -> Limits {
        let delay = &self.queue.delay;
        let room = self.room();
        let window = room.max(delay.cover - delay.fixed);
        // A longer batch gains under 2%, and makes a cancel slower.
        let long_enough = (50.0 * delay.round_trip()).max(8e-3);
        let one_of_several = (PIPELINED.0 * window).min(long_enough);
        let (typical, worst) = if !self.pipelined {
            (room, room)
        } else if self.queue.submits.block() {
            (BLOCKING * room, room)
        } else if self.is_starved() {
            // A batch that overruns by less than the delay changes no stop time by much. Its cost may be a fifth too low.
            (one_of_several.min(0.8 * self.bound), window)
        } else {
            // The fixed delay may be the GPU's own time for each buffer. A batch that is allowed less would never hold a second quantum.
            let least = (1.5 * delay.fixed.min(LONGEST_BUFFER_TIME)).min(PIPELINED.1 * self.span());
            let worst = (PIPELINED.1 * room).max(least / PIPELINED.1).min(room);
            (one_of_several.max(least), worst)
        };
        Limits {
            typical,
            worst,
            longest: if self.is_starved() { self.span() } else { room },
            tail: self.tail(),
            round_trip: delay.round_trip(),
            may_sample: !self.is_starved(),
        }
    }

    /// How long before the GPU needs a batch it should be submitted.
    fn lead(&self) -> f64 {
        (0.075 * self.room()).min(2e-3)
    }

    /// The moment from which a submit may reach a GPU that has nothing left to do.
    fn starves_at(&self) -> f64 {
        self.queue.end.mean - self.queue.end.deviation() - self.queue.delay.cover
    }

    /// When a batch may be submitted behind those in flight. `None` means after a completion. A batch
    /// that should run `alone` waits for one, unless the delay would hide its time anyway.
    pub fn submit_at(&self, cost: Estimate, alone: bool, producer: &Producer) -> Option<f64> {
        let (queue, room) = (&self.queue, self.room());
        let Queue { end, delay, .. } = queue;
        // A submit that blocks gains microseconds by coming early, and adds its wait to the stop time.
        if queue.submits.block() && cost.mean > room / 3.0 {
            return None;
        }
        let covers_at = if self.is_starved() && !(alone && queue.len() >= FIRST_FLIGHT) {
            end.mean + self.batch_limits().typical - delay.cover
        } else {
            f64::MAX
        };
        let fits_at = if alone || self.with_margin(cost) > self.span() {
            f64::MAX
        } else {
            let latest_start = self.with_margin(*end + cost) - room;
            latest_start.min(self.with_margin(*end)) - delay.fixed
        };
        let needed_at = self.starves_at() - self.lead() - producer.longest_gap;
        // The clock is trusted for one batch past the last completion, so a queue that falls behind gets no more.
        let moment = fits_at.max(needed_at).min(covers_at);
        (moment <= queue.oldest_end.mean && !queue.is_overdue()).then_some(moment)
    }

    /// Whether an open batch should close before it is full, so that the GPU isn't kept waiting.
    pub fn closes_early(
        &self,
        now: f64,
        (pieces, expected): (u64, f64),
        producer: &Producer,
    ) -> bool {
        let (submit, waited) = (self.queue.submits.cost, now - producer.began_at);
        let worth_a_submit = if self.pipelined {
            // Each submit costs the host a little, and work that is held back ends the job later
            // by its own length, once. The sum is least where batches grow as this square root.
            let least = PATIENCE * submit;
            // Behind a long delay, a few batches must also fill the window.
            let enough = (least * producer.horizon().max(least)).sqrt();
            expected >= enough.max(self.queue.delay.cover / 8.0)
                || producer.gap >= SLOW_PRODUCER.0 * submit
                || waited >= SLOW_PRODUCER.1 * submit
        } else {
            waited >= self.bound().max(SLOW_PRODUCER.1 * self.queue.delay.fixed)
        };
        let closing = producer.close_per_piece * pieces as f64;
        let next_chance = now + producer.recent_gap + closing + self.lead() / 4.0;
        worth_a_submit && (self.queue.is_empty() || next_chance >= self.starves_at())
    }

    /// The stop time that results, if the delay leaves less than half the bound.
    pub fn achievable_stop_time(&self) -> Option<f64> {
        let delay = &self.queue.delay;
        let (median, longest) = delay.measured?;
        let covered = if self.is_starved() {
            delay.cover - median
        } else {
            0.0
        };
        (longest > 0.5 * self.bound).then_some(longest + covered.max(0.5 * self.bound))
    }
}
