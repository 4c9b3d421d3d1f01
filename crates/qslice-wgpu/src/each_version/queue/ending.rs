//! How to find out that a submit is complete. That doesn't mean that it succeeded.
//!
//! Before wgpu 31, a wait that times out panics if another thread's poll retires the work just then,
//! and the panic drops callbacks of the program that were due. So there qslice makes no such wait:
//! it polls until a callback of its own has run.

use std::{
    sync::{Arc, Weak},
    thread,
    time::{Duration, Instant},
};

use qslice_drain::Fault;

use super::{super::WAITS_MAY_TIME_OUT, polling, wgpu};

/// For this long after a submit, polls follow each other without a sleep, which would take as long as
/// a short batch does.
const EAGER: Duration = Duration::from_micros(500);

#[derive(Clone, Debug)]
pub(super) enum Ending {
    Index(wgpu::SubmissionIndex),
    Callback {
        /// Its owner is the callback, which wgpu runs or drops only once the work is complete.
        running: Weak<()>,
        submitted_at: Instant,
    },
}

impl Ending {
    /// That of the submit which was just made.
    pub(super) fn new(queue: &wgpu::Queue, index: wgpu::SubmissionIndex) -> Self {
        if WAITS_MAY_TIME_OUT {
            return Self::Index(index);
        }
        let owner = Arc::new(());
        let running = Arc::downgrade(&owner);
        queue.on_submitted_work_done(move || drop(owner));
        Self::Callback {
            running,
            submitted_at: Instant::now(),
        }
    }

    /// Waits for at most `wait`, and may give up sooner.
    pub(super) fn has_come(&self, device: &wgpu::Device, wait: Duration) -> Result<bool, Fault> {
        let (running, give_up_at) = match self {
            Self::Index(index) => return polling::is_complete(device, index, wait),
            Self::Callback {
                running,
                submitted_at,
            } => (running, (*submitted_at + EAGER).min(Instant::now() + wait)),
        };
        loop {
            // Another thread's poll may have taken the callback, and be held up before it runs it.
            if polling::is_queue_empty(device)? || running.strong_count() == 0 {
                return Ok(true);
            }
            if Instant::now() >= give_up_at {
                return Ok(false);
            }
            thread::yield_now();
        }
    }
}
