//! Runs the program's callbacks where wgpu would: in its own polls and submits, with no lock held.

use std::{
    thread,
    time::{Duration, Instant},
};

use super::{
    context::Context,
    lane::Waiter,
    wgpu::{self, PollError, PollStatus, wgt::PollType},
};
use crate::wrap::resource::QueueId;

/// A map of an idle buffer is answered by the next poll of the real device, unless another thread's poll has
/// taken it and not yet called back. That is waited out in steps of this length.
const MAP_RETRY: Duration = Duration::from_micros(50);

impl Context {
    /// Runs those that are due. Gives whether a map that the real device has not answered holds up more.
    pub(super) fn run_callbacks(&self) -> bool {
        let (mut due, mut is_held_up) = self.backlog.take_due();
        if is_held_up {
            self.poll_real();
            let more;
            (more, is_held_up) = self.backlog.take_due();
            due.extend(more);
        }
        for waiter in due {
            match waiter {
                Waiter::Map(request) => request.deliver(&self.errors),
                Waiter::Callback(call) | Waiter::Destroy(call) => call(),
            }
        }
        self.loss.report(&self.errors);
        is_held_up
    }

    /// It never waits, since other jobs' work may be on the real queue.
    pub(super) fn poll_real(&self) {
        // Only a wait can fail.
        let _ = self.device.poll(wgpu::PollType::Poll);
    }

    pub(super) fn poll(&self, poll_type: PollType<u64>) -> Result<PollStatus, PollError> {
        let progress = self.backlog.submitted_and_done();
        // The entries to wait for.
        let (awaited, deadline) = match poll_type {
            PollType::Poll => (None, None),
            PollType::Wait {
                submission_index,
                timeout,
            } => (
                Some(submission_index.map_or(progress.0.map(|it| it.0), |index| [index; 2])),
                timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
            ),
        };
        for index in awaited.into_iter().flatten() {
            let (submitted, done) = progress[QueueId::of(index)];
            if index > submitted {
                return Err(PollError::WrongSubmissionIndex(index, submitted));
            } else if index <= done {
                continue;
            } else if !self.can_wait() {
                let cause = "a wrapped device can't be waited for inside a callback of the real device that runs on \
                    one of qslice's threads, since only that thread could end the wait";
                self.refuse("Device::poll", cause);
                break;
            }
            self.wait_until_done(index, deadline);
        }
        self.poll_real();
        // What is done from here on may have callbacks that have not run, so it isn't reported.
        let progress = self.backlog.submitted_and_done();
        self.loss.check_real(&self.device);
        let is_waiting = || {
            awaited.is_some() && deadline.is_none_or(|it| Instant::now() < it) && self.can_wait()
        };
        while self.run_callbacks() && is_waiting() {
            thread::sleep(MAP_RETRY);
        }
        let is_done = |&index: &u64| progress[QueueId::of(index)].1 >= index;
        match awaited {
            _ if progress.0.iter().all(|(submitted, done)| done >= submitted) => {
                Ok(PollStatus::QueueEmpty)
            }
            Some(indices) if indices.iter().all(is_done) => Ok(PollStatus::WaitSucceeded),
            Some(_) => Err(PollError::Timeout),
            None => Ok(PollStatus::Poll),
        }
    }
}
