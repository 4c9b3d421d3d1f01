use std::fmt;

/// A place in a job: so many whole quanta, plus an offset within a divisible one.
///
/// Later places compare greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    quanta: u64,
    offset: u64,
}

impl Position {
    /// The place after `quanta` whole quanta and `offset` items of the next.
    pub const fn new(quanta: u64, offset: u64) -> Self {
        Self { quanta, offset }
    }

    /// The whole quanta before it, which is also the index of the next one.
    pub const fn quanta(self) -> u64 {
        self.quanta
    }

    /// The items of the next quantum's range that lie before it.
    pub const fn offset(self) -> u64 {
        self.offset
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.quanta {
            1 => f.write_str("1 quantum")?,
            quanta => write!(f, "{quanta} quanta")?,
        }
        if self.offset > 0 {
            write!(f, " and {} items of the next", self.offset)?;
        }
        Ok(())
    }
}
