//! Costs that one scheduler saved and another loaded.

use std::time::Duration;

use qslice_drain::{CancelToken, CostsError, Machine, Quantum, Report, Scheduler, Slices};
use qslice_sim::{Cost, Device, SimQueue};

/// Version 1 of the format. This file never changes.
const FROZEN: &str = include_str!("data/costs-1.txt");
const BOUND: Duration = Duration::from_millis(16);
const WHOLE_ONLY: fn(u32) -> u32 = |kind| (kind < 30).into();

fn scheduler(device: Device) -> Scheduler<SimQueue> {
    Scheduler::new(
        SimQueue::new(device).with_log(),
        "bound=16ms".parse().unwrap(),
    )
}

/// Runs 1,500 quanta of 30 kinds and a divisible one, each `factor(kind)` times as slow as usual. A
/// factor of zero leaves the divisible one out.
fn run(scheduler: &mut Scheduler<SimQueue>, factor: impl Fn(u32) -> u32) -> Report {
    let mut job = scheduler.job(&CancelToken::new());
    for kind in (0..30).cycle().take(1500) {
        let cost = Cost::new(Duration::from_micros(5 + u64::from(kind * 7 % 40)) * factor(kind));
        job.push(Quantum::new(&format!("kind {kind}")), |encoder| {
            encoder.run(cost)
        })
        .unwrap();
    }
    if factor(30) > 0 {
        job.push_divisible(
            Quantum::new("long"),
            Slices::new(0..5000),
            |encoder, slice| {
                encoder.run(Cost::new(
                    Duration::from_micros(slice.end - slice.start) * factor(30),
                ))
            },
        )
        .unwrap();
    }
    job.finish().unwrap()
}

fn loaded(device: Device, factor: fn(u32) -> u32) -> (Scheduler<SimQueue>, [Duration; 2]) {
    let (mut first, mut second) = (scheduler(device), scheduler(device));
    let cold_and_warm = [(); 2].map(|()| run(&mut first, factor).wall);
    second.load_costs(&first.save_costs()).unwrap();
    (second, cold_and_warm)
}

#[test]
fn a_first_run_from_saved_costs_is_nearly_a_warm_one() {
    for device in [Device::NATIVE, Device::BROWSER] {
        let (mut scheduler, [cold, warm]) = loaded(device, WHOLE_ONLY);
        let wall = run(&mut scheduler, WHOLE_ONLY).wall;
        // It still has to measure the queue's delay.
        assert!(wall < cold && wall <= warm.mul_f64(1.03) + 4 * device.round_trip());
    }
}

#[test]
fn costs_that_are_a_hundred_times_too_low_cause_no_stop_past_three_bounds() {
    let wrong_kinds: [fn(u32) -> bool; 4] = [
        |_| true,
        |kind| kind % 2 == 1,
        |kind| kind == 17,
        |kind| kind == 30,
    ];
    for device in [Device::NATIVE, Device::BROWSER] {
        for is_wrong in wrong_kinds {
            let (mut scheduler, _) = loaded(device, |_| 1);
            run(&mut scheduler, |kind| if is_wrong(kind) { 100 } else { 1 });
            let longest = scheduler
                .queue()
                .log()
                .iter()
                .map(|buffer| buffer.stop_time())
                .max()
                .unwrap();
            assert!(longest <= 3 * BOUND);
        }
    }
}

#[test]
fn costs_that_are_far_too_high_cost_no_more_than_a_few_batches() {
    let (mut slow, mut misled) = (scheduler(Device::BROWSER), scheduler(Device::BROWSER));
    run(&mut slow, |_| 100);
    misled.load_costs(&slow.save_costs()).unwrap();
    let cold = run(&mut scheduler(Device::BROWSER), |_| 1);
    assert!(run(&mut misled, |_| 1).command_buffers <= cold.command_buffers + 5);
}

#[test]
fn the_frozen_sample_is_read_whole_however_it_was_saved() {
    for text in [
        FROZEN.to_owned(),
        format!("\u{feff}{}\r\n", FROZEN.replace('\n', " \r\n")),
    ] {
        let mut scheduler = scheduler(Device::NATIVE);
        scheduler.load_costs(&text).unwrap();
        assert_eq!(scheduler.save_costs(), FROZEN);
    }
    // Its kinds still have the hashes that they had.
    let mut fresh = scheduler(Device::NATIVE);
    run(&mut fresh, |_| 1);
    let saved = fresh.save_costs();
    assert!(
        FROZEN
            .lines()
            .all(|line| saved.contains(line.split(' ').next().unwrap()))
    );
}

#[test]
fn a_bad_file_gets_its_cause_and_changes_nothing() {
    let mut refusing = scheduler(Device::NATIVE);
    for len in 0..FROZEN.trim_end().len() {
        let error = refusing.load_costs(&FROZEN[..len]).unwrap_err();
        assert_eq!(
            error,
            if len < 14 {
                CostsError::NotCosts
            } else {
                CostsError::Truncated
            }
        );
    }
    let foreign = Machine::new("bound=16ms".parse().unwrap()).save_costs("Another\nGPU");
    for (text, cause) in [
        (
            foreign,
            r#"saved on "Another GPU", and this is "simulator""#,
        ),
        (FROZEN.replace("costs 1", "costs 2"), r#"version "2""#),
        (FROZEN.replacen(" 1 ", " x ", 1), "line 3"),
        ("kind,gpu_ms".into(), "not saved costs"),
        (FROZEN.repeat(10_000), "at most 4 MiB"),
    ] {
        let message = refusing.load_costs(&text).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(
        run(&mut refusing, |_| 1),
        run(&mut scheduler(Device::NATIVE), |_| 1)
    );
}
