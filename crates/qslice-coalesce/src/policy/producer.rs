//! The pace of the thread that feeds a job, and when its batch should close before it is full.

use super::Controller;

/// Scales the size at which a batch closes early. Theory gives 2, and a batch costs the host
/// about six times its `submit` call, with its encoder, its pass and its completion.
const PATIENCE: f64 = 12.0;
/// A producer is slow if one push takes as long as this many submits, or a batch this many.
const SLOW_PRODUCER: (f64, f64) = (40.0, 200.0);
/// Reading the clock costs as much as the rest of a push. So a fast producer reads it once in this
/// time, and at least once in this many pushes.
const CLOCK_EVERY: (f64, f64) = (25e-6, 32.0);

/// Times are seconds.
#[derive(Clone, Debug, Default)]
pub struct Producer {
    /// When control last went back to it, and when its open batch could have begun.
    pub resumed_at: f64,
    pub began_at: f64,
    /// The expected GPU time of this job's batches so far, and of all the last job's.
    submitted: f64,
    last_job: f64,
    /// The pushes since the clock was last read, and how many there may be.
    pushes: u32,
    stride: u32,
    /// The latest time between two readings, and the longest over a few batches and over many.
    gap: f64,
    recent_gap: f64,
    longest_gap: f64,
    /// What closing a batch costs it, for each piece.
    close_per_piece: f64,
}

impl Producer {
    pub fn begin(&mut self, now: f64) {
        (self.began_at, self.stride) = (now, 0);
        self.last_job = std::mem::take(&mut self.submitted);
    }

    #[inline]
    pub fn pushed(&mut self) {
        self.pushes = self.pushes.saturating_add(1);
    }

    #[inline]
    pub fn needs_clock(&self) -> bool {
        self.pushes >= self.stride
    }

    /// Control has come back to the scheduler.
    pub fn returned(&mut self, now: f64) {
        self.gap = (now - self.resumed_at).max(0.0);
        self.recent_gap = self.recent_gap.max(self.gap);
        let pushes = f64::from(std::mem::take(&mut self.pushes));
        if pushes > 0.0 {
            // It at most doubles, so a few quick pushes between slow ones hide none of those for long.
            let fitting = pushes * (CLOCK_EVERY.0 / self.gap).min(2.0);
            self.stride = fitting.min(CLOCK_EVERY.1) as u32;
        }
    }

    pub fn closed(&mut self, took: f64, pieces: u64, expected: f64) {
        let per_piece = took / pieces.max(1) as f64;
        self.close_per_piece = (0.5 * (self.close_per_piece + per_piece)).min(2.0 * per_piece);
        self.longest_gap = (0.99 * self.longest_gap).max(self.recent_gap);
        self.recent_gap *= 0.7;
        self.submitted += expected;
    }

    pub(super) fn longest_gap(&self) -> f64 {
        self.longest_gap
    }

    /// The GPU time that the size of an early batch is weighed against. A job like the last
    /// one gets batches of one size. Past that, or with no last job, they grow as it goes on.
    fn horizon(&self) -> f64 {
        if self.submitted < 1.5 * self.last_job {
            self.last_job / 10.0
        } else {
            self.submitted
        }
    }
}

impl Controller {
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
            waited >= self.bound().max(SLOW_PRODUCER.1 * self.queue.delay.floor)
        };
        let closing = producer.close_per_piece * pieces as f64;
        let next_chance = now + producer.recent_gap + closing + self.lead() / 4.0;
        worth_a_submit && (self.queue.is_empty() || next_chance >= self.starves_at())
    }
}
