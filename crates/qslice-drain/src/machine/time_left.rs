//! The estimate of a job's time left.

use std::time::Duration;

/// The pace of a job since its first batch, which may have included compiles.
#[derive(Debug, Default)]
pub(super) struct TimeLeft {
    /// When that batch ended, moved on by the pauses since, and the quanta that were done then.
    first: Option<(Duration, f64)>,
    latest: Duration,
}

impl TimeLeft {
    /// A batch has ended, and `done` quanta with it. A part of a divisible one counts as a fraction.
    pub(super) fn estimate(&mut self, now: Duration, done: f64, total: u64) -> Option<Duration> {
        let (since, done_then) = *self.first.get_or_insert((now, done));
        self.latest = now;
        let (left, elapsed) = (total as f64 - done, now.saturating_sub(since).as_secs_f64());
        if left <= 0.0 {
            return Some(Duration::ZERO);
        }
        Duration::try_from_secs_f64(elapsed * left / (done - done_then)).ok()
    }

    pub(super) fn resumed(&mut self, paused_at: Duration, now: Duration) {
        if let Some((since, _)) = &mut self.first {
            *since += now.saturating_sub(paused_at.max(self.latest));
        }
    }
}
