use std::sync::{Arc, OnceLock};

use crate::Error;

/// The fate of a readback that its job didn't wait for. The job settles it inside its calls, and
/// at the latest when it ends.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct Readback(Arc<OnceLock<Result<(), Error>>>);

impl Readback {
    /// Whether it has run, after all that came before it had succeeded.
    ///
    /// # Errors
    /// If the job stopped first.
    pub fn is_done(&self) -> Result<bool, Error> {
        self.0.get().cloned().transpose().map(|done| done.is_some())
    }

    pub(super) fn settle(&self, outcome: Result<(), Error>) {
        self.0.get_or_init(|| outcome);
    }
}
