//! A long wait for a completion, as many short ones.

use std::time::Duration;

use qslice_drain::Fault;

/// A waiting poll holds a lock that another thread's `present`, `Buffer::destroy` and, on wgpu 29,
/// `submit` need. So no wait is longer than this.
const LONGEST_WAIT: Duration = Duration::from_micros(500);
/// The sleep after a wait that the back end cut short.
const NAP: Duration = Duration::from_micros(100);

/// Says whether `is_complete`, which waits for the time given, held before `until`.
pub(super) fn wait_in_parts(
    until: Duration,
    now: impl Fn() -> Duration,
    is_complete: impl Fn(Duration) -> Result<bool, Fault>,
    sleep: impl Fn(Duration),
) -> Result<bool, Fault> {
    loop {
        let start = now();
        let wait = until.saturating_sub(start).min(LONGEST_WAIT);
        if wait.is_zero() {
            return Ok(false);
        }
        if is_complete(wait)? {
            return Ok(true);
        }
        // Some back ends count a wait in whole milliseconds, and so return at once. So do the polls
        // that stand in for a wait before wgpu 31.
        if now() - start < wait / 2 {
            sleep(wait.min(NAP));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    const US: fn(u64) -> Duration = Duration::from_micros;

    /// Waits for work that ends at 50.03 ms, on a back end that really waits for `granted(asked)`.
    /// Gives the outcome, its moment, and the longest wait that was asked for.
    fn run(until: Duration, granted: fn(Duration) -> Duration) -> (bool, Duration, Duration) {
        let (now, longest, end) = (Cell::new(US(0)), Cell::new(US(0)), US(50_030));
        let is_complete = |wait| {
            longest.set(longest.get().max(wait));
            now.set(end.min(now.get() + granted(wait)).max(now.get()));
            Ok(now.get() >= end)
        };
        let sleep = |time| now.set(now.get() + time);
        let ended = wait_in_parts(until, || now.get(), is_complete, sleep).unwrap();
        (ended, now.get(), longest.get())
    }

    #[test]
    fn no_wait_is_long_and_the_end_is_still_seen_as_it_comes() {
        assert_eq!(run(Duration::MAX, |wait| wait), (true, US(50_030), US(500)));
        assert_eq!(run(US(7_200), |wait| wait), (false, US(7_200), US(500)));
    }

    #[test]
    fn a_back_end_that_rounds_waits_down_is_not_polled_without_rest() {
        let whole_ms = |wait: Duration| Duration::from_millis(wait.as_millis() as u64);
        assert_eq!(run(Duration::MAX, whole_ms), (true, US(50_100), US(500)));
    }
}
