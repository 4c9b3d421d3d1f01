//! The submits and writes that a wrapped device's two queues have taken, in order, and all that waits for them.
//!
//! Each queue numbers its entries, and a submit's number is its submission index. An entry waits for the latest earlier one
//! of the other queue that uses the same resource, unless both only read it.

use std::{
    collections::VecDeque,
    fmt,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    thread,
    time::Instant,
};

use parking_lot::{Condvar, Mutex, MutexGuard};
use qslice_drain::{Error, JobId, PauseToken};

use super::{
    command::Work,
    lane::{Entry, Lane, Replayer, Waiter},
    on_wgpu::SharedScheduler,
};
use crate::wrap::{
    resource::{PerQueue, QueueId, Resource},
    uses::Use,
};

/// What the program has asked of its queues.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub(super) is_device_paused: bool,
    pub(super) is_background_paused: bool,
    pub(super) background_duty: f64,
}

struct State {
    lanes: PerQueue<Lane>,
    settings: Settings,
    /// The latest background entry that the device's own queue waits for.
    needed: u64,
    /// Those whose entries are done, and whose callback has not run.
    due: VecDeque<Waiter>,
    is_closed: bool,
    is_destroyed: bool,
    error: Option<Error>,
}

pub(super) struct Backlog {
    state: Mutex<State>,
    scheduler: SharedScheduler,
    became_sent: Condvar,
    became_short: Condvar,
    /// The dispatches of the own queue's entries up to this one are dropped.
    discarded: AtomicU64,
    /// Set once the device has configured a surface. Its own queue then holds only what must wait for the other.
    has_surface: AtomicBool,
}

#[allow(
    clippy::large_enum_variant,
    reason = "it is returned, and never stored"
)]
pub(super) enum Pushed {
    Held(u64),
    /// The caller gives it to the real queue, and then calls [`Backlog::set_sent`].
    Direct(u64, Work),
}

#[allow(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub(super) enum Next {
    Entry(Entry),
    Nothing,
    Closed,
    Failed(Error),
}

/// The program's side.
impl Backlog {
    pub(super) fn new(scheduler: &SharedScheduler) -> Self {
        Self {
            state: Mutex::new(State {
                lanes: PerQueue(QueueId::BOTH.map(Lane::new)),
                settings: Settings {
                    is_device_paused: false,
                    is_background_paused: false,
                    background_duty: 1.0,
                },
                needed: 0,
                due: VecDeque::new(),
                is_closed: false,
                is_destroyed: false,
                error: None,
            }),
            scheduler: scheduler.clone(),
            became_sent: Condvar::new(),
            became_short: Condvar::new(),
            discarded: 0.into(),
            has_surface: false.into(),
        }
    }

    /// Waits until the queue has room, unless the thread can't.
    pub(super) fn wait_for_room(&self, queue: QueueId, can_wait: impl FnOnce() -> bool) {
        let is_full = |lane: &Lane| lane.bytes > lane.most_bytes;
        if is_full(&self.state.lock().lanes[queue]) && can_wait() {
            let mut state = self.state.lock();
            let lane = &mut state.lanes[queue];
            lane.want(lane.last);
            self.became_short
                .wait_while(&mut state, |state| !state.lanes[queue].has_room());
        }
    }

    /// Adds an entry and gives its number, or says which of its resources isn't available.
    pub(super) fn push(
        &self,
        queue: QueueId,
        work: Work,
        may_be_direct: bool,
    ) -> Result<Pushed, String> {
        let mut state = self.state.lock();
        work.check_available()?;
        let (number, mut after, mut kept_alive) = (state.lanes[queue].last + 1, 0, 0_u64);
        work.for_each_use(|it| {
            // The entry may be all that keeps a new resource alive.
            if it.resource.is_unused() {
                kept_alive = kept_alive.saturating_add(it.resource.size);
            }
            after = after.max(it.latest_conflict(queue.other()));
            it.record(queue, number);
        });
        let is_direct = may_be_direct && self.is_clear(&state, after);
        self.need(&mut state, queue.other(), after);
        let (has_failed, lane) = (state.error.is_some(), &mut state.lanes[queue]);
        lane.last = number;
        if !is_direct {
            lane.last_held = number;
        }
        if matches!(work, Work::Submit(_)) {
            lane.want(number);
        }
        if has_failed {
            (lane.sent, lane.done) = (number, number);
        } else if is_direct {
            return Ok(Pushed::Direct(number, work));
        } else {
            // The program most likely holds its resources too, so they alone never make it wait.
            let own = work.bytes();
            let bytes = own + kept_alive.min(lane.most_bytes.saturating_sub(own));
            lane.bytes += bytes;
            lane.entries.push_back(Entry {
                number,
                after,
                bytes,
                work,
            });
        }
        Ok(Pushed::Held(number))
    }

