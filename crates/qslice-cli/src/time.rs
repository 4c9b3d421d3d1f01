//! Times in flags, and units of time in files.

use std::time::Duration;

use anyhow::{Result, ensure};

/// Parses a flag such as `16ms` or `2min`.
pub(crate) fn parse(text: &str) -> Result<Duration> {
    // Only a longer text can reach the sum at which `humantime` panics.
    ensure!(text.len() <= 20, "that is too long for a time");
    Ok(humantime::parse_duration(text)?)
}

/// The length of a unit of time in nanoseconds, by its symbol.
pub(crate) fn nanoseconds(unit: &str) -> Option<f64> {
    Some(match unit {
        "ns" => 1.0,
        "us" | "µs" | "μs" => 1e3,
        "ms" => 1e6,
        "s" | "sec" => 1e9,
        "min" => 6e10,
        "h" => 3.6e12,
        _ => return None,
    })
}

pub(crate) fn ms(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}
