//! The part of the backlog that belongs to one of a wrapped device's two queues.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    thread::Thread,
};

use qslice_drain::{JobId, PauseToken};

use super::{command::Work, mapping::MapRequest};
use crate::wrap::resource::QueueId;

/// What happens once an entry is done.
pub(super) enum Waiter {
    Map(Arc<MapRequest>),
    /// qslice's own, which runs on any thread.
    Destroy(Box<dyn FnOnce() + Send>),
    /// The program's, which runs in one of its polls or submits.
    Callback(Box<dyn FnOnce() + Send>),
}

/// A submit or a write.
pub(super) struct Entry {
    pub(super) number: u64,
    /// The entry of the other queue that must reach the real queue first, or zero.
    pub(super) after: u64,
    pub(super) bytes: u64,
    pub(super) work: Work,
}

/// The job that replays a lane, and its thread.
pub(super) struct Replayer {
    pub(super) job: JobId,
    pub(super) pause: PauseToken,
    pub(super) thread: Thread,
}

pub(super) struct Lane {
    pub(super) entries: VecDeque<Entry>,
    pub(super) bytes: u64,
    /// A caller waits once the entries hold about this many bytes, until half of that is left.
    pub(super) most_bytes: u64,
    /// The latest entry, and the latest that was left for replay.
    pub(super) last: u64,
    pub(super) last_held: u64,
    /// Replay goes this far. As in wgpu, a write waits for the next submit, or a map.
    pub(super) wanted: u64,
    /// The latest entry that the real queue is known to have, and the latest that is done.
    pub(super) sent: u64,
    pub(super) done: u64,
    /// By the entry that they wait for, and then in the order of their calls. Each has the entry of the other
    /// queue that it waits for next, or zero.
    pub(super) waiting: BTreeMap<u64, Vec<(Waiter, u64)>>,
    pub(super) is_replay_idle: bool,
    pub(super) replayer: Option<Replayer>,
}

impl Lane {
    pub(super) fn new(queue: QueueId) -> Self {
        let start = queue.start();
        Self {
            entries: VecDeque::new(),
            bytes: 0,
            most_bytes: match queue {
                QueueId::Own => 64 << 20,
                // Its caller is often the thread that draws, and hands over a long job at once.
                QueueId::Background => 512 << 20,
            },
            last: start,
            last_held: start,
            wanted: start,
            sent: start,
            done: start,
            waiting: BTreeMap::new(),
            is_replay_idle: false,
            replayer: None,
        }
    }

    pub(super) fn want(&mut self, number: u64) {
        if number > self.wanted {
            self.wanted = number;
            if self.is_replay_idle && self.last_held > self.done {
                self.reconsider();
            }
        }
    }

    /// Has replay ask for its next entry again.
    pub(super) fn reconsider(&mut self) {
        self.is_replay_idle = false;
        self.replayer.iter().for_each(|it| it.thread.unpark());
    }

    pub(super) fn has_room(&self) -> bool {
        self.bytes <= self.most_bytes / 2
    }

    pub(super) fn set_paused(&mut self, is_paused: bool) {
        match &self.replayer {
            Some(replayer) if is_paused => replayer.pause.pause(),
            Some(replayer) => replayer.pause.resume(),
            None => {}
        }
        self.reconsider();
    }

    pub(super) fn is_paused(&self) -> bool {
        self.replayer.iter().any(|it| it.pause.is_paused())
    }

    /// Gives the waiters that this frees.
    pub(super) fn set_done(&mut self, number: u64) -> impl Iterator<Item = (Waiter, u64)> + use<> {
        (self.sent, self.done) = (self.sent.max(number), self.done.max(number));
        let later = self.waiting.split_off(&(self.done + 1));
        let due = std::mem::replace(&mut self.waiting, later);
        due.into_values().flatten()
    }
}
