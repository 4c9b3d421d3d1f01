//! Which job submits next.

use std::time::Duration;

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
}

impl Turns {
    pub(super) fn first(&self) -> Turn {
        Turn {
            number: self.last_first,
            is_first: true,
        }
    }

    pub(super) fn take(&mut self, turn: &mut Turn) {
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
    /// The first in line of the jobs that have a command buffer ready.
    pub(crate) fn next_turn(&self, now: Duration) -> Option<JobId> {
        let ready = self.slots.iter().filter(|slot| {
            let job = &slot.job;
            matches!(job.state, State::Closed(_)) && !job.is_held(now)
        });
        Some(ready.min_by_key(|slot| slot.job.turn)?.id)
    }
}
