use std::time::Duration;

use crate::{Error, Tally};

/// When a batch closes: at the first of its limits that the next quantum would pass.
///
/// A quantum that passes a limit by itself gets a batch of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct Rule {
    quanta: Option<u64>,
    dispatches: Option<u64>,
    work: Option<u64>,
    upload_bytes: Option<u64>,
    time: Option<Duration>,
}

impl Rule {
    /// No limit: everything goes into one batch.
    pub fn unlimited() -> Self {
        Self::default()
    }

    /// Limits the quanta in a batch. A slice counts as one.
    ///
    /// # Errors
    /// If the limit is zero. The same goes for the other limits.
    pub fn max_quanta(self, quanta: u64) -> Result<Self, Error> {
        let quanta = positive(quanta, "batch")?;
        Ok(Self { quanta, ..self })
    }

    /// Limits the declared dispatches in a batch.
    pub fn max_dispatches(self, dispatches: u64) -> Result<Self, Error> {
        let dispatches = positive(dispatches, "dispatches")?;
        Ok(Self { dispatches, ..self })
    }

    /// Limits the sum of the work figures in a batch.
    pub fn max_work(self, work: u64) -> Result<Self, Error> {
        let work = positive(work, "work")?;
        Ok(Self { work, ..self })
    }

    /// Limits the upload bytes in a batch.
    pub fn max_upload_bytes(self, bytes: u64) -> Result<Self, Error> {
        let upload_bytes = positive(bytes, "upload")?;
        Ok(Self {
            upload_bytes,
            ..self
        })
    }

    /// Limits the predicted time of a batch, with a margin for what is uncertain.
    pub fn max_time(self, time: Duration) -> Result<Self, Error> {
        let time = positive(time, "time")?;
        Ok(Self { time, ..self })
    }

    /// The limit on quanta.
    pub fn quanta(&self) -> Option<u64> {
        self.quanta
    }

    /// The limit on dispatches.
    pub fn dispatches(&self) -> Option<u64> {
        self.dispatches
    }

    /// The limit on work.
    pub fn work(&self) -> Option<u64> {
        self.work
    }

    /// The limit on upload bytes.
    pub fn upload_bytes(&self) -> Option<u64> {
        self.upload_bytes
    }

    /// The limit on time.
    pub fn time(&self) -> Option<Duration> {
        self.time
    }

    /// Whether a batch with these counts keeps the caps on dispatches, work and uploads.
    #[inline]
    pub(crate) fn allows(&self, tally: &Tally) -> bool {
        self.dispatches.is_none_or(|cap| tally.dispatches <= cap)
            && self.work.is_none_or(|cap| tally.work <= cap.into())
            && self
                .upload_bytes
                .is_none_or(|cap| tally.upload_bytes <= cap)
    }
}

fn positive<T: Default + PartialEq>(limit: T, name: &'static str) -> Result<Option<T>, Error> {
    if limit == T::default() {
        return Err(Error::ZeroLimit(name));
    }
    Ok(Some(limit))
}
