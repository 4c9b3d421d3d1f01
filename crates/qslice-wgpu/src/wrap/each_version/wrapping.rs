//! What the devices of one handle share, and how a device is wrapped.

use std::{
    io,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use qslice_drain::Priority;
use qslice_trace::Recorder;

use super::{
    context::{Context, Ending},
    device::Device,
    on_wgpu::SharedScheduler,
    queue::Queue,
    threads::ReplayThreads,
    wgpu::custom::DispatchQueue,
};
use crate::wrap::{
    resource::{PerQueue, QueueId},
    slicing::Slicing,
};

#[derive(Clone, Debug, Default)]
pub(super) struct Wrapping {
    pub(super) priority: Priority,
    pub(super) slicing: Arc<Slicing>,
    pub(super) recorder: Option<Recorder>,
    pub(super) devices: Arc<Devices>,
}

impl Wrapping {
    pub(super) fn wrap(&self, scheduler: &SharedScheduler) -> io::Result<Device> {
        let scheduler = match &self.recorder {
            Some(recorder) => scheduler.clone().with_tracer(recorder.clone()),
            None => scheduler.clone(),
        };
        let context = Context::new(&scheduler, &self.slicing);
        let threads = Arc::new(ReplayThreads::new(context, self.priority));
        threads.spawn(QueueId::Own)?;
        self.devices.add(&threads.context);
        let queue = DispatchQueue::custom(Queue::new(&threads, QueueId::Own));
        Ok(Device { threads, queue })
    }
}

type Endings = Arc<PerQueue<Mutex<Ending>>>;

#[derive(Debug, Default)]
pub(super) struct Devices {
    all: Mutex<Vec<Weak<Context>>>,
    /// Its endings outlive it.
    pub(super) latest: Mutex<(Weak<Context>, Endings)>,
    /// It stays locked while the devices are told.
    pub(super) is_paused: Mutex<bool>,
}

impl Devices {
    pub(super) fn add(&self, context: &Arc<Context>) {
        *self.latest.lock() = (Arc::downgrade(context), context.endings.clone());
        let (is_paused, mut all) = (self.is_paused.lock(), self.all.lock());
        all.retain(|context| context.strong_count() > 0);
        all.push(Arc::downgrade(context));
        let backlog = &context.backlog;
        backlog.change_settings(|it| it.is_device_paused = *is_paused);
    }

    pub(super) fn alive(&self) -> Vec<Arc<Context>> {
        self.all.lock().iter().filter_map(Weak::upgrade).collect()
    }

    /// Those that the program has neither dropped nor destroyed.
    pub(super) fn open(&self) -> Vec<Arc<Context>> {
        let alive = self.alive().into_iter();
        alive.filter(|it| !it.backlog.is_closed()).collect()
    }

    pub(super) fn set_paused(&self, is_paused: bool) {
        let mut state = self.is_paused.lock();
        *state = is_paused;
        for context in self.alive() {
            let backlog = &context.backlog;
            backlog.change_settings(|it| it.is_device_paused = is_paused);
        }
    }
}
