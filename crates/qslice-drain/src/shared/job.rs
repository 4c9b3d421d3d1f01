//! A job's side of a shared machine.

use std::{
    sync::Arc,
    task::{Poll, Waker},
    time::Duration,
};

use atomic_waker::AtomicWaker;

use super::{DriverOwner, SharedScheduler};
use crate::{
    CancelToken, Error, JobId, Machine, Position, Progress, Step, WorkQueue, job_local::JobLocal,
    pause::PauseWatch,
};

/// A task that never has to wait still lets others run, this many times in each bound. In a
/// browser, completions and clicks arrive only then.
const YIELDS: u32 = 4;

pub(crate) struct SharedJob<Q: WorkQueue> {
    owner: Arc<DriverOwner<Q>>,
    id: JobId,
    waker: Arc<AtomicWaker>,
    /// Whether it lets other tasks run, and since when it has not.
    yields: bool,
    running_since: Option<Duration>,
    owes_yield: bool,
    /// Whether a frame loop polls it, and so never waits for it.
    pumped: bool,
}

enum Next {
    Report(Box<Progress>),
    Close,
    Return(Poll<Result<(), Error>>),
}

impl<Q: WorkQueue> SharedJob<Q> {
    pub(crate) fn join(scheduler: &SharedScheduler<Q>, cancel: &CancelToken) -> (Self, JobId) {
        let owner = scheduler.0.clone();
        let (shared, waker) = (&owner.shared, Arc::default());
        cancel.wake_on_cancel(&waker);
        let id = shared.with(|state| state.begin(shared.queue.now(), cancel, &waker));
        let job = Self {
            owner,
            id,
            waker,
            yields: true,
            running_since: None,
            owes_yield: false,
            pumped: false,
        };
        (job, id)
    }

    pub(crate) fn leave(&self) {
        let shared = &self.owner.shared;
        // The entry holds a buffer and a waker, which are dropped outside the lock.
        drop(shared.with(|state| state.end(self.id, shared.queue.now())));
        shared.send_where_there_are_no_threads();
    }

    pub(crate) fn queue(&self) -> &Q {
        &self.owner.shared.queue
    }

    pub(crate) fn machine<T>(&self, call: impl FnOnce(&mut Machine) -> T) -> T {
        call(&mut self.owner.shared.state.lock().machine)
    }

    pub(crate) fn watch(&self, pause: PauseWatch) {
        self.owner
            .shared
            .with(|state| state.entry(self.id).pause = Some(pause));
    }

    pub(crate) fn never_yield(&mut self) {
        (self.yields, self.owes_yield) = (false, false);
    }

    pub(crate) fn mark_pumped(&mut self) {
        self.never_yield();
        self.pumped = true;
    }

    /// The answer to a call that has to wait.
    pub(crate) fn pending(&self) -> Poll<Result<(), Error>> {
        if self.pumped || !self.owner.shared.is_in_callback() {
            return Poll::Pending;
        }
        Poll::Ready(Err(Error::Argument(
            "a job can't wait inside a callback that holds up the scheduler's own thread, since only \
             that thread could end the wait: hand the work to another thread"
                .into(),
        )))
    }

    #[inline]
    pub(crate) fn poll_yield(&mut self, waker: &Waker) -> Poll<()> {
        if !std::mem::take(&mut self.owes_yield) {
            return Poll::Ready(());
        }
        self.running_since = None;
        if cfg!(target_family = "wasm") {
            // A task that wakes itself there runs again before any event, so the driver does it.
            self.waker.register(waker);
            self.owner
                .shared
                .with(|state| state.set_alarm(self.id, Duration::ZERO));
        } else {
            waker.wake_by_ref();
        }
        Poll::Pending
    }

    pub(crate) fn poll_steps(
        &mut self,
        local: &mut JobLocal<'_, Q>,
        waker: Option<&Waker>,
    ) -> Poll<Result<(), Error>> {
        if let Some(waker) = waker {
            self.waker.register(waker);
        }
        let (shared, id, mut closed) = (&self.owner.shared, self.id, None);
        loop {
            let mut bound = None;
            let (next, now) = shared.with(|state| {
                bound = state.machine.policy().bound();
                match closed.take() {
                    Some(Ok(buffer)) => state.entry(id).buffer = Some(buffer),
                    Some(Err(fault)) => state.machine.refused(id, fault),
                    None => {}
                }
                let now = shared.queue.now();
                if let Some(progress) = state.entry(id).progress.pop_front() {
                    return (Next::Report(Box::new(progress)), now);
                }
                local.forward_cancel(&mut state.machine);
                loop {
                    let had_buffer = state.entry(id).buffer.is_some();
                    let step = state.step(id, now);
                    if had_buffer || step.is_err() {
                        state.advance(now);
                    }
                    let next = match step {
                        Err(error) => Next::Return(Poll::Ready(Err(error))),
                        Ok(Step::Continue) => Next::Return(Poll::Ready(Ok(()))),
                        Ok(Step::Close) => Next::Close,
                        Ok(_) if had_buffer && state.entry(id).buffer.is_none() => continue,
                        Ok(Step::Submit | Step::Probe) => continue,
                        Ok(_) if now >= local.timeout_at => Next::Return(Poll::Ready(Ok(()))),
                        Ok(Step::Wait { .. } | Step::Idle { .. }) => {
                            state.set_alarm(id, local.wake_at(&state.machine));
                            Next::Return(Poll::Pending)
                        }
                    };
                    return (next, now);
                }
            });
            shared.send_where_there_are_no_threads();
            match next {
                Next::Report(progress) => drop(local.drained(&progress)),
                Next::Close => {
                    closed = local
                        .encoder
                        .take()
                        .map(|encoder| shared.queue.close(encoder))
                }
                Next::Return(outcome) => {
                    if outcome.is_pending() && waker.is_some() {
                        (self.running_since, self.owes_yield) = (None, false);
                    } else if let Some(bound) = bound.filter(|_| self.yields) {
                        let running = now - *self.running_since.get_or_insert(now);
                        self.owes_yield = running > bound / YIELDS;
                    }
                    return outcome;
                }
            }
        }
    }

    /// Ready once the queue has all that the job has handed over. Its waker is registered.
    pub(crate) fn poll_sent(&self) -> Poll<Result<(), Error>> {
        if self
            .owner
            .shared
            .with(|state| state.entry(self.id).unsent.is_empty())
        {
            Poll::Ready(Ok(()))
        } else {
            self.pending()
        }
    }

    pub(crate) fn sent_to(&self) -> Option<Position> {
        self.owner.shared.with(|state| {
            let unsent = state.entry(self.id).unsent.front().copied();
            unsent.or_else(|| state.machine.submitted_to(self.id))
        })
    }
}
