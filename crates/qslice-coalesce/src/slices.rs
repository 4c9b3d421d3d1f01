use std::ops::Range;

use crate::{Quantum, Tally};

/// The range of a divisible quantum, and how far it has been cut into slices.
///
/// The quantum's work figure and upload bytes are those of the whole range, and are shared
/// out among the slices by length. Its dispatch count is that of each slice.
///
/// ```
/// # use qslice_coalesce::Slices;
/// let rows = Slices::new(0..50_257).granularity(64).resume_at(1_024);
/// assert_eq!(rows.remaining(), 1_024..50_257);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Slices {
    start: u64,
    len: u64,
    offset: u64,
    /// The offset that it was told to resume at, if that lies past its end.
    past_end: Option<u64>,
    granularity: u64,
    max_granules: u64,
    prefer_whole: bool,
    pub(crate) is_scattered: bool,
    pub(crate) cuts_only_if_long: bool,
}

impl Slices {
    /// What a position's offset has added to it within a [scattered](Self::scattered) range. So a place in one order
    /// is never taken for a place in the other. It is below 2⁵³, so that JSON keeps an offset exact.
    pub const SCATTERED_OFFSET: u64 = 1 << 52;

    /// A range that may be cut anywhere. An empty or reversed one gives one empty slice.
    pub fn new(range: Range<u64>) -> Self {
        Self {
            start: range.start,
            len: range.end.saturating_sub(range.start),
            offset: 0,
            past_end: None,
            granularity: 1,
            max_granules: u64::MAX,
            prefer_whole: false,
            is_scattered: false,
            cuts_only_if_long: false,
        }
    }

    /// Every slice but the last is a whole number of granules of this many items, such as
    /// the items of one workgroup. Zero counts as one.
    pub fn granularity(mut self, items: u64) -> Self {
        self.granularity = items.max(1);
        self
    }

    /// No slice has more granules than this, or than an earlier limit. Zero counts as one.
    pub fn max_granules(mut self, granules: u64) -> Self {
        self.max_granules = self.max_granules.min(granules.max(1));
        self
    }

    /// A range that fits an empty batch waits for one, and isn't cut to fill the open batch.
    pub fn prefer_whole(mut self) -> Self {
        self.prefer_whole = true;
        self
    }

    /// Declares that the items are in a scattered order, so that any slice is a sample of the whole. A small one may
    /// then run first, to see whether the cost has changed. The range must have fewer than 2⁵² items.
    pub fn scattered(mut self) -> Self {
        self.is_scattered = true;
        self
    }

    /// A scattered range that has always been short gets no such sample.
    pub fn cut_only_if_long(mut self) -> Self {
        self.cuts_only_if_long = true;
        self
    }

    /// What a position's offset has added to it within this range.
    pub fn base_offset(&self) -> u64 {
        if self.is_scattered {
            Self::SCATTERED_OFFSET
        } else {
            0
        }
    }

    pub(crate) fn would_rather_wait(&self) -> bool {
        self.prefer_whole && self.offset == 0
    }

    /// Leaves out the first `offset` items, which an earlier job has done. A job refuses a range
    /// that has fewer.
    pub fn resume_at(mut self, offset: u64) -> Self {
        self.offset = offset.min(self.len);
        self.past_end = (offset > self.len).then_some(offset);
        self
    }

    /// The offset that it was told to resume at, if that lies past its end.
    pub fn offset_past_end(&self) -> Option<u64> {
        self.past_end
    }

    /// How many items the whole range has.
    pub fn items(&self) -> u64 {
        self.len
    }

    /// How many items come before the next slice.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The part that has not been cut yet.
    pub fn remaining(&self) -> Range<u64> {
        self.start + self.offset..self.start + self.len
    }

    /// The items of one granule.
    pub fn granule(&self) -> u64 {
        self.granularity
    }

    /// How many granules cover `items` items.
    pub(crate) fn granules_in(&self, items: u64) -> u64 {
        items.div_ceil(self.granularity)
    }

    /// The granules of the longest slice that could come next.
    pub(crate) fn longest(&self) -> u64 {
        self.granules_in(self.len - self.offset)
            .clamp(1, self.max_granules)
    }

    fn items_in(&self, granules: u64) -> u64 {
        granules
            .saturating_mul(self.granularity)
            .min(self.len - self.offset)
    }

    /// What the next slice would add to a batch. The shares of all slices add up exactly.
    pub(crate) fn tally(&self, quantum: &Quantum<'_>, granules: u64) -> Tally {
        let end = self.offset + self.items_in(granules);
        let share = |total: u64| {
            // Most ranges are never cut, and these divisions are slow.
            if total == 0 || (self.offset, end) == (0, self.len) {
                return total;
            }
            let until =
                |items: u64| (u128::from(total) * u128::from(items)).checked_div(self.len.into());
            until(end).map_or(total, |all| (all - until(self.offset).unwrap_or(0)) as u64)
        };
        Tally {
            quanta: u64::from(end == self.len),
            dispatches: quantum.dispatches.into(),
            work: share(quantum.work).into(),
            upload_bytes: share(quantum.upload_bytes),
        }
    }

    /// The figure that the next slice's cost is taken to follow.
    pub(crate) fn size(&self, quantum: &Quantum<'_>, granules: u64) -> f64 {
        let items = self.items_in(granules).max(1) as f64;
        if quantum.work == 0 && quantum.upload_bytes == 0 {
            return items;
        }
        quantum.size() * items / self.len.max(1) as f64
    }

    pub(crate) fn cut(&mut self, granules: u64) -> Range<u64> {
        let from = self.remaining().start;
        self.offset += self.items_in(granules);
        from..self.remaining().start
    }
}
