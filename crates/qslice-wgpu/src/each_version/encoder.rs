//! One batch's command buffer while it is filled.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use qslice_drain::Fault;

use super::{
    counter::Counter,
    scopes::Scopes,
    staging::{Region, Staging},
    timestamps::Stopwatch,
    wgpu::{self, BufferUsages},
};

/// A batch closes at this many passes. On Metal each takes two or three command buffers, and the
/// device is lost once 4,096 of those are finished and not submitted.
pub(crate) const MOST_PASSES: u32 = 256;

/// A job's finished buffers, from their push until their submit. A batch only keeps their places,
/// so one that is dropped takes none with it.
#[derive(Clone, Debug, Default)]
pub(crate) struct HeldBuffers(pub(crate) Arc<Mutex<VecDeque<wgpu::CommandBuffer>>>);

#[derive(Debug)]
pub(crate) struct Encoder {
    /// Declared before `open`, so that it ends before that is dropped.
    pass: Option<wgpu::ComputePass<'static>>,
    open: Option<wgpu::CommandEncoder>,
    /// What comes before `open`. `None` stands for the next of the held buffers.
    parts: Vec<Option<wgpu::CommandEncoder>>,
    held: Option<HeldBuffers>,
    device: wgpu::Device,
    scopes: Scopes,
    staging: Staging,
    readback: Option<wgpu::Buffer>,
    stopwatch: Option<Stopwatch>,
    stamped_start: bool,
    /// Present if each of its shared passes ends by adding one to this.
    counter: Option<Counter>,
    /// What its passes and marks have added so far.
    counted: u32,
    /// Whether copies of qslice's own have been encoded that no mark follows yet.
    has_unmarked_copies: bool,
    /// Whether the open pass holds a pipeline and bindings that no later quantum may inherit.
    is_pass_retired: bool,
    /// Whether its last pass has ended.
    ended: bool,
    /// Its shared passes, and the quanta that may hold passes of their own.
    pub(crate) passes: u32,
    /// Where the next slice's bounds go: a table of slots, and how many of them are taken.
    pub(crate) slice_slots: Option<(Region, u32)>,
    /// A failure of qslice's own in the middle of a quantum. It fails the batch when it closes.
    fault: Option<Fault>,
}

#[derive(Debug)]
pub(crate) struct Finished {
    parts: Vec<Option<wgpu::CommandBuffer>>,
    held: Option<HeldBuffers>,
    pub(crate) scopes: Scopes,
    /// The queue maps these two before it reports the completion.
    pub(crate) readback: Option<wgpu::Buffer>,
    pub(crate) stopwatch: Option<Stopwatch>,
}

impl Finished {
    /// What to submit, in order.
    pub(crate) fn take_commands(&mut self) -> Vec<wgpu::CommandBuffer> {
        let next_held = || self.held.as_ref()?.0.lock().pop_front();
        self.parts
            .drain(..)
            .filter_map(|part| part.or_else(next_held))
            .collect()
    }

    /// Leaves out one command buffer, as a watchdog on Metal may.
    #[cfg(test)]
    pub(crate) fn drop_part(&mut self, index: usize) {
        self.parts
            .remove(index)
            .expect("it stands for a held buffer");
    }
}

/// The label of what holds no quantum of the program's.
const OWN_LABEL: &str = "qslice";

fn command_encoder(device: &wgpu::Device, label: &str) -> wgpu::CommandEncoder {
    device.create_command_encoder(&wgpu::CommandEncoderDescriptor { label: Some(label) })
}

impl Encoder {
    pub(crate) fn new(
        device: &wgpu::Device,
        stopwatch: Option<Stopwatch>,
        counter: Option<Counter>,
    ) -> Self {
        Self {
            pass: None,
            open: None,
            parts: Vec::new(),
            held: None,
            device: device.clone(),
            scopes: Scopes::default(),
            staging: Staging::default(),
            readback: None,
            stopwatch,
            stamped_start: false,
            counter,
            counted: 0,
            has_unmarked_copies: false,
            is_pass_retired: false,
            ended: false,
            passes: 0,
            slice_slots: None,
            fault: None,
        }
    }