    /// Whether the own queue may go straight to the real one, with work that comes after this background entry.
    fn is_clear(&self, state: &State, after: u64) -> bool {
        let PerQueue([own, background]) = &state.lanes;
        // Only replay passes marks on.
        self.discarded() == 0
            && own.last_held <= own.done
            && after <= background.sent
            && state.error.is_none()
            && !state.is_closed
    }

    pub(super) fn may_write_directly(&self, queue: QueueId, target: &Use) -> bool {
        let after = || target.latest_conflict(QueueId::Background);
        queue == QueueId::Own && self.has_surface() && self.is_clear(&self.state.lock(), after())
    }

    /// The other queue waits for this entry.
    fn need(&self, state: &mut State, queue: QueueId, number: u64) {
        state.lanes[queue].want(number);
        let was_urgent = state.is_urgent();
        if queue == QueueId::Background && number > state.needed.max(state.lanes[queue].done) {
            state.needed = number;
            state.lanes[queue].reconsider();
            if !was_urgent {
                self.apply_settings(state);
            }
        }
    }

    pub(super) fn settings(&self) -> Settings {
        self.state.lock().settings
    }

    pub(super) fn change_settings(&self, change: impl FnOnce(&mut Settings)) {
        let mut state = self.state.lock();
        change(&mut state.settings);
        self.apply_settings(&mut state);
    }

    /// Frames are never paused, and neither is the background work that they wait for: the thread that would end the
    /// pause is often the one that draws.
    fn apply_settings(&self, state: &mut State) {
        let (settings, is_urgent) = (state.settings, state.is_urgent());
        let is_own_paused = settings.is_device_paused && !self.has_surface();
        let is_background_paused = is_own_paused || (state.holds_background() && !is_urgent);
        let PerQueue([own, background]) = &mut state.lanes;
        own.set_paused(is_own_paused);
        background.set_paused(is_background_paused);
        if let Some(replayer) = &background.replayer {
            let duty = (!is_urgent).then_some(settings.background_duty);
            self.scheduler.inner.set_background(replayer.job, duty);
        }
    }

    #[inline]
    pub(super) fn has_surface(&self) -> bool {
        self.has_surface.load(Relaxed)
    }

    pub(super) fn add_surface(&self) {
        if !self.has_surface.swap(true, Relaxed) {
            self.change_settings(|_| {});
        }
    }

    pub(super) fn add_replayer(&self, queue: QueueId, replayer: Replayer) {
        let mut state = self.state.lock();
        state.lanes[queue].replayer = Some(replayer);
        self.apply_settings(&mut state);
    }

    /// The job of a queue that has been asked for, and its pause.
    pub(super) fn job(&self, queue: QueueId) -> Option<(JobId, PauseToken)> {
        let state = self.state.lock();
        let replayer = state.lanes[queue].replayer.as_ref()?;
        Some((replayer.job, replayer.pause.clone()))
    }

    pub(super) fn is_replay_thread(&self) -> bool {
        let state = self.state.lock();
        let mut replayers = state.lanes.0.iter().flat_map(|lane| &lane.replayer);
        replayers.any(|it| it.thread.id() == thread::current().id())
    }

