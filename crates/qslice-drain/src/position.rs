use std::fmt;

use crate::Slices;

/// A place in a job: so many whole quanta, plus an offset within a divisible one.
///
/// Later places compare greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    quanta: u64,
    offset: u64,
}

impl Position {
    /// The place after `quanta` whole quanta and at this [`offset`](Self::offset) in the next.
    pub const fn new(quanta: u64, offset: u64) -> Self {
        Self { quanta, offset }
    }

    /// The whole quanta before it, which is also the index of the next one.
    pub const fn quanta(self) -> u64 {
        self.quanta
    }

    /// Its place within the next quantum. Store this and [`quanta`](Self::quanta) to resume later.
    ///
    /// It is the number of [`items`](Self::items), plus [`Slices::SCATTERED_OFFSET`] if those run in a scattered order.
    pub const fn offset(self) -> u64 {
        self.offset
    }

    /// The items of the next quantum that lie before it, in the order that they run.
    pub const fn items(self) -> u64 {
        if self.is_scattered() {
            self.offset - Slices::SCATTERED_OFFSET
        } else {
            self.offset
        }
    }

    /// Whether it lies within a quantum whose items run in a scattered order.
    pub const fn is_scattered(self) -> bool {
        self.offset / Slices::SCATTERED_OFFSET == 1
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.quanta {
            1 => f.write_str("1 quantum")?,
            quanta => write!(f, "{quanta} quanta")?,
        }
        if self.offset > 0 {
            write!(f, " and {} items of the next", self.items())?;
        }
        Ok(())
    }
}
