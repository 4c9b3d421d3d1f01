use std::{
    fmt,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::OnceLock,
    time::{Duration, Instant},
};

use crossbeam_channel::{Receiver, Sender};
use qslice_drain::Fault;

type Command<S> = Box<dyn FnOnce(&mut S) + Send>;

/// The command buffer of a [`CpuQueue`](crate::CpuQueue).
pub struct Commands<S>(pub(crate) Vec<Command<S>>);

impl<S> Commands<S> {
    /// Has the worker call `command` on its state, after those added before it.
    ///
    /// A command that panics may leave the state half changed, so nothing later runs. Every job
    /// then fails with a [`Fault::Panic`] that has its message.
    pub fn run(&mut self, command: impl FnOnce(&mut S) + Send + 'static) {
        self.0.push(Box::new(command));
    }
}

impl<S> fmt::Debug for Commands<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Commands({})", self.0.len())
    }
}

/// Runs buffers, and stamps each one's span, until the queue is dropped or a command panics.
pub(crate) fn work<S>(
    mut state: S,
    origin: Instant,
    buffers: &Receiver<Commands<S>>,
    ends: &Sender<Result<Range<Duration>, Fault>>,
    first_panic: &OnceLock<Fault>,
) {
    for Commands(commands) in buffers {
        let start = origin.elapsed();
        let run = || commands.into_iter().for_each(|command| command(&mut state));
        let end = catch_unwind(AssertUnwindSafe(run))
            .map(|()| start..origin.elapsed())
            .map_err(|panic| {
                first_panic
                    .get_or_init(|| Fault::from_panic(&*panic))
                    .clone()
            });
        let panicked = end.is_err();
        // Submitted work runs on even if the queue is gone and nobody hears of it.
        let _ = ends.send(end);
        if panicked {
            return;
        }
    }
}
