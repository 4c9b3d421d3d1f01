//! The pace of the thread that feeds a job.

/// Reading the clock costs as much as the rest of a push. So a fast producer reads it once in this
/// time, and at least once in this many pushes.
const CLOCK_EVERY: (f64, f64) = (25e-6, 32.0);

/// The pace of the thread that feeds a job.
#[derive(Clone, Debug, Default)]
pub struct Producer {
    /// When control last went back to it.
    pub resumed_at: f64,
    /// When its open batch could have begun.
    pub began_at: f64,
    /// The expected GPU time of this job's batches so far, and of all the last job's.
    submitted: f64,
    last_job: f64,
    /// The pushes since the clock was last read, and how many there may be.
    pushes: u32,
    stride: u32,
    /// The latest time between two readings, and the longest over a few batches and over many.
    pub(super) gap: f64,
    pub(super) recent_gap: f64,
    pub(super) longest_gap: f64,
    /// What closing a batch costs it, for each piece.
    pub(super) close_per_piece: f64,
}

impl Producer {
    /// A job begins.
    pub fn begin(&mut self, now: f64) {
        (self.began_at, self.stride) = (now, 0);
        self.last_job = std::mem::take(&mut self.submitted);
    }

    /// It has pushed a quantum or a slice.
    #[inline]
    pub fn pushed(&mut self) {
        self.pushes = self.pushes.saturating_add(1);
    }

    /// Whether it is time to read the clock again.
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

    /// Closing a batch with these pieces `took` this long. The batch is `expected` to run this long.
    pub fn closed(&mut self, took: f64, pieces: u64, expected: f64) {
        let per_piece = took / pieces.max(1) as f64;
        self.close_per_piece = (0.5 * (self.close_per_piece + per_piece)).min(2.0 * per_piece);
        self.longest_gap = (0.99 * self.longest_gap).max(self.recent_gap);
        self.recent_gap *= 0.7;
        self.submitted += expected;
    }

    /// The GPU time that the size of an early batch is weighed against. A job like the last
    /// one gets batches of one size. Past that, or with no last job, they grow as it goes on.
    pub(super) fn horizon(&self) -> f64 {
        if self.submitted < 1.5 * self.last_job {
            self.last_job / 10.0
        } else {
            self.submitted
        }
    }
}
