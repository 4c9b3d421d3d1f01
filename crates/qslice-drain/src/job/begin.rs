//! How each kind of scheduler begins a job.

use super::{
    Job,
    inline::Inline,
    state::{AsyncJob, Link},
};
use crate::{CancelToken, Scheduler, SharedScheduler, WorkQueue, shared::SharedJob};

impl<Q: WorkQueue> Scheduler<Q> {
    /// Begins a job that `cancel` can stop.
    pub fn job(&mut self, cancel: &CancelToken) -> Job<'_, Q> {
        let id = self.machine.begin(self.queue.now());
        let link = Link::Inline(Inline::new(&self.queue, &mut self.machine));
        Job(AsyncJob::new(link, id, cancel))
    }
}

impl<Q: WorkQueue> SharedScheduler<Q> {
    /// Begins a job whose calls block.
    pub fn job<'a>(&self, cancel: &CancelToken) -> Job<'a, Q> {
        let (mut job, id) = SharedJob::join(self, cancel);
        job.never_yield();
        Job(AsyncJob::new(Link::Shared(job), id, cancel))
    }

    /// Begins a job whose calls are futures.
    pub fn async_job<'a>(&self, cancel: &CancelToken) -> AsyncJob<'a, Q> {
        let (job, id) = SharedJob::join(self, cancel);
        AsyncJob::new(Link::Shared(job), id, cancel)
    }
}
