//! The calls on a device that can fail, each with its failure turned into a [`Fault`].

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    task::{Context, Poll, Waker},
    time::Duration,
};

use qslice_drain::Fault;
use wgpu::{BufferUsages, ErrorFilter};

/// A map of an idle buffer is answered by the next poll. If another thread's poll took it, the
/// answer is a moment away: this many waits of a millisecond are far more than it needs.
const MAP_PATIENCE: u32 = 10_000;

/// Runs `call`, and catches the errors that it raises before they reach the caller's handler.
///
/// Error scopes belong to a thread and must nest, so `call` never runs a quantum's closure.
pub(crate) fn catching<T>(device: &wgpu::Device, call: impl FnOnce() -> T) -> Result<T, Fault> {
    let memory = device.push_error_scope(ErrorFilter::OutOfMemory);
    let internal = device.push_error_scope(ErrorFilter::Internal);
    let validation = device.push_error_scope(ErrorFilter::Validation);
    let value = catch_unwind(AssertUnwindSafe(call));
    // Natively the answers are ready at once.
    let errors = [validation, internal, memory].map(|scope| {
        match pin!(scope.pop()).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(error) => error,
            Poll::Pending => None,
        }
    });
    // A failed allocation makes all that follows it invalid, so it is the cause to name.
    match errors.into_iter().flatten().next_back() {
        Some(error @ wgpu::Error::OutOfMemory { .. }) => Err(Fault::Memory(error.to_string())),
        Some(error) => Err(Fault::Invalid(error.to_string().trim().to_owned())),
        None => value.map_err(|panic| Fault::from_panic(&*panic)),
    }
}

/// Creates a buffer of qslice's own. One for writing comes mapped.
pub(crate) fn buffer(
    device: &wgpu::Device,
    label: &str,
    size: u64,
    usage: BufferUsages,
) -> Result<wgpu::Buffer, Fault> {
    let descriptor = wgpu::BufferDescriptor {
        label: Some(label),
        size,
        usage,
        mapped_at_creation: usage.contains(BufferUsages::MAP_WRITE),
    };
    catching(device, || device.create_buffer(&descriptor)).map_err(|fault| match fault {
        Fault::Invalid(message) => Fault::Memory(message),
        fault => fault,
    })
}

/// Polls, and says whether what it waited for is complete. That doesn't mean that it succeeded.
pub(crate) fn poll(device: &wgpu::Device, poll: wgpu::PollType) -> Result<bool, Fault> {
    match catch_unwind(AssertUnwindSafe(|| device.poll(poll))) {
        Ok(Ok(_)) => Ok(true),
        Ok(Err(wgpu::PollError::Timeout)) => Ok(false),
        Ok(Err(error)) => Err(Fault::Lost(error.to_string())),
        Err(panic) => Err(Fault::from_panic(&*panic)),
    }
}

/// Maps a buffer that no running work uses, and gives its bytes to `look`.
pub(crate) fn read<T>(
    device: &wgpu::Device,
    buffer: &wgpu::Buffer,
    look: impl FnOnce(&[u8]) -> T,
) -> Result<T, Fault> {
    let failed = |cause: &dyn std::fmt::Display| Fault::Memory(cause.to_string());
    let (sender, receiver) = crossbeam_channel::bounded(1);
    let answer = move |result| drop(sender.send(result));
    catching(device, || buffer.map_async(wgpu::MapMode::Read, .., answer))
        .map_err(|fault| failed(&fault))?;
    let mut polled = Ok(true);
    for _ in 0..MAP_PATIENCE {
        // A panic may come from someone else's callback, and then the map still completes.
        polled = polled.and(poll(device, wgpu::PollType::Poll));
        if let Ok(result) = receiver.recv_timeout(Duration::from_millis(1)) {
            result.map_err(|error| failed(&error))?;
            let value = buffer.get_mapped_range(..).map(|bytes| look(&bytes));
            catching(device, || buffer.unmap()).map_err(|fault| failed(&fault))?;
            return polled.and(value.map_err(|error| failed(&error)));
        }
        if polled.is_err() {
            let _ = catching(device, || buffer.unmap());
            break;
        }
    }
    polled.and(Err(Fault::TimedOut(Duration::from_millis(
        MAP_PATIENCE.into(),
    ))))
}
