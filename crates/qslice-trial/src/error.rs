/// Why a trial can't run, or a receipt can't be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or an argument was wrong.
    #[error("{0}")]
    Argument(String),
    /// The text is not a receipt that this version reads.
    #[error("it is not a readable receipt: {0}")]
    Format(String),
    /// The receipt's content is not what its digest was made from.
    #[error("its digest doesn't match its content, so it was changed after it was written")]
    Digest,
    /// The receipt could not be written.
    #[error("can't write {}: {cause}", path.display())]
    #[non_exhaustive]
    Save {
        /// Where it was to go.
        path: std::path::PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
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
