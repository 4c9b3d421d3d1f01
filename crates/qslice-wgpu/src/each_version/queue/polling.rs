//! Polls and maps, each with its failure turned into a [`Fault`].
//!
//! A poll panics if a callback of the program does, or if the device is lost. Both are given as
//! [`Fault::Callback`], and [`is_lost`] tells them apart.

use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};
use qslice_drain::Fault;

use super::{Scopes, wgpu};
use crate::panics::caught;

/// A map of an idle buffer is answered by the next poll. If another thread's poll took it, the
/// answer is a moment away: this many waits of a millisecond are far more than it needs.
const MAP_PATIENCE: u32 = 10_000;

type Answer = Result<wgpu::PollStatus, wgpu::PollError>;

/// Before 31, a wait that times out asserts this if another thread's poll retires the work just
/// then. The work is then complete, so the next poll succeeds. Only [`was_refused`] makes such a wait there.
const RACE: &str = "If the queue is empty, the current submission index";

fn poll(device: &wgpu::Device, poll: wgpu::PollType) -> Result<Answer, Fault> {
    catching(|| device.poll(poll.clone()))
}

fn catching<T>(poll: impl Fn() -> T) -> Result<T, Fault> {
    let outcome = match caught(&poll) {
        Err(message) if message.starts_with(RACE) => caught(&poll),
        outcome => outcome,
    };
    outcome.map_err(Fault::Callback)
}

/// A lost device raises no error for an invalid call. Unlike a poll, that test runs no callback.
pub(super) fn is_lost(device: &wgpu::Device) -> bool {
    let invalid = wgpu::BufferDescriptor {
        label: Some("qslice test for a lost device"),
        size: 0,
        usage: wgpu::BufferUsages::empty(),
        mapped_at_creation: false,
    };
    let created = Scopes::default().catching(device, || device.create_buffer(&invalid));
    created.is_ok()
}

fn wait_for(index: &wgpu::SubmissionIndex, wait: Duration) -> wgpu::PollType {
    wgpu::PollType::Wait {
        submission_index: Some(index.clone()),
        timeout: Some(wait),
    }
}

pub(super) fn is_queue_empty(device: &wgpu::Device) -> Result<bool, Fault> {
    let answer = poll(device, wgpu::PollType::Poll)?;
    Ok(matches!(answer, Ok(wgpu::PollStatus::QueueEmpty)))
}

/// Waits for a submit, and says whether it is complete. That doesn't mean that it succeeded.
pub(super) fn is_complete(
    device: &wgpu::Device,
    index: &wgpu::SubmissionIndex,
    wait: Duration,
) -> Result<bool, Fault> {
    match poll(device, wait_for(index, wait))? {
        Ok(_) => Ok(true),
        Err(wgpu::PollError::Timeout) => Ok(false),
        Err(error) => Err(Fault::Invalid(error.to_string())),
    }
}

/// Before 31, wgpu gives an index even for a submit that it refuses, but then won't wait for it.
/// If another thread has submitted since, the refusal is missed, and the batch counts as one that
/// may have run.
pub(super) fn was_refused(device: &wgpu::Device, index: &wgpu::SubmissionIndex) -> bool {
    matches!(
        poll(device, wait_for(index, Duration::ZERO)),
        Ok(Err(wgpu::PollError::WrongSubmissionIndex(..)))
    )
}

fn request_map(
    device: &wgpu::Device,
    buffer: &wgpu::Buffer,
) -> Result<Receiver<Result<(), wgpu::BufferAsyncError>>, Fault> {
    let (sender, receiver) = crossbeam_channel::bounded(1);
    let answer = move |result| drop(sender.send(result));
    Scopes::default()
        .catching(device, || buffer.map_async(wgpu::MapMode::Read, .., answer))
        .map_err(|fault| Fault::Memory(fault.to_string()))?;
    Ok(receiver)
}

/// Maps a buffer that no running work uses.
pub(super) fn map(device: &wgpu::Device, buffer: &wgpu::Buffer) -> Result<(), Fault> {
    let mut receiver = request_map(device, buffer)?;
    let mut outcome = Err(Fault::TimedOut(Duration::from_millis(MAP_PATIENCE.into())));
    for _ in 0..MAP_PATIENCE {
        // A panic may come from someone else's callback, and then the map still completes.
        let polled = poll(device, wgpu::PollType::Poll);
        match (receiver.recv_timeout(Duration::from_millis(1)), polled) {
            (Ok(mapped), Ok(_)) => return mapped.map_err(|error| Fault::Memory(error.to_string())),
            (_, Err(fault)) => {
                outcome = Err(fault);
                break;
            }
            // Another thread's poll took the answer, and dropped it when a callback panicked there.
            (Err(RecvTimeoutError::Disconnected), Ok(_)) => {
                unmap(device, buffer)?;
                receiver = request_map(device, buffer)?;
            }
            (Err(RecvTimeoutError::Timeout), Ok(_)) => {}
        }
    }
    let _ = unmap(device, buffer);
    outcome
}

pub(super) fn unmap(device: &wgpu::Device, buffer: &wgpu::Buffer) -> Result<(), Fault> {
    Scopes::default()
        .catching(device, || buffer.unmap())
        .map_err(|fault| Fault::Memory(fault.to_string()))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    fn poll_that_first_panics(message: &str) -> Result<u32, Fault> {
        let calls = Cell::new(0);
        catching(|| {
            assert!(calls.replace(calls.get() + 1) > 0, "{message}");
            calls.get()
        })
    }

    #[test]
    fn only_the_assertion_of_a_poll_that_raced_with_another_is_retried() {
        let race = "If the queue is empty, the current submission index (41) should be at least \
                    the wait submission index (42)";
        assert_eq!(poll_that_first_panics(race), Ok(2));
        let other = Fault::Callback("planted".into());
        assert_eq!(poll_that_first_panics("planted"), Err(other));
    }
}
