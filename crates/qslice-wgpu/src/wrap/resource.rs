//! The state of a buffer, a texture or a query set as the program sees it. The real object lags behind.

use std::{
    ops::{Index, IndexMut, Range},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;

use crate::wrap::{digest::Digest, marks::Marks};

/// One of a wrapped device's two queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum QueueId {
    Own,
    Background,
}

impl QueueId {
    pub(crate) const BOTH: [Self; 2] = [Self::Own, Self::Background];

    /// The number before that of its first entry. No number serves both queues.
    pub(crate) fn start(self) -> u64 {
        (self as u64) << 62
    }

    /// The queue of the entry with this number.
    pub(crate) fn of(number: u64) -> Self {
        Self::BOTH[usize::from(number >= Self::Background.start())]
    }

    #[inline]
    pub(crate) fn other(self) -> Self {
        Self::BOTH[usize::from(self == Self::Own)]
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct PerQueue<T>(pub(crate) [T; 2]);

impl<T> Index<QueueId> for PerQueue<T> {
    type Output = T;

    #[inline]
    fn index(&self, queue: QueueId) -> &T {
        &self.0[queue as usize]
    }
}

impl<T> IndexMut<QueueId> for PerQueue<T> {
    fn index_mut(&mut self, queue: QueueId) -> &mut T {
        &mut self.0[queue as usize]
    }
}

/// The backlog's lock orders a submit against a map or a destroy, so the atomics need no ordering.
#[derive(Debug)]
pub(crate) struct Resource {
    /// As in wgpu's messages, such as `Buffer`.
    type_name: &'static str,
    pub(crate) label: String,
    /// In bytes. That of a texture is an estimate.
    pub(crate) size: u64,
    pub(crate) is_valid: bool,
    pub(crate) is_destroyed: AtomicBool,
    /// Mapped, or waiting to be.
    pub(crate) is_mapped: AtomicBool,
    /// The number of each queue's latest entry that uses it, and of the latest that may change it. Zero stands for none.
    pub(crate) last_uses: PerQueue<AtomicU64>,
    pub(crate) last_changes: PerQueue<AtomicU64>,
    /// For a surface's texture that has not been drawn to yet, the id of that surface. Otherwise zero.
    pub(crate) surface: AtomicU64,
    /// Whether the program has been given the real object.
    pub(crate) is_shared: AtomicBool,
    pub(crate) marks: Mutex<Marks>,
}

impl Resource {
    pub(crate) fn new(
        type_name: &'static str,
        label: Option<&str>,
        size: u64,
        is_valid: bool,
    ) -> Arc<Self> {
        Arc::new(Self {
            type_name,
            label: label.unwrap_or_default().into(),
            size,
            is_valid,
            is_destroyed: false.into(),
            is_mapped: false.into(),
            last_uses: PerQueue::default(),
            last_changes: PerQueue::default(),
            surface: 0.into(),
            is_shared: false.into(),
            marks: Mutex::default(),
        })
    }

    #[inline]
    pub(crate) fn last_use(&self, queue: QueueId) -> u64 {
        self.last_uses[queue].load(Relaxed)
    }

    #[inline]
    pub(crate) fn is_unused(&self) -> bool {
        QueueId::BOTH.iter().all(|&queue| self.last_use(queue) == 0)
    }

    /// Gives its surface's id, once.
    #[inline]
    pub(crate) fn take_surface(&self) -> Option<Digest> {
        (self.surface.load(Relaxed) != 0).then(|| Digest(self.surface.swap(0, Relaxed)))
    }

    #[inline]
    pub(crate) fn is_destroyed(&self) -> bool {
        self.is_destroyed.load(Relaxed)
    }

    #[inline]
    pub(crate) fn is_mapped(&self) -> bool {
        self.is_mapped.load(Relaxed)
    }

    /// Whether the queue can use it now.
    #[inline]
    pub(crate) fn is_available(&self) -> bool {
        !self.is_destroyed() && !self.is_mapped()
    }

    pub(crate) fn name(&self) -> String {
        format!("{} with '{}' label", self.type_name, self.label)
    }

    /// What wgpu says of a submit that uses it while it isn't available.
    pub(crate) fn refusal(&self) -> String {
        let state = if self.is_destroyed() {
            "has been destroyed"
        } else {
            "is still mapped"
        };
        format!("{} {state}", self.name())
    }

    /// Fails if dropped work has left any of these bytes wrong.
    pub(crate) fn check_complete(&self, range: &Range<u64>) -> Result<(), String> {
        if self.marks.lock().within(range.clone()).next().is_none() {
            return Ok(());
        }
        Err(format!(
            "{} depends on work that a discard has dropped: write it again, or create the library's state anew",
            self.name()
        ))
    }
}
