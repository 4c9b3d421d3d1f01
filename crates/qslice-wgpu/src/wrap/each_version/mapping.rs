//! Maps of buffers, which start on the real buffer once its last use is done.

use std::{
    fmt,
    ops::Range,
    sync::{Arc, OnceLock, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{
    errors::{Errors, catching, invalid},
    on_wgpu::SharedScheduler,
    until_30,
    wgpu::{self, BufferAsyncError, MapMode, WriteOnly, custom::*},
};
use crate::wrap::resource::Resource;

pub(super) struct MapRequest {
    scheduler: SharedScheduler,
    buffer: wgpu::Buffer,
    resource: Arc<Resource>,
    pub(super) mode: MapMode,
    range: Range<u64>,
    progress: Mutex<Progress>,
    /// The real callback only sets this, on whichever thread polls the real device. A failure may
    /// come with a cause that wgpu knows nothing of.
    answer: Arc<OnceLock<Result<(), Option<String>>>>,
}

struct Progress {
    /// Present until it has been called.
    callback: Option<BufferMapCallback>,
    is_started: bool,
}

impl MapRequest {
    pub(super) fn new(
        scheduler: &SharedScheduler,
        (buffer, resource): (&wgpu::Buffer, &Arc<Resource>),
        mode: MapMode,
        range: Range<u64>,
        callback: BufferMapCallback,
    ) -> Arc<Self> {
        Arc::new(Self {
            scheduler: scheduler.clone(),
            buffer: buffer.clone(),
            resource: resource.clone(),
            mode,
            range,
            progress: Mutex::new(Progress {
                callback: Some(callback),
                is_started: false,
            }),
            answer: Arc::default(),
        })
    }

    pub(super) fn start(&self, can_map: bool) {
        let mut progress = self.progress.lock();
        let refusal = match self.resource.check_complete(&self.range) {
            _ if !can_map || progress.callback.is_none() => None,
            Err(cause) if self.mode == MapMode::Read => Some(cause),
            _ => {
                progress.is_started = true;
                let answer = self.answer.clone();
                let callback =
                    move |result: Result<_, _>| drop(answer.set(result.map_err(|_| None)));
                let map = || {
                    self.buffer
                        .map_async(self.mode, self.range.clone(), callback)
                };
                // A map submits the buffer's pending writes, which a resize must not meet.
                let (device, _) = self.scheduler.inner.queue().handles();
                self.scheduler
                    .inner
                    .without_submits(|_| catching(device, map));
                return;
            }
        };
        self.answer.get_or_init(|| Err(refusal));
    }

    pub(super) fn is_answered(&self) -> bool {
        self.answer.get().is_some()
    }

    /// Calls the program back, unless the request was cancelled.
    pub(super) fn deliver(&self, errors: &Errors) {
        let answer = self.answer.get().cloned().unwrap_or(Err(None));
        let mut progress = self.progress.lock();
        let Some(callback) = progress.callback.take() else {
            return;
        };
        self.resource.is_mapped.store(answer.is_ok(), Relaxed);
        drop(progress);
        if let Err(Some(cause)) = &answer {
            // The failed map is the signal, so the lack of a handler is no reason to panic.
            errors.offer(invalid("Buffer::map_async", cause));
        }
        callback(answer.map_err(|_| BufferAsyncError));
    }

    /// Gives the callback if it has not run, and whether the real buffer needs an unmap.
    pub(super) fn cancel(&self) -> (Option<BufferMapCallback>, bool) {
        let mut progress = self.progress.lock();
        let (callback, is_started) = (progress.callback.take(), progress.is_started);
        drop(progress);
        // In wgpu 30, an unmap is lost if another thread's poll is just mapping the buffer, and the scheduler's
        // thread may be. The wait is limited, since a callback of that very poll may be the caller.
        let give_up = Instant::now() + Duration::from_secs(1);
        while is_started && !self.is_answered() && Instant::now() < give_up {
            let _ = self
                .scheduler
                .inner
                .queue()
                .handles()
                .0
                .poll(wgpu::PollType::Poll);
            thread::yield_now();
        }
        (callback, is_started)
    }
}

impl fmt::Debug for MapRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MapRequest").finish_non_exhaustive()
    }
}

/// wgpu doesn't say whether a range will be read or written, so the real view is made at the first use.
#[derive(Debug)]
pub(super) struct MappedRange {
    buffer: wgpu::Buffer,
    range: Range<u64>,
    read: OnceLock<wgpu::BufferView>,
    write: Option<wgpu::BufferViewMut>,
}

impl MappedRange {
    const STILL_MAPPED: &str = "a buffer must stay mapped while there is a view of it";

    pub(super) fn new(
        buffer: &wgpu::Buffer,
        mode: MapMode,
        range: Range<u64>,
    ) -> Result<Self, wgpu::MapRangeError> {
        let read = match mode {
            MapMode::Read => buffer.get_mapped_range(range.clone())?.into(),
            MapMode::Write => buffer
                .get_mapped_range_mut(range.clone())
                .map(|_| OnceLock::new())?,
        };
        Ok(Self {
            buffer: buffer.clone(),
            range,
            read,
            write: None,
        })
    }
}

#[allow(
    unsafe_code,
    reason = "the trait declares these unsafe, and their bodies are safe"
)]
impl BufferMappedRangeInterface for MappedRange {
    until_30! {
        fn len(&self) -> usize {
            (self.range.end - self.range.start) as usize
        }
    }

    unsafe fn read_slice(&self) -> &[u8] {
        let view = || self.buffer.get_mapped_range(self.range.clone());
        self.read.get_or_init(|| view().expect(Self::STILL_MAPPED))
    }

    unsafe fn write_slice(&mut self) -> WriteOnly<'_, [u8]> {
        self.read.take();
        let view = || self.buffer.get_mapped_range_mut(self.range.clone());
        self.write
            .get_or_insert_with(|| view().expect(Self::STILL_MAPPED))
            .slice(..)
    }
}
