//! Which job submits next.

use std::{collections::BTreeSet, time::Duration};

use super::{JobId, Machine, job::State};

/// A job's place in line. The least goes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn {
    number: u64,
    is_first: bool,
}

/// Jobs go in the order of their last submits. A new job goes ahead of all but those that the
/// last new job overtook, so it starts at once, and a stream of them starves nobody.
#[derive(Debug, Default)]
pub(super) struct Turns {
    taken: u64,
    last_first: u64,
    /// The turns and slots of the jobs that have had a command buffer ready. One that no longer
    /// has is dropped when it comes to the front.
    line: BTreeSet<(Turn, usize)>,
}

impl Turns {
    pub(super) fn first(&self) -> Turn {
        Turn {
            number: self.last_first,
            is_first: true,
        }
    }

    pub(super) fn leave(&mut self, turn: Turn, job: JobId) {
        self.line.remove(&(turn, job.slot));
    }

    pub(super) fn take(&mut self, turn: &mut Turn, job: JobId) {
        self.leave(*turn, job);
        if turn.is_first {
            self.last_first = self.taken;
        }
        self.taken += 1;
        *turn = Turn {
            number: self.taken,
            is_first: false,
        };
    }
}

impl Machine {
    /// Puts the slot's job in line, if it has a command buffer ready.
    #[inline]
    pub(super) fn line_up(&mut self, slot: usize) {
        let job = &self.slots[slot].job;
        if matches!(job.state, State::Closed(_)) {
            self.turns.line.insert((job.turn, slot));
        }
    }

    /// The first in line of the jobs that have a command buffer ready.
    pub(crate) fn next_turn(&mut self, now: Duration) -> Option<JobId> {
        loop {
            let slot = &self.slots[self.turns.line.first()?.1];
            if matches!(slot.job.state, State::Closed(_)) && !slot.job.is_held(now) {
                return Some(slot.id);
            }
            self.turns.line.pop_first();
        }
    }
}
