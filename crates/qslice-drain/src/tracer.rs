use std::{fmt, ops::Range, time::Duration};

/// Hears of every command buffer of a scheduler, in order. `qslice-trace` has one.
///
/// It is called from inside the scheduler, so it must be quick, and must not call that.
/// Methods that later releases add will have defaults.
pub trait Tracer: fmt::Debug + Send + Sync + 'static {
    /// It has been given to a scheduler whose clock says `now`.
    fn attach(&mut self, now: Duration);

    /// A buffer has completed or failed.
    fn trace(&mut self, buffer: &Traced<'_>);
}

/// When a command buffer ran on the GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GpuSpan {
    /// On the clock that its submit was timed by.
    OnHostClock(Range<Duration>),
    /// By the GPU's timestamps, which have an origin of their own.
    OnOwnClock(Range<Duration>),
}

/// One command buffer. Moments are on the queue's clock.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Traced<'a> {
    /// The kind of its first quantum, or `probe` or `readback`.
    pub label: &'a str,
    /// The span of its submit.
    pub submit: Range<Duration>,
    /// When it ran, if the queue said.
    pub gpu: Option<GpuSpan>,
    /// When its completion was known.
    pub known_at: Duration,
    /// The idle that the policy asked for before it.
    pub requested_idle: Duration,
}
