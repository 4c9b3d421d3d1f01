//! Which job submits next.
//!
//! Each priority has a line, and the highest line goes first. Within a line jobs take turns, except
//! that short jobs may overtake, least served first. Every exception has a budget, so that nobody
//! starves. Times are seconds, and constants are in bounds.

use std::{collections::BTreeSet, time::Duration};

use qslice_coalesce::policy::Load;

use super::{
    JobId, Machine,
    buffers::Closed,
    duration,
    job::{State, Turn},
};
use crate::Priority;

/// A job counts as short until it has run for this long since it last waited for a result.
const SHORT: f64 = 3.0;
/// Short jobs may overtake by this much at a stretch. After that they get half the time.
const MOST_LEAD: f64 = 4.0;
/// A line that has been passed over for this long, and this many times, gets a turn.
const STARVED: (f64, u32) = (8.0, 8);
/// How long the queue may stay empty for a higher job's next batch, and at most in seconds.
const GRACE: (f64, f64) = (0.25, 4e-3);
/// The share of lower jobs' time that they may lose to such waits.
const WAIT_SHARE: f64 = 0.1;

/// The jobs of one priority that have had a command buffer ready, each with its slot. One that no
/// longer has is dropped when it comes to the front.
#[derive(Debug, Default)]
struct Line {
    /// Jobs go in the order of their last submits. A new job goes ahead of all but those that the
    /// last new job overtook, so it starts at once, and a stream of them starves nobody.
    in_turn: BTreeSet<(u64, usize)>,
    /// Those of them that may overtake, by the time that they have been served.
    short: BTreeSet<(Duration, u64, usize)>,
    /// How much more time short jobs have had than the long ones that waited for them.
    lead: f64,
    /// Since when higher lines have been going ahead of it, and how often.
    passed_over: Option<(f64, u32)>,
}

impl Line {
    fn first(&self, bound: f64) -> Option<usize> {
        let short = self.short.first().filter(|_| self.lead < MOST_LEAD * bound);
        short.map(|it| it.2).or(self.in_turn.first().map(|it| it.1))
    }

    fn leave(&mut self, turn: Turn, slot: usize) {
        if self.in_turn.remove(&(turn.number, slot)) {
            self.short.remove(&(turn.served, turn.number, slot));
            self.short.remove(&(Duration::ZERO, turn.number, slot));
        }
    }

    fn is_starved(&self, now: f64, bound: f64) -> bool {
        self.passed_over
            .is_some_and(|(since, times)| now - since >= STARVED.0 * bound && times >= STARVED.1)
    }
}

#[derive(Debug, Default)]
pub(super) struct Turns {
    lines: [Line; 3],
    taken: u64,
    last_first: u64,
    /// The job that took the last turn.
    latest: Option<JobId>,
    /// Whether a lower job has waited for that one's next batch.
    yielded: bool,
    /// The time that the queue has stood empty for higher jobs, and that work has not made up for.
    wasted: f64,
}

impl Turns {
    pub(super) fn first(&self) -> Turn {
        Turn {
            number: self.last_first + 1,
            ..Turn::default()
        }
    }
}

impl Machine {
    /// Sets which jobs this one goes ahead of, from its next command buffer on.
    pub(crate) fn set_priority(&mut self, job: JobId, priority: Priority) {
        self.change_turn(job, |turn| turn.priority = priority);
    }

    pub(crate) fn priority(&self, job: JobId) -> Priority {
        self.slots[job.slot].job.turn.priority
    }

    /// A job that has waited for its result is like a new one: its next work may be short.
    pub(super) fn begin_burst(&mut self, job: JobId) {
        self.change_turn(job, |turn| turn.served = Duration::ZERO);
        self.slots[job.slot].coalescer.end_burst();
    }

    fn change_turn(&mut self, job: JobId, change: impl FnOnce(&mut Turn)) {
        if self.slot(job).is_some() {
            self.leave_line(job.slot);
            change(&mut self.slots[job.slot].job.turn);
            self.line_up(job.slot);
        }
    }

    /// Puts the slot's job in line, if it has a command buffer ready.
    #[inline]
    pub(super) fn line_up(&mut self, slot: usize) {
        let job = &self.slots[slot].job;
        if let State::Closed(closed) = &job.state {
            let (turn, line) = (job.turn, &mut self.turns.lines[job.turn.priority as usize]);
            // A small read takes no time, and its job is waiting for it.
            let served = if closed.is_sized() {
                turn.served
            } else {
                Duration::ZERO
            };
            line.in_turn.insert((turn.number, slot));
            if served.as_secs_f64() < SHORT * self.controller.bound() {
                line.short.insert((served, turn.number, slot));
            }
        }
    }

