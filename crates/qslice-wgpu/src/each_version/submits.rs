//! A timeline of a program that makes its own submits.

use std::{sync::Arc, time::Duration};

use parking_lot::ReentrantMutex;
use qslice_drain::{GpuSpan, Purpose};
use qslice_trace::Recorder;

use super::{
    queue,
    timestamps::{Stopwatch, Stopwatches},
    wgpu,
};

/// How long a submit waits for that of another thread. By then the other has its place in wgpu's
/// queue, and may be running a callback that waits for this thread.
const PATIENCE: Duration = Duration::from_millis(20);

/// Stands in for [`wgpu::Queue::submit`], and records each call in a [`Recorder`]. It needs no
/// scheduler, and never waits for the GPU.
///
/// With [`wgpu::Features::TIMESTAMP_QUERY`] it puts a timestamp on each side of a submit. Those
/// are read when your program polls or submits, so poll once more before you take the timeline.
/// Past 1,024 unfinished submits, more go untimed.
#[derive(Debug)]
pub struct TracedQueue {
    device: wgpu::Device,
    queue: wgpu::Queue,
    /// It keeps the records in the order of the submits. A callback may submit inside a submit.
    order: ReentrantMutex<()>,
    recorder: Recorder,
    stopwatches: Arc<Stopwatches>,
}

impl TracedQueue {
    /// It keeps clones of all three.
    #[cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, recorder: &Recorder) -> Self {
        Self {
            device: device.clone(),
            queue: queue.clone(),
            order: ReentrantMutex::default(),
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
        let stopwatch = self.stopwatches.lend(&self.device, Purpose::TimedBatch);
        let [before, after] =
            [true, false].map(|first| stopwatch.as_ref().map(|watch| self.stamp(watch, first)));
        let buffers: Vec<_> = before.into_iter().chain(buffers).chain(after).collect();
        let (turn, start) = (self.order.try_lock_for(PATIENCE), self.recorder.now());
        let submit = self.recorder.submitted(label, start..start);
        let index = queue::submit(&self.queue, buffers);
        submit.returned();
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
        drop(turn);
        index
    }

    fn stamp(&self, stopwatch: &Stopwatch, first: bool) -> wgpu::CommandBuffer {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        stopwatch.fill(
            &mut encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
                label: Some("qslice timestamp"),
                timestamp_writes: Some(stopwatch.writes(first)),
            }),
        );
        if !first {
            stopwatch.resolve(&mut encoder);
        }
        encoder.finish()
    }
}
