//! Proof that a batch ran to its end, for back ends that report a killed batch as done.
//!
//! Metal gives each pass a command buffer of its own, and can kill any one of them. So every shared
//! pass ends by adding one to a counter, and the batch ends by copying that counter to the host.
//! Copies between two passes get a command buffer too, and leave a mark that the next pass counts.
//! The batch has run to its end if the counter has grown by the number of its passes and marks.

use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use qslice_drain::Fault;

use super::{
    super::{counter::Counter, mapped},
    Encoder, Scopes, polling,
    wgpu::{self, Backend, BufferUsages},
};

/// Vulkan and Direct3D lose the device when they kill a batch. wgpu doesn't ask Metal or OpenGL.
pub(super) fn hides_killed_batches(backend: Backend) -> bool {
    matches!(backend, Backend::Metal | Backend::Gl)
}

#[derive(Debug)]
pub(super) struct Prover {
    pub(super) counter: Counter,
    spare: Mutex<Vec<wgpu::Buffer>>,
    count: Mutex<Count>,
    /// What batches may add whose submits have panicked since the last one that succeeded.
    unsure: AtomicU32,
}

/// What the counter stood at before the oldest batch.
#[derive(Debug, Default)]
struct Count {
    value: u32,
    /// It may be this much more, from batches that failed in some other way and may have run.
    doubt: u32,
}

impl Count {
    fn advance(&mut self, value: u32, passes: u32) -> bool {
        let ran = value.wrapping_sub(self.value).wrapping_sub(passes) <= self.doubt;
        *self = Self { value, doubt: 0 };
        ran
    }
}

/// Where a batch leaves the counter, and how much it must have added to it.
#[derive(Debug)]
pub(super) struct Proof {
    copy: wgpu::Buffer,
    passes: u32,
    /// What batches may add that came just before it, and that are never checked.
    unsure_before: u32,
}

impl Prover {
    pub(super) fn new(device: &wgpu::Device) -> Result<Self, Fault> {
        Ok(Self {
            counter: Counter::new(device)?,
            spare: Mutex::default(),
            count: Mutex::default(),
            unsure: AtomicU32::new(0),
        })
    }

    /// Ends a batch with the copy of the counter.
    pub(super) fn ask(&self, device: &wgpu::Device, batch: &mut Encoder) -> Result<Proof, Fault> {
        let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        let new = || Scopes::default().buffer(device, "qslice proof", 4, usage);
        let spare = self.spare.lock().pop();
        let copy = spare.map_or_else(new, Ok)?;
        let passes = Scopes::default().catching(device, || {
            let passes = batch.end_passes();
            let commands = batch.commands();
            commands.copy_buffer_to_buffer(&self.counter.value, 0, &copy, 0, 4);
            passes
        })?;
        Ok(Proof {
            copy,
            passes,
            unsure_before: 0,
        })
    }

    /// Notes a batch whose submit panicked.
    pub(super) fn may_have_been_submitted(&self, proof: &Proof) {
        self.unsure.fetch_add(proof.passes, Ordering::Relaxed);
    }

    /// Notes a batch that the queue has taken.
    pub(super) fn submitted(&self, proof: &mut Proof) {
        proof.unsure_before = self.unsure.swap(0, Ordering::Relaxed);
    }

    /// Whether a batch that is reported as complete ran to its end. Each batch goes through here
    /// or through [`skip`](Self::skip), in order.
    pub(super) fn check(&self, device: &wgpu::Device, proof: Proof) -> Result<bool, Fault> {
        let read = || {
            polling::map(device, &proof.copy)?;
            let value = mapped(|| proof.copy.get_mapped_range(..))
                .map(|bytes| bytemuck::pod_read_unaligned(&bytes))?;
            polling::unmap(device, &proof.copy).map(|()| value)
        };
        let value = read().inspect_err(|_| self.skip(&proof))?;
        self.spare.lock().push(proof.copy);
        let mut count = self.count.lock();
        count.doubt = count.doubt.saturating_add(proof.unsure_before);
        Ok(count.advance(value, proof.passes))
    }

    /// Passes over a batch that has failed in some other way.
    pub(super) fn skip(&self, proof: &Proof) {
        let mut count = self.count.lock();
        count.doubt = count
            .doubt
            .saturating_add(proof.passes + proof.unsure_before);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_count_must_grow_by_the_passes_of_the_batch() {
        let count = |value, doubt| Count { value, doubt };
        assert!(count(7, 0).advance(10, 3));
        assert!(count(u32::MAX, 0).advance(2, 3));
        // A pass was killed, the copy was, or the copy still holds an earlier batch's count.
        for planted in [9, 0, 7, 4] {
            assert!(!count(7, 0).advance(planted, 3), "{planted}");
        }
        assert!(count(7, 2).advance(10, 3) && count(7, 2).advance(12, 3));
        assert!(!count(7, 2).advance(9, 3));
    }

    #[test]
    fn metal_needs_the_proof_and_vulkan_does_not() {
        assert!(hides_killed_batches(Backend::Metal));
        assert!(!hides_killed_batches(Backend::Vulkan) && !hides_killed_batches(Backend::Noop));
    }
}
