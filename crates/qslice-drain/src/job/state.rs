//! What a job consists of.

use std::{
    collections::VecDeque,
    sync::{Arc, OnceLock},
    time::Duration,
};

use super::inline::Inline;
use crate::{
    CancelToken, Error, JobId, Machine, Position, WorkQueue, job_local::JobLocal, shared::SharedJob,
};

/// A [`Job`](crate::Job) whose calls wait as futures, under any executor.
///
/// Any of its futures may be dropped. A push that didn't complete has pushed nothing, except that
/// a divisible one keeps the slices that it had encoded: push that quantum again for the rest.
#[must_use = "quanta are only certain to run once the job is finished"]
pub struct AsyncJob<'a, Q: WorkQueue> {
    pub(super) link: Link<'a, Q>,
    pub(super) local: JobLocal<'a, Q>,
    pub(super) unfinished: Option<Unfinished>,
    /// Where its pushes stand, until they reach the position that it skips to.
    pub(super) skipping: Option<Position>,
    /// The latest readbacks, whose outcome is not known yet.
    pub(super) readbacks: VecDeque<Readback>,
    pub(super) readbacks_begun: u64,
    /// Whether a call has given the error that stopped it.
    pub(super) stopped: bool,
}

impl<'a, Q: WorkQueue> AsyncJob<'a, Q> {
    pub(super) fn new(link: Link<'a, Q>, id: JobId, cancel: &CancelToken) -> Self {
        let local = JobLocal {
            id,
            cancel: cancel.clone(),
            encoder: None,
            encoding: false,
            timeout_at: Duration::MAX,
            observer: None,
            recorder: None,
        };
        Self {
            link,
            local,
            unfinished: None,
            skipping: None,
            readbacks: VecDeque::new(),
            readbacks_begun: 0,
            stopped: false,
        }
    }
}

/// How a job reaches its machine and its queue.
pub(super) enum Link<'a, Q: WorkQueue> {
    Inline(Inline<'a, Q>),
    Shared(SharedJob<Q>),
}

impl<Q: WorkQueue> Link<'_, Q> {
    #[inline]
    pub(super) fn queue(&self) -> &Q {
        match self {
            Self::Inline(inline) => inline.queue,
            Self::Shared(job) => job.queue(),
        }
    }

    #[inline]
    pub(super) fn tell<T>(&mut self, call: impl FnOnce(&mut Machine) -> T) -> T {
        match self {
            Self::Inline(inline) => call(inline.machine),
            Self::Shared(job) => job.machine(call),
        }
    }

    #[inline]
    pub(super) fn ask<T>(&self, call: impl FnOnce(&Machine) -> T) -> T {
        match self {
            Self::Inline(inline) => call(inline.machine),
            Self::Shared(job) => job.machine(|machine| call(machine)),
        }
    }
}

/// A divisible quantum of which only a part is pushed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unfinished {
    /// By an earlier job, so nothing is known of it.
    Resumed,
    /// Its digest and the end of its range.
    Pushed(u64, u64),
}

/// The outcome of a readback that its job didn't wait for. The job settles it inside its calls, and
/// at the latest when it ends.
#[derive(Clone, Debug, Default)]
pub struct Readback(Arc<OnceLock<Result<(), Error>>>);

impl Readback {
    /// Whether it has run, after all that came before it had succeeded.
    ///
    /// # Errors
    /// If the job stopped first.
    pub fn is_done(&self) -> Result<bool, Error> {
        self.0.get().cloned().transpose().map(|done| done.is_some())
    }

    pub(super) fn settle(&self, outcome: Result<(), Error>) {
        self.0.get_or_init(|| outcome);
    }
}
