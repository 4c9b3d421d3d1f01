use std::time::Duration;

use crate::Error;

/// How long an idle lasts.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Rest {
    /// This long.
    Fixed(Duration),
    /// Long enough that the queue is busy for at most this fraction of the time.
    Duty(f64),
}

/// How often the queue idles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Every {
    /// After this many batches.
    Batches(u64),
    /// Once this long has passed since the first submit after the last idle.
    Time(Duration),
}

/// When to idle, and for how long.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Pace {
    rest: Rest,
    every: Every,
}

impl Pace {
    /// Drains the queue after every batch, and idles for `length`.
    pub fn idle(length: Duration) -> Self {
        Self {
            rest: Rest::Fixed(length),
            every: Every::Batches(1),
        }
    }

    /// Idles after every batch, so that the queue is busy for at most `share` of the time.
    ///
    /// # Errors
    /// If `share` is outside (0, 1].
    pub fn duty(share: f64) -> Result<Self, Error> {
        if !(share > 0.0 && share <= 1.0) {
            return Err(Error::Duty(share));
        }
        Ok(Self {
            rest: Rest::Duty(share),
            every: Every::Batches(1),
        })
    }

    /// Idles only this often.
    ///
    /// # Errors
    /// If the interval is zero.
    pub fn with_every(self, every: Every) -> Result<Self, Error> {
        match every {
            Every::Batches(0) | Every::Time(Duration::ZERO) => Err(Error::ZeroInterval),
            _ => Ok(Self { every, ..self }),
        }
    }

    /// How long an idle lasts.
    pub fn rest(&self) -> Rest {
        self.rest
    }

    /// How often the queue idles.
    pub fn every(&self) -> Every {
        self.every
    }

    /// Whether it never lets two batches overlap.
    pub fn drains_every_batch(&self) -> bool {
        self.rests() && self.every == Every::Batches(1)
    }

    /// A duty of 100% needs no idle, and so no drain.
    pub(crate) fn rests(&self) -> bool {
        self.rest != Rest::Duty(1.0)
    }
}
