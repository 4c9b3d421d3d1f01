use std::{
    collections::HashMap,
    fmt,
    ops::Range,
    sync::Arc,
    thread::{self, ThreadId},
    time::Duration,
};

use parking_lot::Mutex;
use qslice_drain::{GpuSpan, Traced, Tracer};
use web_time::Instant;

use crate::{
    Buffer, Timeline,
    clock::{self, Stamped},
};

/// What one buffer, span or iteration takes, with room for its vector to grow.
const EVENT_BYTES: usize = 256;
const DEFAULT_LIMIT: usize = 256 << 20;

fn ms(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

fn in_ms(time: &Range<Duration>, offset: f64) -> Range<f64> {
    ms(time.start) + offset..ms(time.end) + offset
}

/// Collects a [`Timeline`] from any thread. Clones share it.
///
/// Give it to one scheduler's `traced`, or report your own submits to one queue. Once it is full
/// it counts the buffers that it drops.
#[derive(Clone)]
pub struct Recorder {
    clock: Arc<dyn Fn() -> Duration + Send + Sync>,
    state: Arc<Mutex<State>>,
    /// The recorder's clock less that of the scheduler that holds this clone.
    offset: f64,
}

#[derive(Default)]
struct State {
    timeline: Timeline,
    /// For each buffer: whether it has ended, and if its span is on the GPU's clock, when that was known.
    ends: Vec<End>,
    iterations: Vec<(f64, u64)>,
    /// A number for each thread that has recorded a span.
    threads: HashMap<ThreadId, u32>,
    bytes_left: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    Pending,
    OnHostClock,
    KnownAt(f64),
}

impl State {
    /// Calls `add` if there is memory left, and says whether there was.
    fn admit(&mut self, add: impl FnOnce(&mut Self)) -> bool {
        if self.bytes_left < EVENT_BYTES {
            return false;
        }
        let names = self.timeline.names.len();
        add(self);
        let new_name = self.timeline.names.get(names);
        let name = new_name.map_or(0, |name| EVENT_BYTES + 2 * name.len());
        self.bytes_left = self.bytes_left.saturating_sub(EVENT_BYTES + name);
        true
    }

    fn push(&mut self, label: &str, buffer: Buffer) -> Option<usize> {
        let admitted = self.admit(|state| {
            state.timeline.push(label, buffer);
            state.ends.push(End::Pending);
        });
        if let Some(last) = self.timeline.buffers.last_mut().filter(|_| !admitted) {
            last.dropped_after = last.dropped_after.saturating_add(1);
        }
        admitted.then(|| self.ends.len() - 1)
    }

    fn end(&mut self, index: usize, span: Option<&GpuSpan>, known_at: f64, offset: f64) {
        (self.timeline.buffers[index].gpu, self.ends[index]) = match span {
            Some(GpuSpan::OnHostClock(span)) => (Some(in_ms(span, offset)), End::OnHostClock),
            Some(GpuSpan::OnOwnClock(stamps)) => (Some(in_ms(stamps, 0.0)), End::KnownAt(known_at)),
            _ => (None, End::OnHostClock),
        };
    }
}

impl Default for Recorder {
    fn default() -> Self {
        Self::new()
    }
}

impl Recorder {
    /// A recorder on the system's clock, with a limit of 256 MiB: about a million buffers and spans.
    pub fn new() -> Self {
        let origin = Instant::now();
        Self::with_clock(move || origin.elapsed())
    }

    /// A recorder on another clock, such as the simulator's.
    pub fn with_clock(clock: impl Fn() -> Duration + Send + Sync + 'static) -> Self {
        let recorder = Self {
            clock: Arc::new(clock),
            state: Arc::default(),
            offset: 0.0,
        };
        recorder.with_limit(DEFAULT_LIMIT)
    }

    /// Sets the memory that it may take from now on.
    #[must_use]
    pub fn with_limit(self, bytes: usize) -> Self {
        self.state.lock().bytes_left = bytes;
        self
    }

    /// The time on its clock.
    pub fn now(&self) -> Duration {
        (self.clock)()
    }

    /// Buffers that are submitted from now on belong to this iteration.
    pub fn iteration(&self, number: u64) {
        self.state
            .lock()
            .admit(|state| state.iterations.push((ms(self.now()), number)));
    }

    /// Records the host's work until the guard is dropped. Leave out time that the host only waits.
    pub fn span<'a>(&'a self, name: &'a str) -> SpanGuard<'a> {
        SpanGuard {
            recorder: self,
            name,
            start: self.now(),
        }
    }

    /// Records a submit of your own. Calls must come in the order of the submits.
    pub fn submitted(&self, label: &str, submit: Range<Duration>) -> Submit {
        let buffer = Buffer::new(in_ms(&submit, 0.0));
        let index = self.state.lock().push(label, buffer);
        Submit {
            recorder: self.clone(),
            index,
        }
    }

    /// All that is recorded so far, on the host's clock. Buffers at its end that are not known to
    /// be complete are left out.
    pub fn timeline(&self) -> Timeline {
        let state = self.state.lock();
        let (ends, iterations) = (state.ends.clone(), state.iterations.clone());
        let mut timeline = state.timeline.clone();
        drop(state);
        let last_ended = ends.iter().rposition(|end| *end != End::Pending);
        timeline.truncate(last_ended.map_or(0, |last| last + 1));
        let (mut stamped, mut spans) = (Vec::new(), Vec::new());
        for (buffer, end) in timeline.buffers.iter_mut().zip(ends) {
            let begun = iterations.partition_point(|(since, _)| *since <= buffer.submit.start);
            buffer.iteration = iterations.get(begun.saturating_sub(1)).map(|it| it.1);
            if let (End::KnownAt(known), Some(span)) = (end, &mut buffer.gpu) {
                stamped.push(Stamped {
                    stamps: span.clone(),
                    host: buffer.submit.start..known,
                });
                spans.push(span);
            }
        }
        let ((offsets, error), mut last) = (clock::offsets(&stamped), None);
        for (span, offset) in spans.into_iter().zip(offsets) {
            // The offset moves while a buffer runs, so that two that touch still do.
            let before = last.filter(|(end, _)| span.start - end < span.end - span.start);
            last = Some((span.end, offset));
            *span = span.start + before.map_or(offset, |(_, offset)| offset)..span.end + offset;
        }
        if timeline.buffers.iter().any(|buffer| buffer.gpu.is_some()) {
            timeline.source.clock_error_ms = Some(error);
        }
        timeline
    }
}

impl Tracer for Recorder {
    fn attach(&mut self, now: Duration) {
        self.offset = ms(self.now()) - ms(now);
    }

    fn trace(&mut self, traced: &Traced<'_>) {
        let mut buffer = Buffer::new(in_ms(&traced.submit, self.offset));
        buffer.requested_idle_ms = ms(traced.requested_idle);
        let mut state = self.state.lock();
        if let Some(index) = state.push(traced.label, buffer) {
            let known_at = ms(traced.known_at) + self.offset;
            state.end(index, traced.gpu.as_ref(), known_at, self.offset);
        }
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").finish_non_exhaustive()
    }
}

/// A submit whose completion is yet to be recorded.
#[derive(Debug)]
#[must_use = "a buffer counts as dropped until it is completed"]
pub struct Submit {
    recorder: Recorder,
    index: Option<usize>,
}

impl Submit {
    /// Records that the submit has returned, which replaces the end of its span.
    ///
    /// A callback may submit inside a submit. To keep the records in order, call [`Recorder::submitted`]
    /// with an empty span before the submit, and this after it. The span ends now, or where a
    /// submit that was made inside it began.
    pub fn returned(&self) {
        let now = ms(self.recorder.now());
        if let Some(index) = self.index {
            let buffers = &mut self.recorder.state.lock().timeline.buffers;
            let next = buffers.get(index + 1).map_or(now, |next| next.submit.start);
            let submit = &mut buffers[index].submit;
            submit.end = now.min(next).max(submit.start);
        }
    }

    /// Records when it ran, if that is known. The sooner this follows its end, the better the
    /// clocks are mapped.
    pub fn completed(self, gpu: Option<GpuSpan>) {
        let now = ms(self.recorder.now());
        if let Some(index) = self.index {
            let mut state = self.recorder.state.lock();
            state.end(index, gpu.as_ref(), now, 0.0);
        }
    }
}

/// Ends a span of host work when it is dropped.
#[derive(Debug)]
#[must_use = "the span ends when this is dropped"]
pub struct SpanGuard<'a> {
    recorder: &'a Recorder,
    name: &'a str,
    start: Duration,
}

impl Drop for SpanGuard<'_> {
    fn drop(&mut self) {
        let time = in_ms(&(self.start..self.recorder.now()), 0.0);
        self.recorder.state.lock().admit(|state| {
            let next = state.threads.len() as u32;
            let thread = *state.threads.entry(thread::current().id()).or_insert(next);
            state.timeline.push_span(thread, self.name, time);
        });
    }
}
