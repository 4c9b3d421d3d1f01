use std::time::Duration;

use crate::{CancelToken, Fault, GpuSpan};

/// A first-in, first-out queue of command buffers.
///
/// All moments are [`Duration`]s since an origin of the queue's choice. Methods that later
/// releases add will have defaults.
pub trait WorkQueue {
    /// A command buffer that is being filled. Dropping it runs nothing.
    type Encoder;
    /// A command buffer that is ready to submit. Dropping it runs nothing.
    type Buffer;

    /// The time. It never runs backwards.
    fn now(&self) -> Duration;

    /// Begins an empty command buffer.
    fn begin(&self, purpose: Purpose) -> Self::Encoder;

    /// Whether a command buffer has reached a limit of the queue's own. Its batch then closes,
    /// whatever the policy. It is asked after each quantum.
    #[inline]
    fn is_full(&self, _encoder: &Self::Encoder) -> bool {
        false
    }

    /// Does all the work on a command buffer that can be done ahead of its submit.
    fn close(&self, encoder: Self::Encoder) -> Result<Self::Buffer, Fault>;

    /// Submits a command buffer. After an error, none of it runs.
    fn submit(&self, buffer: Self::Buffer) -> Result<(), Fault>;

    /// Waits for the oldest buffer that has not been reported yet, and reports it as complete
    /// or failed. `None` means that it was still running at `until`. A moment in the past asks
    /// for a poll without a wait. It is only called while there is such a buffer.
    fn wait(&self, until: Duration) -> Result<Option<Completion>, Fault>;

    /// Asks for timestamps on every command buffer from now on, whatever its purpose.
    fn time_all(&self) {}

    /// Names the adapter and the driver. Saved costs are loaded only where this is the same.
    fn identity(&self) -> String {
        String::new()
    }

    /// Does nothing until `until`, or until the token is cancelled.
    fn idle(&self, until: Duration, cancel: &CancelToken) {
        cancel.sleep(until.saturating_sub(self.now()));
    }
}

/// What a command buffer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Purpose {
    /// A batch of quanta.
    Batch,
    /// A batch whose time on the GPU is worth measuring, if the queue can.
    TimedBatch,
    /// It stays empty, and measures the fixed latency.
    Probe,
    /// It brings results back to the host.
    Readback,
}

/// Says that a command buffer ran to its end.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Completion {
    pub(crate) moment: Duration,
    pub(crate) exact: bool,
    pub(crate) gpu: Option<GpuSpan>,
}

impl Completion {
    /// It became known at this moment, to something that was waiting for it.
    pub fn at(moment: Duration) -> Self {
        Self {
            moment,
            exact: true,
            gpu: None,
        }
    }

    /// It was found complete at this moment, and may have been for some time.
    pub fn by(moment: Duration) -> Self {
        Self {
            exact: false,
            ..Self::at(moment)
        }
    }

    /// Adds when it ran, where the queue has timestamps.
    pub fn ran(self, span: GpuSpan) -> Self {
        let gpu = Some(span);
        Self { gpu, ..self }
    }

    pub(crate) fn gpu_time(&self) -> Option<Duration> {
        let (GpuSpan::OnHostClock(span) | GpuSpan::OnOwnClock(span)) = self.gpu.as_ref()?;
        span.end.checked_sub(span.start)
    }
}
