/// Why a sweep or a split can't be worked out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument or a measurement was wrong, or past a limit.
    #[error("{0}")]
    Argument(String),
    /// The measurements are sound, and can't determine what was asked.
    #[error("{0}")]
    Undetermined(String),
}

/// Returns [`Error::Argument`] with a formatted message, unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::Error::Argument(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
