//! The names of a batch's first kinds, kept for error messages at almost no cost.

use crate::Quantum;

/// How many kinds a batch names.
const NAMED: usize = 16;
/// Names outlive their batch, since the next one mostly has the same. Past this many they go.
const KEPT: usize = 48;

#[derive(Clone, Debug, Default)]
pub(crate) struct KindNames {
    /// Names end to end, and each one's hash and range.
    text: String,
    known: Vec<(u64, usize, usize)>,
    /// Where in `known` a hash with this low byte was last found.
    hints: Vec<u8>,
    /// Those of this batch: in order, and as a set.
    order: [u8; NAMED],
    present: u64,
    pub(crate) overflowed: bool,
}

impl KindNames {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        self.order[..self.present.count_ones() as usize]
            .iter()
            .map(|&index| {
                let (_, start, end) = self.known[usize::from(index)];
                &self.text[start..end]
            })
    }

    #[inline]
    pub(crate) fn add(&mut self, quantum: &Quantum<'_>) {
        if self.overflowed {
            return;
        }
        let hint = self.hints.get(usize::from(quantum.kind_id as u8)).copied();
        let is_it = |&index: &u8| {
            self.known
                .get(usize::from(index))
                .is_some_and(|known| known.0 == quantum.kind_id)
        };
        let index = hint.filter(is_it).unwrap_or_else(|| self.index_of(quantum));
        if self.present & (1 << index) == 0 {
            match self.order.get_mut(self.present.count_ones() as usize) {
                Some(slot) => (*slot, self.present) = (index, self.present | 1 << index),
                None => self.overflowed = true,
            }
        }
    }

    #[cold]
    fn index_of(&mut self, quantum: &Quantum<'_>) -> u8 {
        let found = self
            .known
            .iter()
            .position(|known| known.0 == quantum.kind_id);
        let index = found.unwrap_or_else(|| {
            let start = self.text.len();
            self.text.push_str(quantum.kind());
            self.known.push((quantum.kind_id, start, self.text.len()));
            self.known.len() - 1
        }) as u8;
        self.hints.resize(256, 0);
        self.hints[usize::from(quantum.kind_id as u8)] = index;
        index
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        (self.present, self.overflowed) = (0, false);
        // A batch adds at most one more than it names, so every index fits the set.
        if self.known.len() >= KEPT {
            self.text.clear();
            self.known.clear();
        }
    }
}
