use std::time::Duration;

use qslice_drain::Fault;

use crate::{
    Submission,
    device::{capped, round_up},
};

/// A fault to plant in a [`SimQueue`](crate::SimQueue).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mishap {
    /// The device is lost at this moment. What has not ended by then never does.
    LostAt(Duration),
    /// The driver resets the device when one command buffer has run for this long.
    Watchdog(Duration),
    /// From this moment nothing completes, and nothing says so.
    HangsAt(Duration),
    /// Completions are reported only at multiples of this time, as some browsers do.
    ReportsEvery(Duration),
}

/// The mishaps that have been planted.
#[derive(Debug, Default)]
pub(crate) struct Mishaps {
    lost_at: Option<Duration>,
    watchdog: Option<Duration>,
    hangs_at: Option<Duration>,
    tick: Duration,
}

impl Mishaps {
    pub(crate) fn plant(&mut self, mishap: Mishap) {
        match mishap {
            Mishap::LostAt(moment) => self.lost_at = Some(moment),
            Mishap::Watchdog(limit) => self.watchdog = Some(capped(limit)),
            Mishap::HangsAt(moment) => self.hangs_at = Some(moment),
            Mishap::ReportsEvery(tick) => self.tick = capped(tick),
        }
    }

    /// The error that a submit meets at `now`.
    pub(crate) fn check(&self, now: Duration) -> Result<(), Fault> {
        match self.lost_at {
            Some(moment) if moment <= now => {
                Err(Fault::Lost("the simulated device is gone".into()))
            }
            _ => Ok(()),
        }
    }

    /// Moves the moment at which a buffer's end is known, and says whether it ends well.
    pub(crate) fn apply(&mut self, buffer: &mut Submission) -> Result<(), Fault> {
        let reset = self.watchdog.map(|limit| buffer.gpu.start + limit);
        let reset = reset.filter(|&moment| moment < buffer.gpu.end);
        self.lost_at = self.lost_at.into_iter().chain(reset).min();
        if let Some(lost_at) = self.lost_at.filter(|&moment| moment < buffer.gpu.end) {
            buffer.known_at = lost_at.max(buffer.submit.end);
            return self.check(lost_at);
        }
        if self.hangs_at.is_some_and(|moment| moment < buffer.gpu.end) {
            buffer.known_at = Duration::MAX;
        } else {
            buffer.known_at = round_up(buffer.known_at, self.tick);
        }
        Ok(())
    }
}
