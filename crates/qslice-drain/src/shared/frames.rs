//! Background jobs, and the frames that they make way for.

use super::SharedScheduler;
use crate::{JobId, WorkQueue};

#[doc(hidden)]
impl<Q: WorkQueue> SharedScheduler<Q> {
    /// With a duty, which is above 0 and at most 1, the job runs in the time that frames leave, and for at most that share
    /// of all the time. With `None` it is like any other job.
    pub fn set_background(&self, job: JobId, duty: Option<f64>) {
        self.0.hub.with(|state| state.set_background(job, duty));
    }

    /// The program is about to submit the drawing of a window, around the scheduler. Background work waits until
    /// [`drawing_ended`](Self::drawing_ended). Of the windows of one frame, the first `starts_frame`.
    pub fn drawing_began(&self, starts_frame: bool) {
        let (hub, now) = (&self.0.hub, self.queue().now());
        hub.with(|state| state.machine.drawing_began(now, starts_frame));
    }

    /// That drawing has been presented.
    pub fn drawing_ended(&self) {
        let (hub, now) = (&self.0.hub, self.queue().now());
        hub.with(|state| state.drawing_ended(now));
    }
}
