//! Divisible quanta under a bound.

use std::time::Duration;

use qslice_drain::{CancelToken, Quantum, Report, Scheduler, Slices};
use qslice_sim::{Cost, Device, SimQueue};

/// Runs a range whose slices take `micros(slice)`.
fn run(policy: &str, items: u64, micros: impl Fn(std::ops::Range<u64>) -> u64) -> Report {
    let mut scheduler = Scheduler::new(SimQueue::new(Device::NATIVE), policy.parse().unwrap());
    let mut job = scheduler.job(&CancelToken::new());
    job.push_divisible(
        Quantum::new("range"),
        Slices::new(0..items),
        |encoder, slice| {
            encoder.run(Cost::new(Duration::from_micros(micros(slice))));
        },
    )
    .unwrap();
    job.finish().unwrap()
}

#[test]
fn two_seconds_of_work_keep_the_bound_at_nearly_full_speed() {
    for items in [1_000, 2_000_000, 2_000_000_000] {
        let report = run("bound=16ms", items, |slice| {
            (slice.end - slice.start) * 2_000_000 / items
        });
        assert_eq!((report.overruns, report.oversized), (0, 0));
        assert!(report.wall < Duration::from_millis(2020), "{report}");
    }
}

#[test]
fn slices_shrink_as_the_items_get_more_expensive() {
    let report = run("bound=16ms", 200_000, |slice| {
        slice
            .map(|item| 100_f64.powf(item as f64 / 2e5))
            .sum::<f64>() as u64
    });
    assert!(report.overruns + report.oversized <= 2, "{report}");
}

#[test]
fn slices_grow_where_a_longer_one_costs_no_more() {
    for policy in ["bound=16ms", "bound=16ms,depth=1"] {
        for wave in [1_000, 3_000, 3_500, 7_000, 12_000, 20_000] {
            // The GPU runs 500 items side by side.
            let report = run(policy, 200_000, |slice| {
                (slice.end - slice.start).div_ceil(500) * wave
            });
            let ratio = report
                .wall
                .div_duration_f64(Duration::from_micros(400 * wave));
            assert!(ratio < 2.1, "{policy}, a wave of {wave} µs: {ratio}");
        }
    }
}

#[test]
fn slices_of_a_few_long_granules_keep_all_processors_busy() {
    for processors in [2, 4] {
        for wave in [1_500, 5_000, 9_000, 14_000, 18_000, 24_000] {
            // Processors slow each other down, so no two sizes cost the same.
            let report = run("bound=50ms", 400 * processors, |slice| {
                let items = slice.end - slice.start;
                let last_wave = match items % processors {
                    0 => 0,
                    busy => wave * (60 + 40 * (busy - 1) / (processors - 1)) / 100,
                };
                items / processors * wave + last_wave
            });
            let ratio = report
                .wall
                .div_duration_f64(Duration::from_micros(400 * wave));
            assert!(
                ratio < 1.1,
                "{processors} processors, a wave of {wave} µs: {ratio}"
            );
            assert_eq!(report.overruns, 0);
        }
    }
}

#[test]
fn a_slice_that_could_have_been_cut_is_an_overrun_and_one_granule_is_oversized() {
    let suddenly_slow = |slice: std::ops::Range<u64>| {
        (slice.end - slice.start) * if slice.start < 300_000 { 1 } else { 5 } / 10
    };
    let report = run("bound=16ms,depth=1", 1_000_000, suddenly_slow);
    assert!(report.overruns > 0 && report.oversized == 0, "{report}");
    let report = run("bound=16ms", 5, |slice| (slice.end - slice.start) * 20_000);
    assert!(report.overruns == 0 && report.oversized > 0, "{report}");
}

#[test]
fn two_processors_stay_busy_where_the_delay_hides_single_costs() {
    let mut device = Device::BROWSER;
    device.scatter = Duration::from_micros(1500);
    for seed in 0..10 {
        let queue = SimQueue::new(device).with_seed(seed);
        let mut scheduler = Scheduler::new(queue, "bound=16ms".parse().unwrap());
        let mut job = scheduler.job(&CancelToken::new());
        job.push_divisible(
            Quantum::new("range"),
            Slices::new(0..800),
            |encoder, slice| {
                let waves = (slice.end - slice.start).div_ceil(2);
                encoder.run(Cost::new(Duration::from_millis(6 * waves)));
            },
        )
        .unwrap();
        // One granule at a time would take 4.8 s of the GPU alone.
        let wall = job.finish().unwrap().wall;
        assert!(wall < Duration::from_millis(3800), "seed {seed}: {wall:?}");
    }
}
