use std::time::Duration;

use crate::{Every, Pace, Rest};

/// A year is as good as for ever, and leaves room for arithmetic.
const LONGEST: Duration = Duration::from_secs(365 * 86_400);

/// The idle that was asked for, and the idle that happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Idle {
    /// How many idles began.
    pub count: u64,
    /// The sum of their requested lengths.
    pub requested: Duration,
    /// The sum of their real lengths, each from the drain until work went on. A sleep that
    /// runs long adds to it, and a cancel cuts it short.
    pub observed: Duration,
}

/// Follows a [`Pace`].
///
/// Idle is paid before the next batch, so none follows the last one. Its clock starts at the
/// drain, so whatever the host does in between is not added to it.
#[derive(Clone, Debug)]
pub struct Pacer {
    pace: Pace,
    /// The batches, first submit and busy time since the last idle.
    batches: u64,
    began: Option<Duration>,
    busy: Duration,
    busy_since: Option<Duration>,
    drained_at: Duration,
    /// How long the queue had already been empty when this job began.
    rested: Duration,
    idle_end: Option<Duration>,
    idle: Idle,
}

impl Pacer {
    /// A pacer that owes no idle.
    pub fn new(pace: Pace) -> Self {
        Self {
            pace,
            batches: 0,
            began: None,
            busy: Duration::ZERO,
            busy_since: None,
            drained_at: Duration::ZERO,
            rested: Duration::ZERO,
            idle_end: None,
            idle: Idle::default(),
        }
    }

    /// A batch was submitted.
    pub fn submitted(&mut self, now: Duration) {
        self.batches += 1;
        self.began.get_or_insert(now);
        self.busy_since.get_or_insert(now);
    }

    /// The last outstanding batch completed, so the queue is empty.
    pub fn drained(&mut self, now: Duration) {
        if let Some(since) = self.busy_since.take() {
            self.busy = self.busy.saturating_add(now.saturating_sub(since));
            (self.drained_at, self.rested) = (now, Duration::ZERO);
        }
    }

    /// The last drain was noticed late, and the queue had probably been empty for `time` by
    /// then. A duty cycle counts that as idle already paid. A fixed idle is paid in full.
    pub fn was_empty_for(&mut self, time: Duration) {
        if let Rest::Duty(_) = self.pace.rest() {
            self.busy = self.busy.saturating_sub(time);
            self.rested += time.min(LONGEST);
        }
    }

    /// Whether the queue must drain and idle before the next batch.
    pub fn is_due(&self, now: Duration) -> bool {
        self.pace.rests()
            && self.began.is_some_and(|began| match self.pace.every() {
                Every::Batches(count) => self.batches >= count,
                Every::Time(interval) => now.saturating_sub(began) >= interval,
            })
    }

    /// The moment until which the drained queue stays empty, or `None` once the next batch
    /// may begin. Call it only when there is a next batch: the first call counts the idle.
    pub fn idle_until(&mut self, now: Duration) -> Option<Duration> {
        if self.idle_end.is_none() && self.is_due(now) {
            let length = match self.pace.rest() {
                Rest::Fixed(length) => length,
                Rest::Duty(share) => {
                    Duration::try_from_secs_f64(self.busy.as_secs_f64() * (1.0 - share) / share)
                        .unwrap_or(Duration::MAX)
                }
            };
            let length = length.saturating_sub(self.rested).min(LONGEST);
            self.idle.count += 1;
            self.idle.requested = self.idle.requested.saturating_add(length);
            self.idle_end = Some(self.drained_at.saturating_add(length));
        }
        if self.idle_end.is_some_and(|end| now >= end) {
            self.end_idle(now);
        }
        self.idle_end
    }

    /// Ends an idle at once, as a cancel does. It does nothing between idles.
    pub fn end_idle(&mut self, now: Duration) {
        if self.idle_end.take().is_some() {
            self.idle.observed += now.saturating_sub(self.drained_at);
            self.reset();
        }
    }

    /// Starts the idle count of a new job.
    ///
    /// A fixed idle by batch count stands between the batches of one job, so it starts afresh.
    /// A duty cycle and a timed interval are rates, which hold over a run of short jobs too.
    /// Time that the queue has stood empty since counts as paid, and is in no job's count.
    pub fn next_job(&mut self, now: Duration) {
        self.rested += now.saturating_sub(self.drained_at);
        self.drained_at = self.drained_at.max(now);
        self.idle = Idle::default();
        self.idle_end = None;
        if let (Rest::Fixed(_), Every::Batches(_)) = (self.pace.rest(), self.pace.every()) {
            self.reset();
        }
    }

    /// The idle of this job so far.
    pub fn idle(&self) -> Idle {
        self.idle
    }

    fn reset(&mut self) {
        (self.batches, self.began, self.busy) = (0, None, Duration::ZERO);
    }
}
