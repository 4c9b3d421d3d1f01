//! When idle is owed.

use std::time::Duration;

use proptest::prelude::*;
use qslice_pace::{Every, Pace, Pacer};

const MS: fn(u64) -> Duration = Duration::from_millis;

/// Runs batches of these lengths one by one, and gives the time at the end.
fn run(pacer: &mut Pacer, mut now: Duration, lengths: &[u64]) -> Duration {
    for &length in lengths {
        while let Some(until) = pacer.idle_until(now) {
            now = until;
        }
        pacer.submitted(now);
        now += MS(length);
        pacer.drained(now);
    }
    now
}

#[test]
fn idle_comes_as_often_as_asked_and_never_after_the_last_batch() {
    for (every, idles) in [
        (Every::Batches(1), 11),
        (Every::Batches(4), 2),
        (Every::Time(MS(25)), 3),
    ] {
        let mut pacer = Pacer::new(Pace::idle(MS(1)).with_every(every).unwrap());
        assert_eq!(run(&mut pacer, MS(0), &[10; 12]), MS(120 + idles));
        assert_eq!(
            (pacer.idle().count, pacer.idle().requested),
            (idles, MS(idles))
        );
    }
}

#[test]
fn a_duty_cycle_holds_over_short_jobs_and_a_fixed_idle_starts_afresh() {
    for (pace, end) in [(Pace::duty(0.5).unwrap(), 30), (Pace::idle(MS(10)), 20)] {
        let mut pacer = Pacer::new(pace);
        let now = run(&mut pacer, MS(0), &[10]);
        pacer.next_job(now);
        assert_eq!(run(&mut pacer, now, &[10]), MS(end));
    }
}

#[test]
fn time_between_jobs_pays_for_idle_and_is_not_booked() {
    let mut pacer = Pacer::new(Pace::duty(0.5).unwrap());
    run(&mut pacer, MS(0), &[10]);
    pacer.next_job(MS(17));
    assert_eq!(pacer.idle_until(MS(17)), Some(MS(20)));
    assert_eq!(pacer.idle_until(MS(20)), None);
    assert_eq!(
        (pacer.idle().requested, pacer.idle().observed),
        (MS(3), MS(3))
    );
}

#[test]
fn a_tiny_duty_does_not_overflow() {
    let mut pacer = Pacer::new(Pace::duty(f64::MIN_POSITIVE).unwrap());
    let now = run(&mut pacer, MS(0), &[10]);
    assert_eq!(pacer.idle_until(now), Some(now + MS(365 * 86_400_000)));
}

proptest! {
    #[test]
    fn the_busy_share_is_the_duty(lengths in prop::collection::vec(1..50_u64, 1..50), duty in 0.05..1.0_f64) {
        let mut pacer = Pacer::new(Pace::duty(duty)?);
        let end = run(&mut pacer, MS(0), &lengths);
        let end = run(&mut pacer, end, &[0]);
        let busy = MS(lengths.iter().sum());
        prop_assert!((busy.div_duration_f64(end) - duty).abs() < 1e-5);
    }
}
