//! Polls and maps, each with its failure turned into a [`Fault`].

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use qslice_drain::Fault;

use super::{Scopes, wgpu};

/// A map of an idle buffer is answered by the next poll. If another thread's poll took it, the
/// answer is a moment away: this many waits of a millisecond are far more than it needs.
const MAP_PATIENCE: u32 = 10_000;

type Answer = Result<wgpu::PollStatus, wgpu::PollError>;

fn poll(device: &wgpu::Device, poll: wgpu::PollType) -> Result<Answer, Fault> {
    catch_unwind(AssertUnwindSafe(|| device.poll(poll))).map_err(|panic| Fault::from_panic(&*panic))
}

fn wait_for(index: &wgpu::SubmissionIndex, wait: Duration) -> wgpu::PollType {
    wgpu::PollType::Wait {
        submission_index: Some(index.clone()),
        timeout: Some(wait),
    }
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
        Err(error) => Err(Fault::Lost(error.to_string())),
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

/// Maps a buffer that no running work uses.
pub(super) fn map(device: &wgpu::Device, buffer: &wgpu::Buffer) -> Result<(), Fault> {
    let failed = |cause: &dyn std::fmt::Display| Fault::Memory(cause.to_string());
    let (sender, receiver) = crossbeam_channel::bounded(1);
    let answer = move |result| drop(sender.send(result));
    Scopes::default()
        .catching(device, || buffer.map_async(wgpu::MapMode::Read, .., answer))
        .map_err(|fault| failed(&fault))?;
    let mut outcome = Err(Fault::TimedOut(Duration::from_millis(MAP_PATIENCE.into())));
    for _ in 0..MAP_PATIENCE {
        // A panic may come from someone else's callback, and then the map still completes.
        let polled = poll(device, wgpu::PollType::Poll);
        match (receiver.recv_timeout(Duration::from_millis(1)), polled) {
            (Ok(mapped), Ok(_)) => return mapped.map_err(|error| failed(&error)),
            (_, Err(fault)) => {
                outcome = Err(fault);
                break;
            }
            (Err(_), Ok(_)) => {}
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
