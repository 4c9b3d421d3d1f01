//! A job in a frame loop.

use std::time::Duration;

use super::state::{AsyncJob, Link};
use crate::{Error, WorkQueue};

impl<Q: WorkQueue> AsyncJob<'_, Q> {
    /// Begins a frame, and never waits. Poll pushes, each once, until one is pending: the
    /// `allowance` is then spent, and that push belongs in the next frame. Then call
    /// [`end_frame`](Self::end_frame).
    ///
    /// From the first call on, the job takes no time outside its allowances. With a bound they
    /// limit its predicted time on the queue. Without one they only limit its encoding.
    ///
    /// # Errors
    /// If the job has stopped, and the queue holds none of its work.
    pub fn begin_frame(&mut self, allowance: Duration) -> Result<(), Error> {
        let Link::Shared(job) = &mut self.link else {
            return Err(Error::Argument(
                "only a job of a SharedScheduler has frames".into(),
            ));
        };
        job.mark_pumped();
        let now = job.queue().now();
        job.machine(|machine| machine.allow(self.local.id, now, allowance));
        self.step_quietly()
    }

    /// Ends a frame's pushes, and never waits. Under a bound it closes the open batch.
    pub fn end_frame(&mut self) -> Result<(), Error> {
        self.link.tell(|machine| machine.end_frame(self.local.id));
        self.step_quietly()
    }

    /// A cancel that comes after the last submit is for the next push or the finish to judge.
    fn step_quietly(&mut self) -> Result<(), Error> {
        let was_stopped = self.stopped;
        let result = self.step_on();
        self.ignore_cancel_after_last_submit(was_stopped, result)
    }
}
