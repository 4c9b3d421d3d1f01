//! A timeline of a program that makes its own submits.

use std::sync::Arc;

use parking_lot::Mutex;
use qslice_drain::{GpuSpan, Purpose};
use qslice_trace::Recorder;

use super::{
    queue,
    timestamps::{Stopwatch, Stopwatches},
    wgpu,
};

/// With this many submits unfinished, more go untimed, and count as dropped.
const MOST_UNFINISHED: usize = 1024;

/// Stands in for [`wgpu::Queue::submit`], and records each call in a [`Recorder`]. It needs no
/// scheduler, and never waits.
///
/// With [`wgpu::Features::TIMESTAMP_QUERY`] it puts a timestamp on each side of a submit. Those
/// are read when your program polls or submits, so poll once more before you take the timeline.
#[derive(Debug)]
pub struct TracedQueue {
    device: wgpu::Device,
    /// The lock keeps the records in the order of the submits.
    queue: Mutex<wgpu::Queue>,
    recorder: Recorder,
    /// Each unfinished submit holds a clone.
    stopwatches: Arc<Stopwatches>,
}

impl TracedQueue {
    /// It keeps clones of all three.
    #[cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, recorder: &Recorder) -> Self {
        Self {
            device: device.clone(),
            queue: Mutex::new(queue.clone()),
            recorder: recorder.clone(),
            stopwatches: Arc::new(Stopwatches::new(device, queue)),
        }
    }

    /// Submits the buffers, as one entry of the timeline, and gives wgpu's index if it gave one.
    pub fn submit(
        &self,
        label: &str,
        buffers: impl IntoIterator<Item = wgpu::CommandBuffer>,
    ) -> Option<wgpu::SubmissionIndex> {
        let has_room = Arc::strong_count(&self.stopwatches) <= MOST_UNFINISHED;
        let stopwatch = has_room
            .then(|| self.stopwatches.lend(&self.device, Purpose::TimedBatch))
            .flatten();
        let [before, after] =
            [true, false].map(|first| stopwatch.as_ref().map(|watch| self.stamp(watch, first)));
        let buffers: Vec<_> = before.into_iter().chain(buffers).chain(after).collect();
        let (index, submit) = {
            let (queue, start) = (self.queue.lock(), self.recorder.now());
            let index = queue::submit(&queue, buffers);
            (
                index,
                self.recorder.submitted(label, start..self.recorder.now()),
            )
        };
        let Some(stopwatch) = stopwatch else {
            submit.completed(None);
            return index;
        };
        let (stopwatches, device) = (self.stopwatches.clone(), self.device.clone());
        stopwatch
            .readable
            .clone()
            .map_async(wgpu::MapMode::Read, .., move |mapped| {
                let stamps = mapped
                    .ok()
                    .and_then(|()| stopwatches.read(stopwatch, &device));
                submit.completed(stamps.map(GpuSpan::OnOwnClock));
            });
        index
    }

    fn stamp(&self, stopwatch: &Stopwatch, first: bool) -> wgpu::CommandBuffer {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        drop(encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: Some("qslice timestamp"),
            timestamp_writes: Some(stopwatch.writes(first)),
        }));
        if !first {
            stopwatch.resolve(&mut encoder);
        }
        encoder.finish()
    }
}