    /// The pass that consecutive compute quanta share, or with `isolated` a new one. A pass and a
    /// command buffer are labelled with the `kind` of the quantum that opens them.
    #[inline]
    pub(crate) fn pass(&mut self, kind: &str, isolated: bool) -> &mut wgpu::ComputePass<'static> {
        if isolated || self.is_pass_retired {
            self.end_pass();
        }
        if self.has_unmarked_copies {
            self.mark_copies();
        }
        self.pass.get_or_insert_with(|| {
            self.passes += 1;
            let first = !std::mem::replace(&mut self.stamped_start, true);
            let descriptor = wgpu::ComputePassDescriptor {
                label: Some(kind),
                timestamp_writes: self.stopwatch.as_ref().map(|watch| watch.writes(first)),
            };
            self.open
                .get_or_insert_with(|| command_encoder(&self.device, kind))
                .begin_compute_pass(&descriptor)
                .forget_lifetime()
        })
    }

    /// Whether [`pass`](Self::pass) would give one that already has a pipeline and bindings.
    #[allow(dead_code, reason = "only the wrapped device calls it")]
    pub(crate) fn has_open_pass(&self) -> bool {
        self.pass.is_some() && !self.is_pass_retired
    }

    /// Gives the next quantum a new pass.
    pub(crate) fn retire_pass(&mut self) {
        self.is_pass_retired = true;
    }

    fn mark_copies(&mut self) {
        self.has_unmarked_copies = false;
        if let (Some(counter), Some(commands)) = (&self.counter, &mut self.open) {
            counter.mark(commands);
            self.counted += 1;
        }
    }

    fn end_pass(&mut self) {
        self.is_pass_retired = false;
        if let (Some(mut pass), Some(counter)) = (self.pass.take(), &self.counter) {
            counter.count(&mut pass);
            self.counted += 1;
        }
    }

    /// Opens a pass that is only there for its timestamps or its count.
    fn begin_own_pass(&mut self) {
        self.pass(OWN_LABEL, false);
        if let (Some(stopwatch), Some(pass)) = (&self.stopwatch, &mut self.pass) {
            stopwatch.fill(pass);
        }
    }

    /// What follows is outside the shared pass, and after the first timestamp.
    fn leave_pass(&mut self) {
        if self.stopwatch.is_some() && !self.stamped_start {
            self.begin_own_pass();
        }
        self.end_pass();
    }

    /// What follows is the program's, and may begin a pass. So earlier copies are counted first.
    fn hand_over(&mut self) {
        if self.has_unmarked_copies {
            self.begin_own_pass();
        }
        self.leave_pass();
    }

    /// The encoder itself, for copies and clears. It ends the shared pass.
    pub(crate) fn commands(&mut self) -> &mut wgpu::CommandEncoder {
        self.leave_pass();
        self.has_unmarked_copies = self.counter.is_some();
        self.open
            .get_or_insert_with(|| command_encoder(&self.device, OWN_LABEL))
    }

    /// The same for a quantum, which is taken to make one pass.
    pub(crate) fn commands_for_quantum(&mut self, kind: &str) -> &mut wgpu::CommandEncoder {
        let create = |device: &_| command_encoder(device, kind);
        self.open.get_or_insert_with(|| create(&self.device));
        self.passes += 1;
        self.hand_over();
        self.open.get_or_insert_with(|| create(&self.device))
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.passes >= MOST_PASSES
    }

    /// Ends its last pass, and gives how much its passes add to the counter.
    pub(crate) fn end_passes(&mut self) -> u32 {
        // The last timestamp and the last count must come after all else.
        let stopwatch_or_counter = self.stopwatch.is_some() || self.counter.is_some();
        if stopwatch_or_counter && self.pass.is_none() && !self.ended {
            self.begin_own_pass();
        }
        self.end_pass();
        self.ended = true;
        self.counted
    }

    /// Ends the command buffer of the latest copies, as Metal does before a pass.
    #[cfg(test)]
    pub(crate) fn split_after_copies(&mut self) {
        self.mark_copies();
        self.parts.extend(self.open.take().map(Some));
    }

    /// Keeps a place for the buffer that was last put in `held`.
    pub(crate) fn add_held(&mut self, held: &HeldBuffers) {
        self.hand_over();
        self.parts.extend(self.open.take().map(Some));
        self.parts.push(None);
        self.held.get_or_insert_with(|| held.clone());
    }

    pub(crate) fn stage(&mut self, size: u64, alignment: u64) -> Result<Region, Fault> {
        self.staging
            .reserve(&self.device, &mut self.scopes, size, alignment)
    }

    /// Writes a few words to the start of a buffer. It ends the shared pass.
    pub(crate) fn write(&mut self, buffer: &wgpu::Buffer, words: &[u32]) -> Result<(), Fault> {
        let size = size_of_val(words) as u64;
        let staged = self.stage(size, wgpu::MAP_ALIGNMENT)?;
        staged.write(0, bytemuck::cast_slice(words))?;
        self.commands()
            .copy_buffer_to_buffer(&staged.buffer, staged.offset, buffer, 0, size);
        Ok(())
    }

    /// Makes calls on the device, whose errors are this batch's.
    pub(crate) fn catching<T>(
        &mut self,
        call: impl FnOnce(&wgpu::Device) -> T,
    ) -> Result<T, Fault> {
        self.scopes.catching(&self.device, || call(&self.device))
    }

    /// Copies to a new buffer, which is mapped once this command buffer is done.
    pub(crate) fn read(
        &mut self,
        buffer: &wgpu::Buffer,
        offset: u64,
        size: u64,
    ) -> Result<wgpu::Buffer, Fault> {
        let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        let copy = self
            .scopes
            .buffer(&self.device, "qslice readback", size, usage)?;
        self.commands()
            .copy_buffer_to_buffer(buffer, offset, &copy, 0, size);
        Ok(self.readback.insert(copy).clone())
    }

    /// Runs a part of a quantum that can fail, and keeps its failure for the batch.
    pub(crate) fn attempt<T>(
        &mut self,
        part: impl FnOnce(&mut Self) -> Result<T, Fault>,
    ) -> Option<T> {
        if self.fault.is_some() {
            return None;
        }
        part(self).map_err(|fault| self.fault = Some(fault)).ok()
    }

    pub(crate) fn finish(mut self) -> Result<Finished, Fault> {
        if let Some(fault) = self.fault.take() {
            return Err(fault);
        }
        let mut scopes = std::mem::take(&mut self.scopes);
        let parts = scopes.catching(&self.device.clone(), || {
            self.end_passes();
            if self.parts.is_empty() {
                // An empty submit may take a short cut that no batch can, and so would mislead a probe.
                self.commands();
            }
            if let (Some(stopwatch), Some(commands)) = (&self.stopwatch, &mut self.open) {
                stopwatch.resolve(commands);
            }
            self.staging.unmap();
            let parts = self.parts.drain(..).chain(self.open.take().map(Some));
            parts
                .map(|part| part.map(wgpu::CommandEncoder::finish))
                .collect()
        })?;
        Ok(Finished {
            parts,
            held: self.held,
            scopes,
            readback: self.readback,
            stopwatch: self.stopwatch,
        })
    }
}
