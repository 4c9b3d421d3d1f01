use crate::{Tally, kind_names::KindNames, term::Term};

/// Consecutive quanta that are submitted together.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub(crate) tally: Tally,
    pub(crate) pieces: u64,
    pub(crate) alone: bool,
    /// Whether its last piece is a slice in a scattered order, and whether that is to see if the cost has jumped.
    pub(crate) is_scattered: bool,
    pub(crate) is_sample: bool,
    pub(crate) cuttable: bool,
    pub(crate) terms: Vec<Term>,
    pub(crate) names: Option<Box<KindNames>>,
}

impl Batch {
    /// What its quanta add up to.
    #[inline]
    pub fn tally(&self) -> Tally {
        self.tally
    }

    /// How many pieces it holds: whole quanta, and slices.
    #[inline]
    pub fn pieces(&self) -> u64 {
        self.pieces
    }

    /// Whether it holds nothing.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.pieces == 0
    }

    /// Its first 16 distinct kinds, in order, for messages.
    pub fn kinds(&self) -> impl Iterator<Item = &str> {
        self.names.iter().flat_map(|names| names.iter())
    }

    /// Whether it has kinds that [`kinds`](Self::kinds) leaves out.
    pub fn has_more_kinds(&self) -> bool {
        self.names.as_ref().is_some_and(|names| names.overflowed)
    }

    /// Takes in what the cost model knows of another batch, to learn from the time of both together.
    pub fn absorb(&mut self, other: &Self) {
        Term::merge(&mut self.terms, &other.terms);
        self.pieces += other.pieces;
        self.alone |= other.alone;
    }

    /// Empties it, and keeps its memory.
    #[inline]
    pub(crate) fn clear(&mut self) {
        (self.tally, self.pieces) = (Tally::default(), 0);
        (self.alone, self.cuttable) = (false, false);
        (self.is_scattered, self.is_sample) = (false, false);
        self.terms.clear();
        self.names.iter_mut().for_each(|names| names.clear());
    }

    /// Whether it is the first run of a kind, which should meet an empty queue and be timed
    /// before anything else is decided.
    pub fn runs_alone(&self) -> bool {
        self.alone
    }

    /// Whether no schedule could have made it shorter: it is one quantum, or one slice that a finer
    /// cut would not have brought within the time limit.
    pub fn is_minimal(&self) -> bool {
        self.pieces == 1 && !self.cuttable
    }
}
