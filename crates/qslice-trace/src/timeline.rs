use std::{collections::HashMap, ops::Range, sync::Arc};

use crate::Source;

/// An overlap this small comes from rounding.
pub(crate) const ROUNDING: f64 = 1e-3;
/// Timestamps move in steps of up to 0.1 ms, so a buffer may seem to start that long before its submit.
const STEP: f64 = 0.1;

pub(crate) fn is_sound(time: &Range<f64>) -> bool {
    time.start <= time.end && (time.end - time.start).is_finite()
}

/// One command buffer. Times are milliseconds on the host's clock.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct Buffer {
    /// The span of its submit.
    pub submit: Range<f64>,
    /// Its span on the GPU. Among buffers that have one, a buffer without counts as dropped.
    pub gpu: Option<Range<f64>>,
    /// The iteration of the program's loop that it belongs to.
    pub iteration: Option<u64>,
    /// How long the queue was left empty on purpose before it.
    pub requested_idle_ms: f64,
    /// How many buffers after it are missing from the timeline.
    pub dropped_after: u32,
}

impl Buffer {
    /// A buffer of which only the submit is known.
    pub fn new(submit: Range<f64>) -> Self {
        Self {
            submit,
            gpu: None,
            iteration: None,
            requested_idle_ms: 0.0,
            dropped_after: 0,
        }
    }

    /// Adds its span on the GPU.
    pub fn gpu(self, gpu: Range<f64>) -> Self {
        let gpu = Some(gpu);
        Self { gpu, ..self }
    }
}

/// A stretch of the host's own work.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Span<'a> {
    /// What the work was.
    pub name: &'a str,
    /// When it ran, in milliseconds.
    pub time: Range<f64>,
    /// A number for its thread.
    pub thread: u32,
}

/// Command buffers in the order of their submits to one queue, and spans of host work.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timeline {
    pub(crate) names: Vec<Arc<str>>,
    indices: HashMap<Arc<str>, u32>,
    pub(crate) buffers: Vec<Buffer>,
    /// Each buffer's index into `names`.
    pub(crate) labels: Vec<u32>,
    /// Each span has its index into `names`, and its thread.
    pub(crate) spans: Vec<(u32, Range<f64>, u32)>,
    /// Empty unless its buffers ran on several streams. It then has the latest GPU end up to each buffer.
    pub(crate) busy_until: Vec<f64>,
    pub(crate) source: Source,
}

/// Grows a long list by a sixteenth at a time. Doubling would ask for a gigabyte that is never used.
fn push_sparingly<T>(list: &mut Vec<T>, item: T) {
    const LONG: usize = 1 << 20;
    if list.len() >= LONG && list.len() == list.capacity() {
        list.reserve_exact(list.len() / 16);
    }
    list.push(item);
}

impl Timeline {
    /// An empty timeline.
    pub fn new() -> Self {
        Self::default()
    }

    fn index(&mut self, name: &str) -> u32 {
        self.indices.get(name).copied().unwrap_or_else(|| {
            let index = self.names.len() as u32;
            let name = Arc::<str>::from(name);
            self.names.push(name.clone());
            self.indices.insert(name, index);
            index
        })
    }

    /// Adds the next buffer.
    pub fn push(&mut self, label: &str, buffer: Buffer) {
        let label = self.index(label);
        push_sparingly(&mut self.labels, label);
        push_sparingly(&mut self.buffers, buffer);
        self.extend_busy_until();
    }

    /// Adds a span of host work, at any time. Leave out time that the host only waits. One that is
    /// empty, reversed or not finite is ignored. An exported trace has a track for each `thread`.
    pub fn push_span(&mut self, thread: u32, name: &str, time: Range<f64>) {
        if time.start < time.end && (time.end - time.start).is_finite() {
            let name = self.index(name);
            push_sparingly(&mut self.spans, (name, time, thread));
        }
    }

    /// Says where the buffers came from, both those that it has and those that are still to come.
    pub fn set_source(&mut self, mut source: Source) {
        source.clock_error_ms.take_if(|ms| ms.is_nan() || *ms < 0.0);
        self.source = source;
        self.busy_until.clear();
        self.extend_busy_until();
    }

    fn extend_busy_until(&mut self) {
        if self.source.is_concurrent {
            let mut latest = self.busy_until.last().copied().unwrap_or(f64::MIN);
            for buffer in &self.buffers[self.busy_until.len()..] {
                latest = buffer.gpu.as_ref().map_or(latest, |it| latest.max(it.end));
                self.busy_until.push(latest);
            }
        }
    }

    /// Its buffers, with their labels.
    pub fn buffers(&self) -> impl ExactSizeIterator<Item = (&str, &Buffer)> + Clone {
        self.labels
            .iter()
            .map(|&label| self.name(label))
            .zip(&self.buffers)
    }

    /// Its spans of host work.
    pub fn spans(&self) -> impl Iterator<Item = Span<'_>> {
        self.spans.iter().map(|(name, time, thread)| Span {
            thread: *thread,
            name: self.name(*name),
            time: time.clone(),
        })
    }

    /// A buffer's span on the GPU, unless its times are invalid.
    pub(crate) fn valid_span<'a>(&self, buffer: &'a Buffer) -> Option<&'a Range<f64>> {
        let earliest = buffer.submit.start - STEP - self.source.clock_error_ms.unwrap_or(0.0);
        buffer
            .gpu
            .as_ref()
            .filter(|gpu| is_sound(gpu) && is_sound(&buffer.submit) && gpu.start >= earliest)
    }

    pub(crate) fn truncate(&mut self, buffers: usize) {
        self.buffers.truncate(buffers);
        self.labels.truncate(buffers);
    }

    pub(crate) fn name(&self, index: u32) -> &str {
        &self.names[index as usize]
    }
}
