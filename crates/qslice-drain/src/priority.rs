use std::fmt;

/// Which job's command buffer goes first, when several of one scheduler have one ready.
///
/// A higher priority goes first at every batch and every read. A lower one still gets a batch about
/// once in eight bounds, so it is never starved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// Work in the background.
    Low,
    /// The default.
    #[default]
    Normal,
    /// Work that somebody is waiting for.
    High,
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Low => "low",
            Self::Normal => "normal",
            Self::High => "high",
        })
    }
}
