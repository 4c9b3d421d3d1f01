//! One batch's command buffer while it is filled.

use qslice_drain::Fault;

use crate::{
    device,
    staging::{Region, Staging},
    timestamps::Stopwatch,
};

#[derive(Debug)]
pub(crate) struct Encoder {
    /// Declared before `commands`, so that it ends before that is dropped.
    pass: Option<wgpu::ComputePass<'static>>,
    commands: wgpu::CommandEncoder,
    device: wgpu::Device,
    staging: Staging,
    stopwatch: Option<Stopwatch>,
    stamped_start: bool,
    /// Where the next slice's bounds go: a table of slots, and how many of them are taken.
    pub(crate) slice_slots: Option<(Region, u32)>,
    /// A failure of qslice's own in the middle of a quantum. It fails the batch when it closes.
    fault: Option<Fault>,
}

#[derive(Debug)]
pub(crate) struct Finished {
    pub(crate) commands: wgpu::CommandBuffer,
    pub(crate) stopwatch: Option<Stopwatch>,
}

impl Encoder {
    pub(crate) fn new(device: &wgpu::Device, stopwatch: Option<Stopwatch>) -> Self {
        let label = Some("qslice batch");
        Self {
            pass: None,
            commands: device.create_command_encoder(&wgpu::CommandEncoderDescriptor { label }),
            device: device.clone(),
            staging: Staging::default(),
            stopwatch,
            stamped_start: false,
            slice_slots: None,
            fault: None,
        }
    }

    /// The pass that consecutive compute quanta share, or with `isolated` a new one.
    #[inline]
    pub(crate) fn pass(&mut self, isolated: bool) -> &mut wgpu::ComputePass<'static> {
        if isolated {
            self.pass = None;
        }
        self.pass.get_or_insert_with(|| {
            let first = !std::mem::replace(&mut self.stamped_start, true);
            let descriptor = wgpu::ComputePassDescriptor {
                label: Some("qslice quanta"),
                timestamp_writes: self.stopwatch.as_ref().map(|watch| watch.writes(first)),
            };
            self.commands
                .begin_compute_pass(&descriptor)
                .forget_lifetime()
        })
    }

    /// The encoder itself, which ends the shared pass.
    pub(crate) fn commands(&mut self) -> &mut wgpu::CommandEncoder {
        if self.stopwatch.is_some() && !self.stamped_start {
            self.pass(false);
        }
        self.pass = None;
        &mut self.commands
    }

    pub(crate) fn stage(&mut self, size: u64, alignment: u64) -> Result<Region, Fault> {
        self.staging.reserve(&self.device, size, alignment)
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
        device::catching(&self.device.clone(), || {
            if self.stopwatch.is_some() {
                self.pass(false);
            }
            self.pass = None;
            if let Some(stopwatch) = &self.stopwatch {
                stopwatch.resolve(&mut self.commands);
            }
            self.staging.unmap();
            Finished {
                commands: self.commands.finish(),
                stopwatch: self.stopwatch,
            }
        })
    }
}