    /// Marks a resource as mapped or destroyed, which bars later entries, and waits for the earlier ones.
    pub(super) fn after_last_use(&self, resource: &Resource, waiter: Waiter) {
        let mut state = self.state.lock();
        let [own, background] = QueueId::BOTH.map(|queue| resource.last_use(queue));
        if matches!(waiter, Waiter::Map(_)) {
            resource.is_mapped.store(true, Relaxed);
            state.lanes[QueueId::Own].want(own);
            state.lanes[QueueId::Background].want(background);
        } else {
            resource.is_destroyed.store(true, Relaxed);
        }
        let free = state.park((waiter, background), own);
        self.release(state, free);
    }

    pub(super) fn after_last_submit(&self, queue: QueueId, waiter: Waiter) {
        let mut state = self.state.lock();
        let number = state.lanes[queue].wanted;
        let free = state.park((waiter, 0), number);
        self.release(state, free);
    }

    /// Bars later entries from a surface's texture, and gives the earlier ones, which are now wanted at once.
    pub(super) fn retire(&self, resource: &Resource) -> [u64; 2] {
        let mut state = self.state.lock();
        resource.is_destroyed.store(true, Relaxed);
        QueueId::BOTH.map(|queue| {
            self.need(&mut state, queue, resource.last_use(queue));
            resource.last_use(queue)
        })
    }

