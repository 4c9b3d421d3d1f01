//! The slices of a copy or a clear.

use std::ops::Range;

use qslice_coalesce::Slices;

/// A copy is cut into pieces of about this many bytes or more, and one that is no larger is never cut.
const GRANULE_BYTES: u64 = 256 << 10;

/// How a copy or a clear is cut. Its items are the bytes of a buffer, or the rows of a texture's images.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CopyPlan {
    item_bytes: u64,
    rows: u64,
    images: u64,
    granule: u64,
}

/// Some rows of some images. A copy between buffers has one image, whose rows are bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CopyPart {
    /// They count rows of blocks, from the copy's first.
    pub rows: Range<u64>,
    /// They count from the copy's first.
    pub images: Range<u64>,
}

impl CopyPlan {
    /// The plan for this many bytes of a buffer. `None` if that is too few to cut.
    pub fn bytes(len: u64) -> Option<Self> {
        Self::rows(1, len, 1, false)
    }

    /// The plan for `images` of a texture, each with `rows` of blocks. Those of a depth, stencil or
    /// multisampled texture are `whole_images`, which can only be copied whole. `None` if it is too small to cut.
    pub fn rows(row_bytes: u64, rows: u64, images: u64, whole_images: bool) -> Option<Self> {
        let multiple = if whole_images { rows } else { 1 };
        let granule = GRANULE_BYTES
            .div_ceil(row_bytes.max(1))
            .checked_next_multiple_of(multiple)?;
        let count = rows
            .checked_mul(images)
            .filter(|count| count.checked_mul(row_bytes).is_some())?;
        (count > granule).then_some(Self {
            item_bytes: row_bytes,
            rows,
            images,
            granule,
        })
    }

    /// The bytes that it moves, which its cost follows.
    pub fn work(&self) -> u64 {
        self.item_bytes * self.rows * self.images
    }

    /// The range to push.
    pub fn slices(&self) -> Slices {
        Slices::new(0..self.rows * self.images)
            .granularity(self.granule)
            .prefer_whole()
    }

    /// What to copy for one slice of that range: the end of an image, whole images, and the start of one.
    pub fn parts(&self, mut range: Range<u64>) -> impl Iterator<Item = CopyPart> + use<> {
        let all = self.rows;
        std::iter::from_fn(move || {
            let (image, row, left) = (
                range.start / all,
                range.start % all,
                range.end.checked_sub(range.start)?,
            );
            let images = if row == 0 { (left / all).max(1) } else { 1 };
            let rows = left.min(all - row);
            range.start += rows * images;
            (left > 0).then_some(CopyPart {
                rows: row..row + rows,
                images: image..image + images,
            })
        })
    }
}
