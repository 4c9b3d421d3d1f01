//! Command buffers between their close and their submit.
//!
//! Metal loses the device once too many passes are finished and not submitted, and every open job
//! may hold a batch. So past a limit, a batch is finished only when its turn comes.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use super::{super::encoder::MOST_PASSES, Encoder, Finished, proof::Proof};

/// With one more batch at its submit, that leaves nearly half of Metal's limit to the program.
const MOST_PASSES_AHEAD: u32 = 2 * MOST_PASSES;

#[derive(Debug)]
#[allow(
    clippy::large_enum_variant,
    reason = "a box would cost each batch an allocation"
)]
pub(crate) enum Closed {
    Finished(Ready, Reservation),
    Deferred(Encoder),
}

#[derive(Debug)]
pub(crate) struct Ready {
    pub(super) buffer: Finished,
    pub(super) proof: Option<Proof>,
}

/// Counts the passes that are finished and not submitted.
#[derive(Debug, Default)]
pub(super) struct PassesAhead(Arc<AtomicU32>);

/// A share of that count, until it is dropped.
#[derive(Debug)]
pub(crate) struct Reservation(Arc<AtomicU32>, u32);

impl PassesAhead {
    pub(super) fn reserve(&self, batch: &Encoder) -> Option<Reservation> {
        // Finishing may add a pass, and a batch without any takes command buffers too.
        let passes = batch.passes + 1;
        let before = self.0.fetch_add(passes, Ordering::Relaxed);
        Some(Reservation(self.0.clone(), passes)).filter(|_| before + passes <= MOST_PASSES_AHEAD)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}
