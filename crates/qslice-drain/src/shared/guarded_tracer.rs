//! A tracer whose panic can't leave a shared machine in the middle of an event.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, OnceLock},
    time::Duration,
};

use crate::{Fault, Traced, Tracer};

#[derive(Debug)]
pub(super) struct GuardedTracer<T> {
    pub(super) tracer: T,
    /// The tracer's first panic. It is not called after that.
    pub(super) panic: Arc<OnceLock<Fault>>,
}

impl<T: Tracer> Tracer for GuardedTracer<T> {
    fn attach(&mut self, now: Duration) {
        self.tracer.attach(now);
    }

    fn trace(&mut self, buffer: &Traced<'_>) {
        if self.panic.get().is_none()
            && let Err(panic) = catch_unwind(AssertUnwindSafe(|| self.tracer.trace(buffer)))
        {
            self.panic.get_or_init(|| Fault::from_panic(&*panic));
        }
    }
}
