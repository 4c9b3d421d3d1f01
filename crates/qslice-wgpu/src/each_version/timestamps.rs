//! Times one command buffer on the GPU, with pass timestamps, the kind that WebGPU has too.

use std::{
    ops::Range,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use qslice_drain::{Completion, Fault, GpuSpan, Purpose};

use super::{
    counter::Counter,
    mapped,
    scopes::Scopes,
    wgpu::{self, BufferUsages},
};

const BYTES: u64 = 2 * wgpu::QUERY_SIZE as u64;
/// With this many in use, more buffers go untimed.
const STOPWATCHES: u32 = 1024;
/// This many early stamps that rise in a row come from a counter that has wrapped or been reset.
/// Stale ones can't, since a bound keeps fewer buffers in flight.
const RISING_AFTER_RESET: u32 = 64;

/// The stopwatches that no batch is using.
#[derive(Debug)]
pub(crate) struct Stopwatches {
    spare: Mutex<Vec<Stopwatch>>,
    /// `None` on a device without timestamps.
    shared: Option<Arc<Shared>>,
    origin: OnceLock<u64>,
    latest: Mutex<Latest>,
    times_all: AtomicBool,
}

/// What all stopwatches share. Metal loses the device once about 32 query sets are alive.
#[derive(Debug)]
struct Shared {
    queries: wgpu::QuerySet,
    /// The first index of each pair of queries that no stopwatch has.
    free: Mutex<Vec<u32>>,
    /// `None` on a device whose limits allow no compute.
    filler: Option<Counter>,
    /// Nanoseconds in a tick.
    period: f64,
}

impl Shared {
    #[cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]
    fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Arc<Self>, Fault> {
        let descriptor = wgpu::QuerySetDescriptor {
            label: Some("qslice timestamps"),
            ty: wgpu::QueryType::Timestamp,
            count: 2 * STOPWATCHES,
        };
        Ok(Arc::new(Self {
            queries: Scopes::default().catching(device, || device.create_query_set(&descriptor))?,
            free: Mutex::new((0..STOPWATCHES).rev().map(|pair| 2 * pair).collect()),
            filler: Counter::new(device).ok(),
            period: queue.get_timestamp_period().into(),
        }))
    }
}

/// Sorts the stamps that can be believed from the rest.
///
/// A query that was not written in time reads as zero, or as what an earlier buffer left in it.
/// So a stamp counts only if it is later than the last one of its kind.
#[derive(Debug, Default)]
struct Latest {
    believed: [u64; 2],
    /// The last that were read, and how many in a row have risen without passing `believed`.
    read: [u64; 2],
    rising: u32,
}

impl Latest {
    fn advance(&mut self, stamps @ [start, end]: [u64; 2]) -> Option<Range<u64>> {
        // Metal writes the largest value for a sample that failed.
        if start > end || end == u64::MAX {
            return None;
        }
        let follows = |last: [u64; 2]| last[0] < start && last[1] < end;
        self.rising = if follows(self.read) {
            self.rising + 1
        } else {
            0
        };
        self.read = stamps;
        (follows(self.believed) || self.rising >= RISING_AFTER_RESET).then(|| {
            (self.believed, self.rising) = (stamps, 0);
            start..end
        })
    }
}

impl Stopwatches {
    /// All works without timestamps, so a failure to set them up is no error.
    pub(crate) fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let timed = device.features().contains(wgpu::Features::TIMESTAMP_QUERY);
        Self {
            spare: Mutex::default(),
            shared: timed.then(|| Shared::new(device, queue).ok()).flatten(),
            origin: OnceLock::new(),
            latest: Mutex::default(),
            times_all: false.into(),
        }
    }

    pub(crate) fn time_all(&self) {
        self.times_all.store(true, Ordering::Relaxed);
    }

    pub(crate) fn lend(&self, device: &wgpu::Device, purpose: Purpose) -> Option<Stopwatch> {
        let wanted = purpose == Purpose::TimedBatch || self.times_all.load(Ordering::Relaxed);
        let shared = self.shared.as_ref().filter(|_| wanted)?;
        let spare = self.spare.lock().pop();
        spare.or_else(|| Stopwatch::new(device, shared))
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
        let (ticks, period) = (
            self.latest.lock().advance(ticks?)?,
            self.shared.as_ref()?.period,
        );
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
    shared: Arc<Shared>,
    /// The index of its first query.
    index: u32,
    resolved: wgpu::Buffer,
    pub(crate) readable: wgpu::Buffer,
}

impl Stopwatch {
    fn new(device: &wgpu::Device, shared: &Arc<Shared>) -> Option<Self> {
        if shared.free.lock().is_empty() {
            return None;
        }
        let buffer = |usage| Scopes::default().buffer(device, "qslice timestamps", BYTES, usage);
        let resolved = buffer(BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC).ok()?;
        let readable = buffer(BufferUsages::COPY_DST | BufferUsages::MAP_READ).ok()?;
        Some(Self {
            shared: shared.clone(),
            index: shared.free.lock().pop()?,
            resolved,
            readable,
        })
    }

    /// The first pass stamps the start. Every pass stamps the end, and the last one stands.
    pub(crate) fn writes(&self, first: bool) -> wgpu::ComputePassTimestampWrites<'_> {
        wgpu::ComputePassTimestampWrites {
            query_set: &self.shared.queries,
            beginning_of_pass_write_index: first.then_some(self.index),
            end_of_pass_write_index: Some(self.index + 1),
        }
    }

    /// Gives a pass that is only there for its stamps something to run.
    pub(crate) fn fill(&self, pass: &mut wgpu::ComputePass<'_>) {
        if let Some(filler) = &self.shared.filler {
            filler.count(pass);
        }
    }

    pub(crate) fn resolve(&self, encoder: &mut wgpu::CommandEncoder) {
        let queries = self.index..self.index + 2;
        encoder.resolve_query_set(&self.shared.queries, queries, &self.resolved, 0);
        encoder.copy_buffer_to_buffer(&self.resolved, 0, &self.readable, 0, BYTES);
    }

    fn ticks(&self) -> Option<[u64; 2]> {
        let bytes = mapped(|| self.readable.get_mapped_range(..)).ok()?;
        Some(bytemuck::pod_read_unaligned(&bytes))
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        self.shared.free.lock().push(self.index);
    }
}

