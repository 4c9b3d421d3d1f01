//! When to make an empty submit so that a browser delivers its completions.
//!
//! Firefox polls the GPU only ten times a second, and at every submit. Other browsers gain nothing
//! from empty submits, so they are made often only after completions were seen to follow a few.

use std::time::Duration;

/// On trial, an empty submit follows this long a silence, and each further one twice the last.
const FIRST_TRIAL: Duration = Duration::from_millis(6);
/// A completion that comes this soon after an empty submit counts as delivered by it.
const ANSWER: Duration = Duration::from_millis(4);
/// The range of the score. At its top the empty submits are taken to help.
const SCORES: (i32, i32) = (-8, 2);
/// The silence between empty submits that help, and how many are made before the next trial.
const INTERVAL: Duration = Duration::from_millis(1);
const BETWEEN_TRIALS: u32 = 2000;

#[derive(Debug, Default)]
pub(super) struct EmptySubmits {
    /// The completions that followed a trial, less those that came by themselves.
    score: i32,
    /// How many more are made before the next trial.
    left: u32,
    /// When the silence began: at the last submit of any kind, or the last completion.
    silent_since: Duration,
    /// The empty submits since the last real submit or completion.
    unanswered: u32,
    /// Whether a real buffer was submitted behind the oldest, and may have delivered its completion.
    overtaken: bool,
}

impl EmptySubmits {
    /// When the next one is due, if a completion is still awaited then.
    pub(super) fn due_at(&self) -> Duration {
        // Each trial that has failed makes the next wait longer, though never as long as Firefox's poll.
        let patience = 1 + self.score.min(0).unsigned_abs();
        let trial = FIRST_TRIAL * (patience << self.unanswered.min(10));
        self.silent_since + if self.left > 0 { INTERVAL } else { trial }
    }

    pub(super) fn made(&mut self, now: Duration) {
        (self.silent_since, self.unanswered) = (now, self.unanswered.saturating_add(1));
        self.left = self.left.saturating_sub(1);
    }

    /// A real buffer was submitted, `behind` another or on an empty queue.
    pub(super) fn submitted(&mut self, now: Duration, behind: bool) {
        (self.silent_since, self.unanswered, self.overtaken) = (now, 0, behind);
    }

    pub(super) fn completed(&mut self, now: Duration) {
        let tried = std::mem::take(&mut self.unanswered) > 0;
        let answered = tried && now <= self.silent_since + ANSWER;
        self.silent_since = now;
        if self.left == 0 && (tried || !self.overtaken) {
            self.score = (self.score + if answered { 1 } else { -1 }).max(SCORES.0);
        }
        if self.score == SCORES.1 {
            (self.score, self.left) = (SCORES.1 - 1, BETWEEN_TRIALS);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: fn(u64) -> Duration = Duration::from_millis;

    /// Runs one buffer after another. Gives the mean wait for a completion past the end of its
    /// work, and the empty submits for each buffer.
    fn run(work: impl Fn(u64) -> Duration, needs_submit: bool) -> (Duration, f64) {
        let (mut submits, mut now) = (EmptySubmits::default(), Duration::ZERO);
        let (mut waited, mut made) = (Duration::ZERO, 0);
        for buffer in 0..2000 {
            submits.submitted(now, false);
            let end = now + work(buffer);
            let mut delivered = if needs_submit { end + MS(100) } else { end };
            while submits.due_at() < delivered {
                now = submits.due_at();
                submits.made(now);
                made += 1;
                if now >= end {
                    delivered = delivered.min(now + MS(1) / 2);
                }
            }
            (waited, now) = (waited + (delivered - end), delivered);
            submits.completed(now);
        }
        (waited / 2000, f64::from(made) / 2000.0)
    }

    #[test]
    fn a_browser_that_needs_them_gets_one_each_millisecond() {
        for work in [0, 3, 40] {
            let (waited, _) = run(|_| MS(work), true);
            assert!(waited < MS(2), "{waited:?} after {work} ms");
        }
    }

    #[test]
    fn a_browser_that_needs_none_gets_none_for_short_work_and_few_for_long_work() {
        assert_eq!(run(|_| MS(5), false).1, 0.0);
        let (_, made) = run(|buffer| MS(1 + buffer * 37 % 200), false);
        assert!(made < 5.0, "{made}");
    }
}
