use std::{sync::Arc, time::Duration};

use parking_lot::{Condvar, Mutex};

use crate::{CancelToken, Error, JobId, Machine, Step};

/// Pauses and resumes the jobs that hold it, on any scheduler and from any thread.
///
/// A paused job submits nothing, so the queue is empty of its work within the bound. It loses
/// nothing either: its pushes wait once its open batch is full. A cancel still stops it.
///
/// Clones share one state.
#[derive(Clone, Debug, Default)]
pub struct PauseToken(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    became_idle: Condvar,
}

#[derive(Debug, Default)]
struct State {
    /// Present during a pause, and cancelled at its end.
    pause: Option<CancelToken>,
    /// The jobs that have work on the queue, or may be about to submit some.
    busy_jobs: usize,
}

impl PauseToken {
    /// A token that is not paused.
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks the jobs to submit no more, and returns at once.
    pub fn pause(&self) {
        self.0.state.lock().pause.get_or_insert_default();
    }

    /// Lets the jobs go on, however often they were paused.
    pub fn resume(&self) {
        let pause = self.0.state.lock().pause.take();
        pause.inspect(|pause| pause.cancel());
    }

    /// Whether a pause has been asked for.
    pub fn is_paused(&self) -> bool {
        self.0.state.lock().pause.is_some()
    }

    /// Whether the queue holds no work of its open jobs. During a pause that stays so, unless a
    /// cancel makes a job run on to a stop point. A job that was dropped no longer counts.
    ///
    /// A job of a [`Scheduler`](crate::Scheduler) learns of completions only inside its own calls.
    pub fn is_idle(&self) -> bool {
        self.0.state.lock().busy_jobs == 0
    }

    /// Blocks until [`is_idle`](Self::is_idle), or for `timeout`, and says whether it is idle.
    #[cfg(not(target_family = "wasm"))]
    #[must_use = "it may have timed out"]
    pub fn wait_until_idle(&self, timeout: Duration) -> bool {
        let mut state = self.0.state.lock();
        let is_busy = |state: &mut State| state.busy_jobs > 0;
        self.0
            .became_idle
            .wait_while_for(&mut state, is_busy, timeout);
        state.busy_jobs == 0
    }
}

/// One job's side of a [`PauseToken`].
#[derive(Debug)]
pub(crate) struct PauseWatch {
    token: PauseToken,
    is_busy: bool,
    /// The pause that the job has seen.
    pause: Option<CancelToken>,
}

impl PauseWatch {
    pub(crate) fn new(token: &PauseToken) -> Self {
        Self {
            token: token.clone(),
            is_busy: false,
            pause: None,
        }
    }

    /// Takes the job's next step. `on_pause` is called once for each pause, with a token that the
    /// resume will cancel.
    pub(crate) fn step(
        &mut self,
        machine: &mut Machine,
        job: JobId,
        now: Duration,
        on_pause: impl FnOnce(&CancelToken),
    ) -> Result<Step, Error> {
        machine.set_paused(job, self.check(on_pause), now);
        let step = machine.step(job, now);
        if !matches!(step, Ok(Step::Submit | Step::Probe)) && !machine.has_outstanding(job) {
            self.went_idle();
        } else if !std::mem::replace(&mut self.is_busy, true) {
            // It runs on to a stop point, or had work on the queue before it got the token.
            self.token.0.state.lock().busy_jobs += 1;
        }
        step
    }

    /// Whether the job is paused. If not, it counts as busy from that same moment, so nobody finds
    /// the token idle and then sees a submit.
    fn check(&mut self, on_pause: impl FnOnce(&CancelToken)) -> bool {
        if self
            .pause
            .as_ref()
            .is_some_and(|pause| !pause.is_cancelled())
        {
            return true;
        }
        let mut state = self.token.0.state.lock();
        self.pause.clone_from(&state.pause);
        match &self.pause {
            Some(pause) => on_pause(pause),
            None => state.busy_jobs += usize::from(!std::mem::replace(&mut self.is_busy, true)),
        }
        self.pause.is_some()
    }

    /// A token that the end of the current pause cancels.
    pub(crate) fn pause(&self) -> Option<&CancelToken> {
        self.pause.as_ref()
    }

    /// The job has nothing on the queue, and won't submit before its next check.
    pub(crate) fn went_idle(&mut self) {
        if std::mem::take(&mut self.is_busy) {
            self.token.0.state.lock().busy_jobs -= 1;
            self.token.0.became_idle.notify_all();
        }
    }
}

impl Drop for PauseWatch {
    fn drop(&mut self) {
        self.went_idle();
    }
}
