//! Timed waits that keep their length where the system's timer is coarse.
//!
//! On Windows a timed wait on a lock or a parked thread ends at a tick of a 15.6 ms timer, while
//! `thread::sleep` uses a fine one. So the last tick of a wait is spent in short sleeps.

use std::{
    thread,
    time::{Duration, Instant},
};

/// How late a timed wait on a lock can end.
const TICK: Duration = Duration::from_millis(if cfg!(windows) { 16 } else { 0 });
/// Nothing can interrupt a sleep, so each is at most this long.
const NAP: Duration = Duration::from_micros(500);

#[derive(Debug, PartialEq, Eq)]
enum Wait {
    Interruptible(Duration),
    Sleep(Duration),
}

fn next_wait(left: Duration, tick: Duration) -> Wait {
    if left > tick {
        Wait::Interruptible(left - tick)
    } else {
        Wait::Sleep(left.min(NAP))
    }
}

/// Waits for `length`, or until `is_woken`. `wait` blocks for about the time given, or until a wake.
pub(crate) fn sleep(length: Duration, is_woken: impl Fn() -> bool, wait: impl Fn(Duration)) {
    let start = Instant::now();
    while !is_woken() {
        match next_wait(length.saturating_sub(start.elapsed()), TICK) {
            Wait::Sleep(Duration::ZERO) => return,
            Wait::Sleep(time) => thread::sleep(time),
            Wait::Interruptible(time) => wait(time),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const US: fn(u64) -> Duration = Duration::from_micros;

    /// How long a wait takes from `start`, and in how many parts, if waits on locks end at
    /// multiples of 15.625 ms.
    fn on_a_coarse_timer(start: u64, length: u64, tick: Duration) -> (u64, u32) {
        let (mut now, mut parts) = (start, 0);
        while now < start + length {
            now = match next_wait(US(start + length - now), tick) {
                Wait::Sleep(time) => now + time.as_micros() as u64,
                Wait::Interruptible(time) => {
                    (now + time.as_micros() as u64).next_multiple_of(15_625)
                }
            };
            parts += 1;
        }
        (now - start, parts)
    }

    #[test]
    fn a_wait_keeps_its_length_on_a_coarse_timer() {
        for start in (0..16_000).step_by(700) {
            for length in [50, 1_000, 15_999, 16_001, 40_000, 86_400_000_000] {
                let (took, parts) = on_a_coarse_timer(start, length, US(16_000));
                assert_eq!(took, length);
                assert!(parts <= 33, "{parts}");
            }
        }
    }

    #[test]
    fn on_a_fine_timer_the_whole_wait_can_be_interrupted() {
        assert_eq!(next_wait(US(1), US(0)), Wait::Interruptible(US(1)));
    }
}
