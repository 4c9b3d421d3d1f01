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

pub(crate) fn ensure(holds: bool, problem: impl FnOnce() -> String) -> Result<(), Error> {
    if holds {
        Ok(())
    } else {
        Err(Error::Argument(problem()))
    }
}
