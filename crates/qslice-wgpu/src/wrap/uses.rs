//! What a command does to memory, and how that moves marks.

use std::{
    ops::Range,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use crate::wrap::resource::{QueueId, Resource};

/// What a command does to some bytes of a resource.
#[derive(Clone, Debug)]
pub(crate) struct Use {
    pub(crate) resource: Arc<Resource>,
    /// Its length is what the command's cost follows.
    pub(crate) range: Range<u64>,
    pub(crate) extent: Extent,
    pub(crate) access: Access,
}

#[derive(Clone, Debug)]
pub(crate) enum Extent {
    /// Every byte of the range.
    Range,
    /// A binding of a buffer, of which a shader may use only the start.
    Binding,
    /// Only these, in place of the range. A texture's are numbers of texel blocks.
    Rows(Arc<[Rows]>),
}

/// The rows of a box in a texture, or of its copy in a buffer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rows {
    pub(crate) start: u64,
    pub(crate) len: u64,
    pub(crate) per_image: u64,
    pub(crate) images: u64,
    pub(crate) row_stride: u64,
    pub(crate) image_stride: u64,
}

impl Rows {
    /// The sums saturate, since a lost device accepts any command.
    fn iter(self) -> impl Iterator<Item = Range<u64>> {
        let step =
            |start: u64, index: u64, stride| start.saturating_add(index.saturating_mul(stride));
        (0..self.images).flat_map(move |image| {
            let first = step(self.start, image, self.image_stride);
            (0..self.per_image).map(move |row| {
                let start = step(first, row, self.row_stride);
                start..start.saturating_add(self.len)
            })
        })
    }

    /// The same places, with rows that touch made one.
    fn joined(mut self) -> Self {
        if self.row_stride == self.len {
            (self.len, self.per_image) = (self.len.saturating_mul(self.per_image), 1);
        }
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// It only has to be alive.
    None,
    Read,
    /// Nothing is left of what it held.
    Write,
    ReadWrite,
}

impl Use {
    #[inline]
    pub(crate) fn new(resource: &Arc<Resource>, offset: u64, size: u64, access: Access) -> Self {
        Self {
            resource: resource.clone(),
            range: offset..offset.saturating_add(size),
            extent: Extent::Range,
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

    /// The latest entry of this queue that it must not pass, or zero. Only two reads may pass each other.
    #[inline]
    pub(crate) fn latest_conflict(&self, queue: QueueId) -> u64 {
        match self.access {
            Access::Read => self.resource.last_changes[queue].load(Relaxed),
            _ => self.resource.last_use(queue),
        }
    }

    /// Notes that it is part of this entry.
    #[inline]
    pub(crate) fn record(&self, queue: QueueId, number: u64) {
        self.resource.last_uses[queue].store(number, Relaxed);
        if self.access != Access::Read {
            self.resource.last_changes[queue].store(number, Relaxed);
        }
    }

    fn rows(&self, arrange: fn(Rows) -> Rows) -> impl Iterator<Item = Range<u64>> {
        let (range, rows) = match &self.extent {
            Extent::Rows(rows) => (None, &rows[..]),
            _ => (Some(self.range.clone()), &[][..]),
        };
        let rows = rows.iter().flat_map(move |rows| arrange(*rows).iter());
        range.into_iter().chain(rows)
    }

    fn places(&self) -> impl Iterator<Item = Range<u64>> {
        self.rows(Rows::joined)
    }

    fn reads_marks(&self) -> bool {
        let marks = self.resource.marks.lock();
        match (self.access, &self.extent) {
            (Access::None | Access::Write, _) => false,
            _ if marks.is_empty() => false,
            (_, Extent::Binding) => marks.spoil_binding(&self.range),
            _ => self.places().any(|it| marks.within(it).next().is_some()),
        }
    }
}

/// Marks what a command writes if it was dropped or reads marked bytes, and else lifts the marks from what it
/// replaces. Gives whether it has marked.
pub(crate) fn pass_on_marks(uses: &[Use], is_dropped: bool) -> bool {
    let is_wrong = is_dropped || uses.iter().any(Use::reads_marks);
    for it in uses {
        match (it.access, is_wrong) {
            (Access::Write | Access::ReadWrite, true) => it.resource.marks.lock().mark(it.places()),
            (Access::Write, false) => it.resource.marks.lock().lift(it.places()),
            _ => {}
        }
    }
    is_wrong
}

/// Gives each byte that a copy writes the mark, or the lack of one, of the byte that it came from.
pub(crate) fn copy_marks(source: &Use, target: &Use) {
    let mut copied = Vec::new();
    if source.reads_marks() {
        let marks = source.resource.marks.lock();
        for (from, to) in source.rows(|it| it).zip(target.rows(|it| it)) {
            // A row has bytes in a buffer and blocks in a texture. A block is marked if any of its bytes is.
            let (from_len, to_len) = (u128::from(from.end - from.start), to.end - to.start);
            let scaled = |place: u64| u128::from(place - from.start) * u128::from(to_len);
            copied.extend(marks.within(from.clone()).map(|mark| {
                let (start, end) = (
                    scaled(mark.start) / from_len,
                    scaled(mark.end).div_ceil(from_len),
                );
                to.start + start as u64..to.start + end as u64
            }));
        }
    }
    let mut marks = target.resource.marks.lock();
    marks.lift(target.places());
    marks.mark(copied.into_iter());
}
