//! The state of a buffer, a texture or a query set as the program sees it. The real object lags behind.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;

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
    /// The bytes whose last writer was dropped, or read such bytes. They are in order and don't touch.
    marks: Mutex<Vec<Range<u64>>>,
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

    fn name(&self) -> String {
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
        if !self.is_marked(range) {
            return Ok(());
        }
        Err(format!(
            "{} depends on work that an abort has dropped: write it again, or create the library's state anew",
            self.name()
        ))
    }

    fn is_marked(&self, range: &Range<u64>) -> bool {
        let marks = self.marks.lock();
        let first = marks.partition_point(|mark| mark.end <= range.start);
        !range.is_empty() && marks.get(first).is_some_and(|mark| mark.start < range.end)
    }

    fn set_marked(&self, range: &Range<u64>, is_marked: bool) {
        if range.is_empty() {
            return;
        }
        let mut marks = self.marks.lock();
        let first = marks.partition_point(|mark| mark.end < range.start);
        let touching = first..marks.partition_point(|mark| mark.start <= range.end);
        let near = &marks[touching.clone()];
        let start = near
            .first()
            .map_or(range.start, |mark| mark.start.min(range.start));
        let end = near
            .last()
            .map_or(range.end, |mark| mark.end.max(range.end));
        let parts = if is_marked {
            [start..end, end..end]
        } else {
            [start..range.start, range.end..end]
        };
        marks.splice(touching, parts.into_iter().filter(|part| !part.is_empty()));
    }
}

/// What a command does to some bytes of a resource.
#[derive(Clone, Debug)]
pub(crate) struct Use {
    pub(crate) resource: Arc<Resource>,
    pub(crate) range: Range<u64>,
    pub(crate) access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// It only has to be alive.
    None,
    Read,
    Write,
    /// Also a write to a part of a texture, since marks cover a whole texture.
    ReadWrite,
}

impl Use {
    pub(crate) fn new(resource: &Arc<Resource>, offset: u64, size: u64, access: Access) -> Self {
        Self {
            resource: resource.clone(),
            range: offset..offset.saturating_add(size),
            access,
        }
    }

    pub(crate) fn whole(resource: &Arc<Resource>, access: Access) -> Self {
        Self::new(resource, 0, resource.size, access)
    }

    #[inline]
    pub(crate) fn len(&self) -> u64 {
        self.range.end - self.range.start
    }
}

/// Marks what a command writes if it was dropped or reads marked bytes, and else clears the marks there.
/// Gives whether it has marked.
pub(crate) fn pass_on_marks(uses: &[Use], is_dropped: bool) -> bool {
    let having = |access| {
        uses.iter()
            .filter(move |it| [access, Access::ReadWrite].contains(&it.access))
    };
    let is_wrong = is_dropped || having(Access::Read).any(|it| it.resource.is_marked(&it.range));
    having(Access::Write).for_each(|it| it.resource.set_marked(&it.range, is_wrong));
    is_wrong
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_agree_with_a_flag_for_each_byte() {
        let resource = Resource::new("Buffer", None, 12, true);
        let mut flags = [false; 12];
        for step in 0..2_000 {
            let [start, end, is_marked, ..] = crate::digest::Digest::of(step).0.to_le_bytes();
            let (start, end) = (start.min(end) / 20, start.max(end) / 20);
            flags[start.into()..end.into()].fill(is_marked % 2 == 0);
            resource.set_marked(&(start.into()..end.into()), is_marked % 2 == 0);
            for (byte, flag) in (0..).zip(flags) {
                assert_eq!(resource.is_marked(&(byte..byte + 1)), flag, "step {step}");
            }
        }
    }
}
