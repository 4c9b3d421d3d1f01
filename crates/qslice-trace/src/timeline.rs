use std::{collections::HashMap, ops::Range, sync::Arc};

use crate::Platform;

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
    /// Each with its index into `names`, and its thread.
    pub(crate) spans: Vec<(u32, Range<f64>, u32)>,
    /// Empty unless its buffers ran on several streams. It then has the latest GPU end up to each buffer.
    pub(crate) busy_until: Vec<f64>,
    /// What its source knows to be wrong with it.
    pub(crate) doubts: Vec<String>,
    pub(crate) clock_error_ms: Option<f64>,
    pub(crate) platform: Platform,
    pub(crate) lacks_submits: bool,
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
    }

    /// Adds a span of host work, at any time. Leave out time that the host only waits. One that
    /// is empty, reversed or not finite is ignored.
    pub fn push_span(&mut self, name: &str, time: Range<f64>) {
        self.push_span_on(0, name, time);
    }

    /// The same for work on any thread. An exported trace has a track for each number.
    pub fn push_span_on(&mut self, thread: u32, name: &str, time: Range<f64>) {
        if time.start < time.end && (time.end - time.start).is_finite() {
            let name = self.index(name);
            push_sparingly(&mut self.spans, (name, time, thread));
        }
    }

    /// Adds the next kernel of a device with several streams, in the order of their starts on the GPU. They may
    /// overlap, and a gap is a time when none runs. Don't mix this with [`push`](Self::push).
    #[doc(hidden)]
    pub fn push_concurrent(&mut self, label: &str, buffer: Buffer) {
        let (before, end) = (
            self.busy_until.last(),
            buffer.gpu.as_ref().map_or(f64::MIN, |gpu| gpu.end),
        );
        self.busy_until
            .push(before.map_or(end, |before| before.max(end)));
        self.push(label, buffer);
    }

    /// Makes its report unreliable, for a reason that only its source can know.
    #[doc(hidden)]
    pub fn add_doubt(&mut self, reason: String) {
        self.doubts.push(reason);
    }

    /// Has the verdict use this platform's words.
    pub fn set_platform(&mut self, platform: Platform) {
        self.platform = platform;
    }

    /// States that only the GPU's times are known, so that the gaps get no causes. Give each buffer an empty submit at its start.
    pub fn set_submits_unknown(&mut self) {
        self.lacks_submits = true;
    }

    /// States how far the GPU's times may be from the host's clock.
    pub fn set_clock_error(&mut self, ms: f64) {
        self.clock_error_ms = Some(ms).filter(|ms| *ms >= 0.0);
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

    pub(crate) fn truncate(&mut self, buffers: usize) {
        self.buffers.truncate(buffers);
        self.labels.truncate(buffers);
    }

    pub(crate) fn name(&self, index: u32) -> &str {
        &self.names[index as usize]
    }
}