    pub(super) fn leave_line(&mut self, slot: usize) {
        let turn = self.slots[slot].job.turn;
        self.turns.lines[turn.priority as usize].leave(turn, slot);
    }

    /// The job that goes next, of those that have a command buffer ready.
    pub(crate) fn next_turn(&mut self, now: Duration) -> Option<JobId> {
        let (bound, mut next) = (self.controller.bound(), None);
        for line in self.turns.lines.iter_mut().rev() {
            while let Some(index) = line.first(bound) {
                let slot = &self.slots[index];
                if matches!(slot.job.state, State::Closed(_)) && !slot.job.is_held(now) {
                    if line.is_starved(now.as_secs_f64(), bound) {
                        return Some(slot.id);
                    }
                    next = next.or(Some(slot.id));
                    break;
                }
                line.leave(slot.job.turn, index);
            }
        }
        next
    }

    /// Until when this job leaves the queue to a higher one that has nothing ready.
    ///
    /// A job that waits for its own batch, to size the next or to read a result, would otherwise find
    /// a lower job's batch ahead of it every time. Disk schedulers call this anticipation.
    pub(super) fn yields_until(&mut self, job: JobId, now: Duration) -> Option<Duration> {
        let (priority, bound) = (self.priority(job), self.controller.bound());
        let latest = &self.slot(self.turns.latest?)?.job;
        let goes_on = latest.frame.is_none() && latest.stop().is_none() && !latest.is_paused();
        if latest.turn.priority <= priority
            || !goes_on
            || self.turns.wasted >= bound
            || self.turns.lines[priority as usize].is_starved(now.as_secs_f64(), bound)
        {
            return None;
        }
        let until = if self.in_flight.is_empty() {
            self.in_flight.last_completion + duration((GRACE.0 * bound).min(GRACE.1))
        } else {
            Duration::MAX
        };
        self.turns.yielded |= until > now;
        (until > now).then_some(until)
    }

    /// A job's buffer is about to join those in flight.
    pub(super) fn take_turn(&mut self, closed: &Closed, now: Duration) {
        let (job, bound) = (closed.job, self.controller.bound());
        let cost = match closed.load {
            Load::Predicted(cost) => cost.mean.min(MOST_LEAD * bound),
            // Under a fixed rule every batch counts as a usual one under a bound.
            _ if closed.is_sized() => bound / 2.0,
            _ => 0.0,
        };
        let turns = &mut self.turns;
        let turn = &mut self.slots[job.slot].job.turn;
        let (lower, rest) = turns.lines.split_at_mut(turn.priority as usize);
        let line = &mut rest[0];
        // Buffers that cost nothing must use up the lead too.
        let step = cost.max(bound / 64.0);
        let overtakes = line.in_turn.first().is_some_and(|it| it.1 != job.slot);
        let short_before = line.short.len();
        line.leave(*turn, job.slot);
        let is_short_among_long =
            line.short.len() < short_before && line.in_turn.len() > line.short.len();
        let change = if overtakes || is_short_among_long {
            step
        } else {
            -step
        };
        line.lead = (line.lead + change).min(2.0 * MOST_LEAD * bound).max(0.0);
        line.passed_over = None;

        let mut others_wait = false;
        for line in lower {
            let (since, times) = line.passed_over.unwrap_or((now.as_secs_f64(), 0));
            line.passed_over =
                (!line.in_turn.is_empty()).then_some((since, times.saturating_add(1)));
            others_wait |= line.passed_over.is_some();
        }
        turns.latest = Some(job);
        if std::mem::take(&mut turns.yielded) && self.in_flight.is_empty() {
            let idle = now
                .saturating_sub(self.in_flight.last_completion)
                .as_secs_f64();
            turns.wasted += idle.min(GRACE.1) + self.controller.queue.delay.fixed;
        }
        let earned = if others_wait { cost } else { WAIT_SHARE * cost };
        turns.wasted = (turns.wasted - earned).min(2.0 * bound).max(0.0);

        if turn.number % 2 == 1 {
            turns.last_first = turns.taken;
        }
        turns.taken += 2;
        (turn.number, turn.served) = (turns.taken, turn.served + duration(cost));
    }
}
