use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use qslice_drain::{Error, Report};
use qslice_trace::{Recorder, Timeline};

use super::{
    context::{Context, Ending},
    on_wgpu::SharedScheduler,
    wgpu,
    wrapping::Wrapping,
};
use crate::wrap::{DiscardError, resource::QueueId};

/// Controls a wrapped device from any thread. Dropping its last clone ends a pause. It keeps no device alive.
///
/// That of a wrapped adapter or instance pauses all of its devices, and reports on the latest.
#[derive(Clone, Debug)]
pub struct Handle(Arc<Controls>);

#[derive(Debug)]
struct Controls(Wrapping);

impl Drop for Controls {
    fn drop(&mut self) {
        self.0.devices.set_paused(false);
    }
}

impl Handle {
    pub(super) fn new(wrapping: Wrapping) -> Self {
        Self(Arc::new(Controls(wrapping)))
    }

    fn wrapping(&self) -> &Wrapping {
        &self.0.0
    }

    fn latest(&self) -> Option<Arc<Context>> {
        self.wrapping().devices.latest.lock().0.upgrade()
    }

    fn ending(&self) -> Ending {
        self.wrapping().devices.latest.lock().1[QueueId::Own]
            .lock()
            .clone()
    }

    /// Stops the library's work within the bound, and loses none of it. Work that can't be sliced
    /// runs to its end, and the [report](Self::report) names any that was too long.
    ///
    /// Until [`resume`](Self::resume), its waits for that work don't return, and its submits and writes wait
    /// once the backlog is full. So resume from a thread that doesn't call the library. It pauses the
    /// [background queue](super::BackgroundQueue) too, and on a device with a surface only that.
    pub fn pause(&self) {
        self.wrapping().devices.set_paused(true);
    }

    /// Lets the work go on where it stopped.
    pub fn resume(&self) {
        self.wrapping().devices.set_paused(false);
    }

    /// Whether [`pause`](Self::pause) was called after the latest [`resume`](Self::resume).
    pub fn is_paused(&self) -> bool {
        *self.wrapping().devices.is_paused.lock()
    }

    /// After a pause, waits until the GPU has none of the library's work. Gives `false` if it timed out.
    #[must_use = "it may have timed out"]
    pub fn wait_until_idle(&self, timeout: Duration) -> bool {
        let (start, devices) = (Instant::now(), self.wrapping().devices.alive());
        let jobs = devices
            .iter()
            .flat_map(|it| QueueId::BOTH.map(|queue| it.backlog.job(queue)));
        let left = || timeout.saturating_sub(start.elapsed());
        jobs.flatten()
            .all(|(_, pause)| pause.wait_until_idle(left()))
    }

    /// Drops this device's dispatches that have been submitted and are not yet on their way to the GPU.
    ///
    /// By calling it you declare that this work is self-contained: nothing that is kept, such as a cache or a
    /// model's state, depends on it. If you can't know that, [`pause`](Self::pause), or create the library anew
    /// afterwards.
    ///
    /// The library believes that the dispatches ran. As a safeguard, the memory that they would have written is marked,
    /// and so is all that is made from it. Later dispatches that read marked memory are dropped too. A map for
    /// reading of it fails, and so do [`real_buffer`](super::real_buffer) and [`real_texture`](super::real_texture).
    /// A write, a copy or a clear lifts the marks from exactly the bytes that it covers. A shader that only writes a
    /// binding is taken to write all of it, and one may read a binding whose first quarter has been written since.
    ///
    /// Writes, copies and render passes still run, so a discard doesn't end a pause or the waits in it.
    ///
    /// # Errors
    /// If qslice can see that the work may not be self-contained. Nothing is dropped then.
    pub fn discard(&self) -> Result<(), DiscardError> {
        match &self.wrapping().devices.open()[..] {
            [] => Ok(()),
            [device] => device.discard(),
            several => Err(DiscardError::SeveralDevices(several.len())),
        }
    }

    /// The report of the device's own queue so far. The [background queue](super::BackgroundQueue::report) has its own.
    /// Kinds are named after its pipelines' labels or entry points.
    pub fn report(&self) -> Report {
        let running = self.latest().map(|context| context.report(QueueId::Own));
        running.unwrap_or_else(|| self.ending().report)
    }

    /// Which pipelines and passes run whole, and which resources made a frame wait for background work: the first 32.
    /// Each also goes to the `log` crate, as wgpu's own warnings do.
    pub fn warnings(&self) -> Vec<String> {
        self.wrapping().slicing.warnings()
    }

    /// The timeline so far, if [`Wrapper::with_timeline`](super::Wrapper::with_timeline) asked for one.
    pub fn timeline(&self) -> Option<Timeline> {
        self.wrapping().recorder.as_ref().map(Recorder::timeline)
    }

    /// Why the wrapped device has stopped for good, if it has. To the library it is then a lost device.
    pub fn error(&self) -> Option<Error> {
        let failure = self.latest().and_then(|context| context.backlog.error());
        failure.or_else(|| self.ending().error)
    }

    /// The scheduler, for jobs of your own, a change of policy or its saved costs. It is `None` until a wrapped
    /// adapter has been asked for a device, and once the device and all its objects have been dropped.
    pub fn scheduler(&self) -> Option<SharedScheduler> {
        self.latest().map(|context| context.scheduler.clone())
    }

    /// The real device and queue. They are `None` when the [scheduler](Self::scheduler) is.
    pub fn real_device(&self) -> Option<(wgpu::Device, wgpu::Queue)> {
        self.latest()
            .map(|context| (context.device.clone(), context.queue.clone()))
    }
}
