//! Which bytes of a resource are wrong because of a discard.

use std::ops::Range;

use rangemap::RangeMap;

/// A shader may read a binding with marks once this part of it, from its start, has been written again.
/// Pools round a buffer's size up, and runtimes bind it whole and fill only its start.
const REWRITTEN_PART: u64 = 4;

/// The values of both maps are counts of markings, which tell whether a write came after a mark.
#[derive(Debug, Default)]
pub(crate) struct Marks {
    marked: RangeMap<u64, u64>,
    /// What was written while there were marks.
    written: RangeMap<u64, u64>,
    markings: u64,
}

impl Marks {
    pub(crate) fn is_empty(&self) -> bool {
        self.marked.is_empty()
    }

    pub(crate) fn mark(&mut self, ranges: impl Iterator<Item = Range<u64>>) {
        self.markings += 1;
        for range in ranges.filter(|range| !range.is_empty()) {
            self.written.remove(range.clone());
            self.marked.insert(range, self.markings);
        }
    }

    pub(crate) fn lift(&mut self, ranges: impl Iterator<Item = Range<u64>>) {
        for range in ranges.filter(|range| !range.is_empty()) {
            self.marked.remove(range.clone());
            if self.marked.is_empty() {
                return self.written.clear();
            }
            self.written.insert(range, self.markings);
        }
    }

    /// The marked parts of a range.
    pub(crate) fn within(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let (start, end) = (range.start, range.end);
        self.marked
            .overlapping(range)
            .map(move |(mark, _)| mark.start.max(start)..mark.end.min(end))
            .filter(|part| !part.is_empty())
    }

    /// Whether a shader that reads this binding counts as reading marked bytes.
    pub(crate) fn spoil_binding(&self, binding: &Range<u64>) -> bool {
        let marks = self.marked.overlapping(binding);
        let Some(latest) = marks.map(|(_, marking)| marking).max() else {
            return false;
        };
        let len = (binding.end - binding.start).div_ceil(REWRITTEN_PART);
        let start = binding.start..binding.start + len;
        self.written.gaps(&start).next().is_some()
            || (self.written.overlapping(&start)).any(|(_, marking)| marking < latest)
    }
}

#[cfg(test)]
mod tests {
    use std::iter::once;

    use super::*;

    #[test]
    fn marks_agree_with_a_flag_for_each_byte() {
        let (mut marks, mut flags) = (Marks::default(), [false; 12]);
        for step in 0..2_000 {
            let [start, end, is_marked, ..] = crate::wrap::digest::Digest::of(step).0.to_le_bytes();
            let (start, end) = (start.min(end) / 20, start.max(end) / 20);
            flags[start.into()..end.into()].fill(is_marked % 2 == 0);
            if is_marked % 2 == 0 {
                marks.mark(once(start.into()..end.into()));
            } else {
                marks.lift(once(start.into()..end.into()));
            }
            for (byte, flag) in (0..).zip(flags) {
                assert_eq!(
                    marks.within(byte..byte + 1).count() > 0,
                    flag,
                    "step {step}"
                );
            }
        }
    }

    #[test]
    fn only_a_first_quarter_that_was_written_after_the_marks_excuses_them() {
        let mut marks = Marks::default();
        marks.mark(once(60..100));
        assert!(marks.spoil_binding(&(0..100)) && !marks.spoil_binding(&(0..60)));
        marks.lift(once(0..24));
        assert!(marks.spoil_binding(&(0..100)));
        marks.lift(once(24..25));
        assert!(!marks.spoil_binding(&(0..100)));
        marks.mark(once(100..200));
        assert!(!marks.spoil_binding(&(0..100)));
        marks.mark(once(50..60));
        assert!(marks.spoil_binding(&(0..100)));
    }
}
