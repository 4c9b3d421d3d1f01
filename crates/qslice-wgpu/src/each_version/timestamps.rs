//! Times one command buffer on the GPU, with pass timestamps, the kind that WebGPU has too.

use std::{
    ops::Range,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use qslice_drain::{Completion, Fault, GpuSpan, Purpose};

use super::{
    mapped,
    scopes::Scopes,
    wgpu::{self, BufferUsages},
};

const BYTES: u64 = 2 * wgpu::QUERY_SIZE as u64;

/// The stopwatches that no batch is using.
#[derive(Debug)]
pub(crate) struct Stopwatches {
    spare: Mutex<Vec<Stopwatch>>,
    /// Nanoseconds in a tick. `None` on a device without timestamps.
    period: Option<f64>,
    origin: OnceLock<u64>,
    times_all: AtomicBool,
}

impl Stopwatches {
    pub(crate) fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let timed = device.features().contains(wgpu::Features::TIMESTAMP_QUERY);
        Self {
            spare: Mutex::default(),
            origin: OnceLock::new(),
            times_all: false.into(),
            period: timed.then(|| queue.get_timestamp_period().into()),
        }
    }

    pub(crate) fn time_all(&self) {
        self.times_all.store(true, Ordering::Relaxed);
    }

    /// All works without a stopwatch, so one that can't be made is no error.
    pub(crate) fn lend(&self, device: &wgpu::Device, purpose: Purpose) -> Option<Stopwatch> {
        self.period
            .filter(|_| purpose == Purpose::TimedBatch || self.times_all.load(Ordering::Relaxed))?;
        let spare = self.spare.lock().pop();
        spare.or_else(|| Stopwatch::new(device).ok())
    }

    /// Takes back one that is mapped, and adds its stamps to its buffer's completion.
    pub(crate) fn complete(
        &self,
        stopwatch: Stopwatch,
        device: &wgpu::Device,
        completion: Completion,
    ) -> Completion {
        match self.read(stopwatch, device) {
            Some(stamps) => completion.ran(GpuSpan::OnOwnClock(stamps)),
            None => completion,
        }
    }

    /// Takes back one that is mapped, and gives its stamps.
    pub(crate) fn read(
        &self,
        stopwatch: Stopwatch,
        device: &wgpu::Device,
    ) -> Option<Range<Duration>> {
        let ticks = stopwatch.ticks();
        if Scopes::default()
            .catching(device, || stopwatch.readable.unmap())
            .is_ok()
        {
            self.spare.lock().push(stopwatch);
        }
        // A counter can be too large for a float to hold its last digits.
        let (ticks, period) = (ticks?, self.period?);
        let origin = *self
            .origin
            .get_or_init(|| ticks.start.saturating_sub(1 << 40));
        let time = |ticks: u64| {
            Some(Duration::from_nanos(
                (ticks.checked_sub(origin)? as f64 * period) as u64,
            ))
        };
        Some(time(ticks.start)?..time(ticks.end)?)
    }
}

#[derive(Debug)]
pub(crate) struct Stopwatch {
    queries: wgpu::QuerySet,
    resolved: wgpu::Buffer,
    pub(crate) readable: wgpu::Buffer,
}

impl Stopwatch {
    fn new(device: &wgpu::Device) -> Result<Self, Fault> {
        let descriptor = wgpu::QuerySetDescriptor {
            label: Some("qslice timestamps"),
            ty: wgpu::QueryType::Timestamp,
            count: 2,
        };
        let buffer = |usage| Scopes::default().buffer(device, "qslice timestamps", BYTES, usage);
        Ok(Self {
            queries: Scopes::default().catching(device, || device.create_query_set(&descriptor))?,
            resolved: buffer(BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC)?,
            readable: buffer(BufferUsages::COPY_DST | BufferUsages::MAP_READ)?,
        })
    }

    /// The first pass stamps the start. Every pass stamps the end, and the last one stands.
    pub(crate) fn writes(&self, first: bool) -> wgpu::ComputePassTimestampWrites<'_> {
        wgpu::ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: first.then_some(0),
            end_of_pass_write_index: Some(1),
        }
    }

    pub(crate) fn resolve(&self, encoder: &mut wgpu::CommandEncoder) {
        encoder.resolve_query_set(&self.queries, 0..2, &self.resolved, 0);
        encoder.copy_buffer_to_buffer(&self.resolved, 0, &self.readable, 0, BYTES);
    }

    /// `None` where the stamps make no sense: a device may reset its counter, or leave one at zero.
    fn ticks(&self) -> Option<Range<u64>> {
        let bytes = mapped(|| self.readable.get_mapped_range(..)).ok()?;
        let [start, end] = bytemuck::pod_read_unaligned::<[u64; 2]>(&bytes);
        (0 < start && start <= end).then_some(start..end)
    }
}
