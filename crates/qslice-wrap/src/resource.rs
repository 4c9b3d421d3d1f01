//! The state of a buffer, a texture or a query set as the program sees it. The real object lags behind.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;

use crate::marks::Marks;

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
    /// The number of the latest entry of the backlog that uses it, or zero.
    pub(crate) last_use: AtomicU64,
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
            last_use: 0.into(),
            is_shared: false.into(),
            marks: Mutex::default(),
        })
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
