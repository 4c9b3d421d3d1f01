//! The submits and writes that a wrapped queue has taken, in order, and all that waits for them.
//!
//! Entries are numbered from 1. A submit's number is its submission index.

use std::{
    collections::{BTreeMap, VecDeque},
    fmt,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread::{self, Thread},
    time::Instant,
};

use parking_lot::{Condvar, Mutex, MutexGuard};
use qslice_drain::{Error, PauseToken};

use super::{command::Work, mapping::MapRequest};
use crate::resource::Resource;

/// A caller waits once the entries hold about this many bytes, until half of that is left.
const MOST_BYTES: u64 = 64 << 20;

/// What happens once an entry is done.
pub(super) enum Waiter {
    Map(Arc<MapRequest>),
    /// qslice's own, which runs on any thread.
    Destroy(Box<dyn FnOnce() + Send>),
    /// The program's, which runs in one of its polls or submits.
    Callback(Box<dyn FnOnce() + Send>),
}

#[derive(Default)]
struct State {
    /// With their numbers and their bytes.
    entries: VecDeque<(u64, u64, Work)>,
    bytes: u64,
    last: u64,
    /// Replay goes this far. As in wgpu, a write waits for the next submit, or a map.
    wanted: u64,
    done: u64,
    /// By the entry that they wait for, and then in the order of their calls.
    waiting: BTreeMap<u64, Vec<Waiter>>,
    /// Those whose entry is done, and whose callback has not run.
    due: VecDeque<Waiter>,
    is_replay_idle: bool,
    is_closed: bool,
    is_destroyed: bool,
    error: Option<Error>,
}

#[derive(Default)]
pub(super) struct Backlog {
    state: Mutex<State>,
    became_done: Condvar,
    became_short: Condvar,
    /// The dispatches of entries up to this one are dropped.
    discarded: AtomicU64,
    pub(super) replay_thread: OnceLock<Thread>,
}

#[allow(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub(super) enum Next {
    Entry { number: u64, bytes: u64, work: Work },
    Nothing,
    Closed,
}

/// The program's side.
impl Backlog {
    /// Waits until the backlog has room, unless the thread can't.
    pub(super) fn wait_for_room(&self, can_wait: impl FnOnce() -> bool) {
        let mut state = self.state.lock();
        if state.bytes > MOST_BYTES && can_wait() {
            let last = state.last;
            self.want(&mut state, last);
            self.became_short
                .wait_while(&mut state, |state| state.bytes > MOST_BYTES / 2);
        }
    }

    /// Adds an entry and gives its number, or says which of its resources isn't available.
    pub(super) fn push(&self, work: Work) -> Result<u64, String> {
        let mut state = self.state.lock();
        work.check_available()?;
        let (number, mut kept_alive) = (state.last + 1, 0_u64);
        work.for_each_resource(|resource| {
            // The entry may be all that keeps a new resource alive.
            if resource.last_use.load(Relaxed) == 0 {
                kept_alive = kept_alive.saturating_add(resource.size);
            }
            resource.last_use.store(number, Relaxed);
        });
        state.last = number;
        if matches!(work, Work::Submit(_)) {
            self.want(&mut state, number);
        }
        if state.error.is_some() {
            state.done = number;
        } else {
            // The program most likely holds its resources too, so they alone never make it wait.
            let own = work.bytes();
            let bytes = own + kept_alive.min(MOST_BYTES.saturating_sub(own));
            state.bytes += bytes;
            state.entries.push_back((number, bytes, work));
        }
        Ok(number)
    }

    fn want(&self, state: &mut State, number: u64) {
        if number > state.wanted {
            state.wanted = number;
            if std::mem::take(&mut state.is_replay_idle) {
                self.wake_replay();
            }
        }
    }

    fn wake_replay(&self) {
        self.replay_thread.get().map(Thread::unpark);
    }

    pub(super) fn is_replay_thread(&self) -> bool {
        self.replay_thread.get().map(Thread::id) == Some(thread::current().id())
    }

    /// Marks a resource as mapped or destroyed, which bars later entries, and waits for the earlier ones.
    pub(super) fn after_last_use(&self, resource: &Resource, waiter: Waiter) {
        let mut state = self.state.lock();
        let number = resource.last_use.load(Relaxed);
        if matches!(waiter, Waiter::Map(_)) {
            resource.is_mapped.store(true, Relaxed);
            self.want(&mut state, number);
        } else {
            resource.is_destroyed.store(true, Relaxed);
        }
        self.after(state, number, waiter);
    }

    pub(super) fn after_last_submit(&self, waiter: Waiter) {
        let state = self.state.lock();
        let number = state.wanted;
        self.after(state, number, waiter);
    }

    fn after(&self, mut state: MutexGuard<'_, State>, number: u64, waiter: Waiter) {
        if number <= state.done {
            self.release(state, vec![waiter]);
        } else {
            state.waiting.entry(number).or_default().push(waiter);
        }
    }

