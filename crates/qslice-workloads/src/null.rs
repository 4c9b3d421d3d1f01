//! A queue that does nothing, for measuring the scheduler by itself.

use std::time::{Duration, Instant};

use qslice_drain::{Completion, Fault, Purpose, WorkQueue};

/// Every buffer is complete at once. The clock is the real one, and is part of the cost.
#[derive(Debug)]
pub struct NullQueue(Instant);

impl Default for NullQueue {
    fn default() -> Self {
        Self(Instant::now())
    }
}

impl WorkQueue for NullQueue {
    type Encoder = ();
    type Buffer = ();

    #[inline]
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn begin(&self, _: Purpose) {}

    fn close(&self, (): ()) -> Result<(), Fault> {
        Ok(())
    }

    fn submit(&self, (): ()) -> Result<(), Fault> {
        Ok(())
    }

    fn wait(&self, _: Duration) -> Result<Option<Completion>, Fault> {
        Ok(Some(Completion::at(self.now())))
    }
}
