use std::time::Duration;

use anyhow::{Result, ensure};

/// Parses a flag such as `16ms` or `2min`.
pub(crate) fn parse(text: &str) -> Result<Duration> {
    // Only a longer text can reach the sum at which `humantime` panics.
    ensure!(text.len() <= 20, "that is too long for a time");
    Ok(humantime::parse_duration(text)?)
}