    /// Calls to the real device are made once the lock is released.
    fn release(&self, mut state: MutexGuard<'_, State>, waiters: Vec<Waiter>) {
        let (mut calls, can_map) = (
            Vec::<Box<dyn FnOnce()>>::new(),
            state.error.is_none() && !state.is_destroyed,
        );
        for waiter in waiters {
            match waiter {
                Waiter::Destroy(destroy) => calls.push(destroy),
                Waiter::Callback(_) => state.due.push_back(waiter),
                Waiter::Map(request) => {
                    state.due.push_back(Waiter::Map(request.clone()));
                    calls.push(Box::new(move || request.start(can_map)));
                }
            }
        }
        drop(state);
        calls.into_iter().for_each(|call| call());
    }

    /// The waiters whose callbacks can run now, in order, and whether a map holds up the others.
    pub(super) fn take_due(&self) -> (Vec<Waiter>, bool) {
        let mut state = self.state.lock();
        let is_ready =
            |waiter: &&Waiter| !matches!(waiter, Waiter::Map(request) if !request.is_answered());
        let ready = state.due.iter().take_while(is_ready).count();
        (state.due.drain(..ready).collect(), !state.due.is_empty())
    }

    /// The number of the latest entry that was submitted, and that of the latest entry that is done.
    pub(super) fn submitted_and_done(&self) -> (u64, u64) {
        let state = self.state.lock();
        (state.wanted, state.done)
    }

    pub(super) fn wait_until_done(&self, number: u64, deadline: Option<Instant>) {
        let (mut state, is_pending) = (self.state.lock(), |state: &mut State| state.done < number);
        match deadline {
            Some(deadline) => drop(
                self.became_done
                    .wait_while_until(&mut state, is_pending, deadline),
            ),
            None => self.became_done.wait_while(&mut state, is_pending),
        }
    }

    pub(super) fn discard(&self) {
        self.discarded.store(self.state.lock().last, Relaxed);
        self.reconsider();
    }

    /// Has replay ask for its next entry again, as it must after a discard or the end of a pause.
    pub(super) fn reconsider(&self) {
        self.state.lock().is_replay_idle = false;
        self.wake_replay();
    }

    /// Whether a discard may yet mark the resource.
    pub(super) fn may_drop_use_of(&self, resource: &Resource) -> bool {
        self.state.lock().done < self.discarded().min(resource.last_use.load(Relaxed))
    }

    /// Fails the maps from now on, and has replay find that its job was cancelled.
    pub(super) fn destroy(&self) {
        self.state.lock().is_destroyed = true;
        self.close();
    }

    /// Lets replay end once all is done.
    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        (state.is_closed, state.wanted) = (true, state.last);
        self.wake_replay();
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }

    pub(super) fn error(&self) -> Option<Error> {
        self.state.lock().error.clone()
    }
}

/// The replay thread's side.
impl Backlog {
    /// `replayed` is the bytes of the entry that was taken before.
    pub(super) fn next(&self, replayed: u64, pause: &PauseToken) -> Next {
        let mut state = self.state.lock();
        state.bytes -= replayed;
        if state.bytes <= MOST_BYTES / 2 {
            self.became_short.notify_all();
        }
        // Writes that came while a caller waited for room must not keep it waiting.
        let is_wanted = state.has_wanted_entry() || state.bytes > MOST_BYTES / 2;
        // A paused job may still fill its next batch, and a discard could not take that back.
        let is_held = |(number, _, work): &(u64, u64, Work)| {
            *number > self.discarded() && work.has_dispatches() && pause.is_paused()
        };
        let is_next = is_wanted && (state.is_closed || !state.entries.front().is_some_and(is_held));
        match is_next.then(|| state.entries.pop_front()).flatten() {
            Some((number, bytes, work)) => Next::Entry {
                number,
                bytes,
                work,
            },
            None if state.is_closed => Next::Closed,
            None => {
                state.is_replay_idle = true;
                Next::Nothing
            }
        }
    }

    /// Whether `next` has something new to say since it gave `Nothing`.
    pub(super) fn has_news(&self) -> bool {
        let state = self.state.lock();
        !state.is_replay_idle || state.is_closed
    }

    pub(super) fn is_destroyed(&self) -> bool {
        self.state.lock().is_destroyed
    }

    /// The latest entry whose dispatches are dropped, or zero.
    #[inline]
    pub(super) fn discarded(&self) -> u64 {
        self.discarded.load(Relaxed)
    }

    pub(super) fn set_done(&self, number: u64) {
        self.finish(self.state.lock(), number);
    }

    /// Nothing more runs. As on a lost device, all counts as done and maps fail.
    pub(super) fn fail(&self, error: Error) {
        let mut state = self.state.lock();
        let (_entries, last) = (std::mem::take(&mut state.entries), state.last);
        (state.error, state.bytes) = (Some(error), 0);
        self.became_short.notify_all();
        self.finish(state, last);
    }

    fn finish(&self, mut state: MutexGuard<'_, State>, number: u64) {
        state.done = number;
        let later = state.waiting.split_off(&(number + 1));
        let due = std::mem::replace(&mut state.waiting, later);
        self.release(state, due.into_values().flatten().collect());
        self.became_done.notify_all();
    }
}

impl State {
    fn has_wanted_entry(&self) -> bool {
        self.entries
            .front()
            .is_some_and(|(number, ..)| *number <= self.wanted)
    }
}

impl fmt::Debug for Backlog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backlog").finish_non_exhaustive()
    }
}