    /// Calls to the real device are made once the lock is released.
    fn release(
        &self,
        mut state: MutexGuard<'_, State>,
        waiters: impl IntoIterator<Item = (Waiter, u64)>,
    ) {
        let (mut calls, can_map) = (
            Vec::<Box<dyn FnOnce()>>::new(),
            state.error.is_none() && !state.is_destroyed,
        );
        for (waiter, next) in waiters {
            match state.park((waiter, 0), next).map(|(waiter, _)| waiter) {
                None => {}
                Some(Waiter::Destroy(destroy)) => calls.push(destroy),
                Some(waiter @ Waiter::Callback(_)) => state.due.push_back(waiter),
                Some(Waiter::Map(request)) => {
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

    /// For each queue, the number of the latest entry that was submitted, and that of the latest entry that is done.
    pub(super) fn submitted_and_done(&self) -> PerQueue<(u64, u64)> {
        let state = self.state.lock();
        PerQueue(state.lanes.0.each_ref().map(|it| (it.wanted, it.done)))
    }

    /// The latest entry of a queue that the real queue has.
    pub(super) fn sent(&self, queue: QueueId) -> u64 {
        self.state.lock().lanes[queue].sent
    }

    /// Waits until the real queue has this entry. One that was replayed is then done too. Gives whether it is done.
    pub(super) fn wait_until_sent(&self, number: u64, deadline: Option<Instant>) -> bool {
        let (mut state, queue) = (self.state.lock(), QueueId::of(number));
        let is_pending = |state: &mut State| state.lanes[queue].sent < number;
        match deadline {
            Some(deadline) => drop(
                self.became_sent
                    .wait_while_until(&mut state, is_pending, deadline),
            ),
            None => self.became_sent.wait_while(&mut state, is_pending),
        }
        state.lanes[queue].done >= number
    }

    pub(super) fn discard(&self) {
        let own = &mut self.state.lock().lanes[QueueId::Own];
        self.discarded.store(own.last, Relaxed);
        own.reconsider();
    }

    /// Whether a discard may yet mark the resource.
    pub(super) fn may_drop_use_of(&self, resource: &Resource) -> bool {
        let done = self.state.lock().lanes[QueueId::Own].done;
        done < self.discarded().min(resource.last_use(QueueId::Own))
    }

    /// Fails the maps from now on, and has replay find that its job was cancelled.
    pub(super) fn destroy(&self) {
        self.state.lock().is_destroyed = true;
        self.close();
    }

    /// Lets replay end once all is done.
    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        for lane in &mut state.lanes.0 {
            lane.wanted = lane.last;
            lane.reconsider();
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }

    pub(super) fn is_paused(&self, queue: QueueId) -> bool {
        self.state.lock().lanes[queue].is_paused()
    }

    pub(super) fn error(&self) -> Option<Error> {
        self.state.lock().error.clone()
    }
}

/// The side of whoever gives the work to the real queue.
impl Backlog {
    /// `replayed` is the bytes of the entry that was taken before.
    pub(super) fn next(&self, queue: QueueId, replayed: u64) -> Next {
        let mut state = self.state.lock();
        if let Some(error) = &state.error {
            return Next::Failed(error.clone());
        }
        state.lanes[queue].bytes -= replayed;
        let lane = &state.lanes[queue];
        if lane.has_room() {
            self.became_short.notify_all();
        }
        let is_next = lane.entries.front().is_some_and(|entry| {
            // A paused job may still fill its next batch, and neither a discard nor a frame could take that back.
            let is_held = || match queue {
                QueueId::Own => {
                    entry.number > self.discarded()
                        && entry.work.has_dispatches()
                        && lane.is_paused()
                }
                QueueId::Background => entry.number > state.needed && state.holds_background(),
            };
            // Writes that came while a caller waited for room must not keep it waiting.
            (entry.number <= lane.wanted || !lane.has_room())
                && entry.after <= state.lanes[queue.other()].sent
                && (state.is_closed || !is_held())
        });
        let (is_closed, lane) = (state.is_closed, &mut state.lanes[queue]);
        match is_next.then(|| lane.entries.pop_front()).flatten() {
            Some(entry) => Next::Entry(entry),
            None if is_closed && lane.entries.is_empty() => Next::Closed,
            None => {
                lane.is_replay_idle = true;
                Next::Nothing
            }
        }
    }

    /// Whether `next` has something new to say since it gave `Nothing`.
    pub(super) fn has_news(&self, queue: QueueId) -> bool {
        !self.state.lock().lanes[queue].is_replay_idle
    }

    pub(super) fn is_destroyed(&self) -> bool {
        self.state.lock().is_destroyed
    }

    /// The latest entry whose dispatches are dropped, or zero.
    #[inline]
    pub(super) fn discarded(&self) -> u64 {
        self.discarded.load(Relaxed)
    }

    pub(super) fn set_sent(&self, number: u64) {
        self.advance(&mut self.state.lock(), number);
    }

    fn advance(&self, state: &mut State, number: u64) {
        let queue = QueueId::of(number);
        let before = state.lanes[queue].sent;
        state.lanes[queue].sent = before.max(number);
        let other = &mut state.lanes[queue.other()];
        let is_freed = |entry: &Entry| before < entry.after && entry.after <= number;
        if other.entries.front().is_some_and(is_freed) {
            other.reconsider();
        }
        self.became_sent.notify_all();
    }

    pub(super) fn set_done(&self, number: u64) {
        let mut state = self.state.lock();
        let was_urgent = state.is_urgent();
        self.advance(&mut state, number);
        let free = state.lanes[QueueId::of(number)].set_done(number);
        if was_urgent && !state.is_urgent() {
            self.apply_settings(&mut state);
        }
        self.release(state, free);
    }

    /// Nothing more runs. As on a lost device, all counts as done and maps fail. The first error stands.
    pub(super) fn fail(&self, error: Error) {
        let mut state = self.state.lock();
        state.error.get_or_insert(error);
        let (mut entries, mut free) = (Vec::new(), Vec::new());
        for lane in &mut state.lanes.0 {
            entries.push(std::mem::take(&mut lane.entries));
            lane.bytes = 0;
            free.extend(lane.set_done(lane.last));
            lane.reconsider();
        }
        self.became_short.notify_all();
        self.became_sent.notify_all();
        self.release(state, free);
    }
}

impl State {
    fn is_urgent(&self) -> bool {
        self.needed > self.lanes[QueueId::Background].done
    }

    fn holds_background(&self) -> bool {
        self.settings.is_device_paused || self.settings.is_background_paused
    }

    /// Keeps a waiter until this entry is done, or gives it back if that is so already.
    fn park(&mut self, waiter: (Waiter, u64), number: u64) -> Option<(Waiter, u64)> {
        let lane = &mut self.lanes[QueueId::of(number)];
        if number <= lane.done {
            return Some(waiter);
        }
        lane.waiting.entry(number).or_default().push(waiter);
        None
    }
}

impl fmt::Debug for Backlog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backlog").finish_non_exhaustive()
    }
}
