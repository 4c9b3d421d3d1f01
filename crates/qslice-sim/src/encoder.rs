use std::{fmt, time::Duration};

use qslice_drain::{Fault, Purpose};

use crate::device::capped;

/// What one quantum really costs. The scheduler never sees this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Cost {
    /// Its time on the GPU.
    pub gpu: Duration,
    /// The program's own time on the host, besides encoding.
    pub host: Duration,
    /// Its dispatches, each of which takes the host the device's time to encode.
    pub dispatches: u32,
}

impl Cost {
    /// One dispatch that takes the GPU this long.
    pub fn new(gpu: Duration) -> Self {
        Self {
            gpu,
            host: Duration::ZERO,
            dispatches: 1,
        }
    }

    /// Sets the program's own time on the host.
    pub fn host(self, host: Duration) -> Self {
        Self { host, ..self }
    }

    /// Sets the number of dispatches.
    pub fn dispatches(self, dispatches: u32) -> Self {
        Self { dispatches, ..self }
    }

    pub(crate) fn on_host(&self, encode: Duration) -> Duration {
        capped(self.host) + capped(encode.saturating_mul(self.dispatches))
    }
}

/// A modelled command buffer that is ready to submit.
pub struct SimBuffer {
    pub(crate) purpose: Purpose,
    pub(crate) gpu: Duration,
    pub(crate) pieces: u64,
    pub(crate) cuttable: bool,
    pub(crate) effects: Vec<Box<dyn FnOnce() + Send>>,
    pub(crate) fault: Option<Fault>,
}

impl fmt::Debug for SimBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SimBuffer")
            .field("gpu", &self.gpu)
            .field("pieces", &self.pieces)
            .finish_non_exhaustive()
    }
}