#[cfg(all(test, not(target_family = "wasm")))]
mod tests {
    use std::collections::HashSet;

    use super::{
        super::{encoder::Encoder, queue::submit, testing},
        *,
    };

    #[test]
    fn a_stamp_that_is_not_later_than_the_last_is_thrown_away() {
        let mut latest = Latest::default();
        assert_eq!(latest.advance([0, 20]), None);
        assert_eq!(latest.advance([10, 20]), Some(10..20));
        for stale in [
            [10, 20],
            [5, 8],
            [10, 30],
            [25, 20],
            [0, 0],
            [30, 25],
            [30, u64::MAX],
        ] {
            assert_eq!(latest.advance(stale), None, "{stale:?}");
        }
        // A GPU may begin a buffer before the last one has ended.
        assert_eq!(latest.advance([18, 30]), Some(18..30));
    }

    #[test]
    fn stamps_are_believed_again_after_the_counter_is_reset() {
        let mut latest = Latest::default();
        latest.advance([1 << 36, 1 << 36]).unwrap();
        let believed = (1..=100).filter_map(|tick| latest.advance([tick, tick]));
        assert_eq!(believed.count(), 36);
    }

    fn timed_device() -> Option<(wgpu::Device, wgpu::Queue, Stopwatches)> {
        let (device, queue) = testing::device()?;
        let stopwatches = Stopwatches::new(&device, &queue);
        let timed = device.features().contains(wgpu::Features::TIMESTAMP_QUERY);
        timed.then_some((device, queue, stopwatches))
    }

    #[test]
    fn one_query_set_serves_all_stopwatches_and_a_dropped_one_frees_its_queries() {
        let Some((device, _, stopwatches)) = timed_device() else {
            return;
        };
        for _ in 0..2 {
            let lend = || stopwatches.lend(&device, Purpose::TimedBatch);
            let all: Vec<_> = std::iter::from_fn(lend).collect();
            let writes = || all.iter().map(|watch| watch.writes(true));
            let first = all[0].writes(true).query_set;
            assert!(writes().all(|it| it.query_set == first));
            let indices = writes()
                .flat_map(|it| [it.beginning_of_pass_write_index, it.end_of_pass_write_index]);
            assert_eq!(indices.collect::<HashSet<_>>().len(), 2048);
        }
    }

    #[test]
    fn the_passes_that_stamp_a_batch_of_copies_are_not_empty() {
        let Some((device, queue, stopwatches)) = timed_device() else {
            return;
        };
        let stopwatch = stopwatches.lend(&device, Purpose::TimedBatch);
        let mut batch = Encoder::new(&device, stopwatch, None);
        batch.commands();
        let mut buffers = batch.finish().unwrap().take_commands();
        let mut read = Encoder::new(&device, None, None);
        let dispatches = &stopwatches
            .shared
            .as_ref()
            .unwrap()
            .filler
            .as_ref()
            .unwrap()
            .value;
        let copy = read.read(dispatches, 0, 4).unwrap();
        buffers.extend(read.finish().unwrap().take_commands());
        submit(&queue, buffers);
        copy.map_async(wgpu::MapMode::Read, .., Result::unwrap);
        device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        let bytes = mapped(|| copy.get_mapped_range(..)).unwrap();
        assert_eq!(bytemuck::pod_read_unaligned::<u32>(&bytes), 2);
    }
}
