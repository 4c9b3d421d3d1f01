use std::{io, sync::Arc};

use qslice_drain::{Policy, Priority};
use qslice_trace::Recorder;

use super::{
    Handle, adapter::Adapter, instance::Instance, on_wgpu::SharedScheduler, since_31, until_30,
    wgpu, wrapping::Wrapping,
};
use crate::wrap::slicing::Slicing;

/// Wraps a device and its queue, an adapter or an instance, for a library or an engine that makes its own submits.
///
/// A wrapped device has one thread, which replays what was submitted. Dropping the last of the device and its
/// queue waits for that work, as it does in wgpu. If the work is paused, it is given up.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Wrapper {
    priority: Priority,
    has_timeline: bool,
    allowed: Vec<String>,
}

impl Wrapper {
    /// One with normal priority and no timeline.
    pub fn new() -> Self {
        Self::default()
    }

    /// The priority of the library's work among the other jobs of [its scheduler](Self::wrap_scheduler). Work
    /// that isn't a job of that scheduler is not affected.
    pub fn with_priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    /// Records a [timeline](Handle::timeline) of all the scheduler's jobs. It takes the place of any tracer that
    /// the scheduler has, so ask only one of its wrapped devices for it.
    pub fn with_timeline(self) -> Self {
        Self {
            has_timeline: true,
            ..self
        }
    }

    /// Declares that the workgroups of the pipelines with this label or entry point never wait for each other.
    ///
    /// A shader that reads a storage atomic in a loop may be waiting for a workgroup of a later slice, so it runs
    /// whole unless it is named here. [`Handle::warnings`] lists such pipelines. Call this once for each name.
    pub fn allow_slices(mut self, name: impl Into<String>) -> Self {
        self.allowed.push(name.into());
        self
    }

    /// Gives a device and a queue whose work runs on these under the policy, with a scheduler of its own.
    /// For one bound over several libraries, use [`wrap_scheduler`](Self::wrap_scheduler).
    ///
    /// # Errors
    /// If the system refuses a thread.
    pub fn wrap_device(
        self,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        policy: Policy,
    ) -> io::Result<(wgpu::Device, wgpu::Queue, Handle)> {
        self.wrap_scheduler(&SharedScheduler::new(device, queue, policy)?)
    }

    /// Gives a device and a queue whose work is one job of this scheduler, on its device and under its policy.
    ///
    /// # Errors
    /// If the system refuses a thread.
    pub fn wrap_scheduler(
        self,
        scheduler: &SharedScheduler,
    ) -> io::Result<(wgpu::Device, wgpu::Queue, Handle)> {
        let (wrapping, handle) = self.begin();
        let device = wrapping.wrap(scheduler)?;
        until_30! {
            let queue = super::queue::Queue::new(&device.threads, crate::wrap::resource::QueueId::Own);
            let queue = wgpu::Queue::from_custom(queue);
        }
        let device = wgpu::Device::from_custom(device);
        since_31! {
            let queue = device.queue();
        }
        Ok((device, queue, handle))
    }

    /// Gives an adapter whose devices are wrapped, for a library that requests its own. Each has its own
    /// scheduler with this policy.
    pub fn wrap_adapter(self, adapter: &wgpu::Adapter, policy: Policy) -> (wgpu::Adapter, Handle) {
        let (wrapping, handle) = self.begin();
        (
            wgpu::Adapter::from_custom(Adapter {
                real: adapter.clone(),
                policy,
                wrapping,
            }),
            handle,
        )
    }

    /// Gives an instance whose surfaces, adapters and devices are wrapped, for a program with a window. Each device has its
    /// own scheduler with this policy, and can give a [`BackgroundQueue`](super::BackgroundQueue).
    ///
    /// Once a device has configured a surface, its own queue is taken for that of the frames. Its work then goes to the
    /// GPU at once and whole, as on a plain device, and is never paused.
    pub fn wrap_instance(
        self,
        instance: &wgpu::Instance,
        policy: Policy,
    ) -> (wgpu::Instance, Handle) {
        let (wrapping, handle) = self.begin();
        let instance = Instance {
            real: instance.clone(),
            policy,
            wrapping,
        };
        (wgpu::Instance::from_custom(instance), handle)
    }

    fn begin(self) -> (Wrapping, Handle) {
        let wrapping = Wrapping {
            priority: self.priority,
            recorder: self.has_timeline.then(Recorder::new),
            slicing: Arc::new(Slicing::new(self.allowed)),
            devices: Arc::default(),
        };
        (wrapping.clone(), Handle::new(wrapping))
    }
}
