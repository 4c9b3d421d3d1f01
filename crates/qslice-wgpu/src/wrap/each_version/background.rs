use std::{io, ops::Deref, sync::Arc, time::Duration};

use qslice_drain::{Error, Report};

use super::{context::Context, device::Device, queue::Queue, wgpu};
use crate::wrap::resource::QueueId;

/// A second queue of a wrapped device, whose work runs in the time that frames leave.
///
/// It derefs to an ordinary [`wgpu::Queue`], for any library. Both queues use the same resources. Where work on one
/// writes a buffer or a texture that work on the other uses, the two keep the order of their calls. All other work of the
/// device's own queue passes it. Background work that the own queue has to wait for runs at once, whatever the pause or the duty.
///
/// `Device::poll` waits for both queues, unless it is given a submission index. Background work that is still held when the device and all its
/// queues have been dropped is given up, and maps that wait for it fail.
#[derive(Clone, Debug)]
pub struct BackgroundQueue {
    queue: wgpu::Queue,
    context: Arc<Context>,
}

impl BackgroundQueue {
    /// The background queue of a wrapped device. Every call for one device gives the same queue, with one pause,
    /// one duty and one report.
    ///
    /// # Errors
    /// If the device isn't wrapped, or the system refuses a thread.
    pub fn new(device: &wgpu::Device) -> io::Result<Self> {
        let Some(Device { threads, .. }) = device.as_custom() else {
            let cause = "only a wrapped device has a background queue: request the device from the instance that \
                Wrapper::wrap_instance gives";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        };
        threads.spawn(QueueId::Background)?;
        Ok(Self {
            queue: wgpu::Queue::from_custom(Queue::new(threads, QueueId::Background)),
            context: threads.context.clone(),
        })
    }

    /// Stops its work within the bound, and loses none of it. Waits for that work don't return until [`resume`](Self::resume).
    pub fn pause(&self) {
        let backlog = &self.context.backlog;
        backlog.change_settings(|it| it.is_background_paused = true);
    }

    /// Lets the work go on where it stopped.
    pub fn resume(&self) {
        let backlog = &self.context.backlog;
        backlog.change_settings(|it| it.is_background_paused = false);
    }

    /// Whether [`pause`](Self::pause) was called after the latest [`resume`](Self::resume).
    pub fn is_paused(&self) -> bool {
        self.context.backlog.settings().is_background_paused
    }

    /// After a pause, waits until the GPU has none of its work. Gives `false` if it timed out.
    #[must_use = "it may have timed out"]
    pub fn wait_until_idle(&self, timeout: Duration) -> bool {
        let job = self.context.backlog.job(QueueId::Background);
        job.is_none_or(|(_, pause)| pause.wait_until_idle(timeout))
    }

    /// Lets its work have the GPU for at most this share of the time, such as to spare a battery. It is 1 at first.
    ///
    /// # Errors
    /// Unless the share is from 0.01 to 1.
    pub fn set_duty(&self, share: f64) -> Result<(), Error> {
        if !(0.01..=1.0).contains(&share) {
            let cause = format!("a duty must be from 0.01 to 1, and is {share}");
            return Err(Error::Argument(cause));
        }
        let backlog = &self.context.backlog;
        backlog.change_settings(|it| it.background_duty = share);
        Ok(())
    }

    /// The report of its work so far. A batch's stop time includes any frame that it waited behind.
    pub fn report(&self) -> Report {
        self.context.report(QueueId::Background)
    }
}

impl Deref for BackgroundQueue {
    type Target = wgpu::Queue;

    fn deref(&self) -> &wgpu::Queue {
        &self.queue
    }
}
