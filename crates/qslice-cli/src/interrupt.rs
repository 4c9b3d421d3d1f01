//! Ctrl-C, as a flag that waits look at.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;

/// How often a wait looks for Ctrl-C.
pub(crate) const CHECK_INTERVAL: Duration = Duration::from_millis(20);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// From now on Ctrl-C, or a request to terminate, ends the running command and not this process.
pub(crate) fn catch() -> Result<()> {
    Ok(ctrlc::set_handler(|| {
        INTERRUPTED.store(true, Ordering::SeqCst)
    })?)
}

pub(crate) fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}

/// Sleeps, unless it is interrupted.
pub(crate) fn pause(time: Duration) -> Duration {
    let start = Instant::now();
    while start.elapsed() < time && !is_interrupted() {
        thread::sleep(CHECK_INTERVAL.min(time.saturating_sub(start.elapsed())));
    }
    start.elapsed()
}
