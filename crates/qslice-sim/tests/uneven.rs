//! Work whose cost varies by place, or jumps.

use std::time::Duration;

use qslice_drain::{CancelToken, Quantum, Scheduler, Slices, WorkQueue};
use qslice_sim::{Cost, Device, Replay, SimQueue, Workload};

const MS: fn(u64) -> Duration = Duration::from_millis;

/// Adds a dispatch of 160 × 90 workgroups, and waits for it.
fn frame(workload: &mut Workload, cost: Duration, profile: &[u32], is_scattered: bool) {
    workload.push_divisible("frame", 0, Cost::new(cost), 14_400);
    workload.vary(profile);
    if is_scattered {
        workload.scatter();
    }
    workload.wait();
}

/// Gives its wall over the floor too.
fn replay(workload: &Workload, device: Device, bound: u64) -> (Replay, f64) {
    let replay = workload
        .replay(
            SimQueue::new(device),
            format!("bound={bound}ms").parse().unwrap(),
        )
        .unwrap();
    let ratio = replay.wall().div_duration_f64(workload.floor(device));
    (replay, ratio)
}

#[test]
fn scattered_slices_keep_the_bound_wherever_the_cost_lies() {
    let distance =
        |index: u32| (f64::from(index % 160) - 112.0).hypot(f64::from(index / 160) - 62.0);
    let spot: Vec<u32> = (0..14_400)
        .map(|index| if distance(index) < 9.0 { 20_000 } else { 1 })
        .collect();
    for (profile, device) in [
        (&[0, 0, 0, 1][..], Device::NATIVE),
        (&spot, Device::BROWSER),
    ] {
        let mut workload = Workload::new();
        (0..4).for_each(|_| frame(&mut workload, MS(1000), profile, true));
        let (replay, ratio) = replay(&workload, device, 50);
        assert!(
            replay.max_stop_time() < MS(100) && ratio < 1.1,
            "{:?}, {ratio}",
            replay.max_stop_time()
        );
    }
}

#[test]
fn a_kind_that_turns_long_holds_the_gpu_only_for_a_sample() {
    for short in [100, 2000, 10_000, 60_000].map(Duration::from_micros) {
        let mut workload = Workload::new();
        // The second run of short frames is longer than a job's savings would pay for.
        for frames in [10, 300] {
            (0..frames).for_each(|_| frame(&mut workload, short, &[], true));
            frame(&mut workload, MS(1000), &[], true);
        }
        for device in [Device::NATIVE, Device::BROWSER] {
            let longest = replay(&workload, device, 50).0.max_stop_time();
            assert!(longest < MS(50), "after {short:?}: {longest:?}");
        }
    }
}

#[test]
fn a_long_sample_is_heeded_although_a_delay_could_explain_it() {
    let (mut workload, mut device) = (Workload::new(), Device::BROWSER);
    (device.scatter, device.spike, device.spike_share) = (MS(2), MS(8), 0.03);
    for cost in [20, 40, 15, 30, 25, 20, 500] {
        frame(&mut workload, MS(cost), &[], true);
    }
    let holds = |seed: &u64| {
        let replay = workload.replay(
            SimQueue::new(device).with_seed(*seed),
            "bound=50ms".parse().unwrap(),
        );
        replay.unwrap().max_stop_time() > MS(200)
    };
    let missed = (0..200).filter(holds).count();
    assert!(missed <= 4, "{missed} of 200");
}

#[test]
fn samples_cost_little_where_nothing_jumps() {
    let (mut frames, mut model) = (Workload::new(), Workload::new());
    (0..2000).for_each(|_| frame(&mut frames, MS(2), &[], true));
    for (layer, micros) in [100, 300, 1000, 3000, 10_000, 30_000, 500]
        .into_iter()
        .enumerate()
        .cycle()
        .take(800)
    {
        model.push_divisible(
            &layer.to_string(),
            0,
            Cost::new(Duration::from_micros(micros)),
            1000,
        );
        model.scatter();
    }
    for workload in [frames, model] {
        for device in [Device::NATIVE, Device::BROWSER] {
            let ratio = replay(&workload, device, 16).1;
            assert!(ratio < 1.03, "{ratio}");
        }
    }
}

#[test]
fn work_in_a_fixed_order_keeps_the_margin_of_its_worst_cost_on_later_passes() {
    let (mut rows, mut dispatches) = (Workload::new(), Workload::new());
    for _ in 0..4 {
        for row in 0..1000 {
            let micros = 40.0 + 12_000.0 * (1.0 - (f64::from(row - 500) / 200.0).powi(2)).max(0.0);
            rows.push_divisible(
                "row",
                1920,
                Cost::new(Duration::from_micros(micros as u64)),
                1920,
            );
        }
        frame(&mut dispatches, MS(1000), &[1, 1, 1, 400], false);
    }
    // The first reading of the dispatch mixes its cheap part with its dear one, so it takes a pass more.
    for (workload, learned_after) in [(rows, 1), (dispatches, 2)] {
        let (replay, ratio) = replay(&workload, Device::NATIVE, 16);
        let later = replay
            .batches
            .iter()
            .filter(|it| it.submit.start > replay.wall() * learned_after / 4);
        let longest = later.map(|it| it.stop_time()).max().unwrap();
        assert!(
            replay.max_stop_time() > MS(100) && longest <= MS(16) && ratio < 1.05,
            "{longest:?}, {ratio}"
        );
    }
}

/// A tiling GPU loads and stores the whole attachment for each slice of a pass.
#[test]
fn a_pass_is_cut_only_if_it_is_long_and_its_slices_outlast_their_own_price() {
    for (pass, most_slices) in [(MS(1), 1), (MS(300), 150)] {
        let queue = SimQueue::new(Device::NATIVE);
        let mut scheduler = Scheduler::new(queue.clone(), "bound=16ms".parse().unwrap());
        for run in 0..12 {
            let (mut job, mut slices, start) = (scheduler.job(&CancelToken::new()), 0, queue.now());
            let tiles = Slices::new(0..1000).scattered().cut_only_if_long();
            job.push_divisible(Quantum::new("pass"), tiles, |encoder, tiles| {
                slices += 1;
                encoder.run(Cost::new(
                    MS(2) + pass * (tiles.end - tiles.start) as u32 / 1000,
                ));
            })
            .unwrap();
            job.finish().unwrap();
            let wall = queue.now() - start;
            assert!(
                run < 3 || (slices <= most_slices && wall < 2 * pass + MS(2)),
                "{pass:?}, run {run}: {slices}, {wall:?}"
            );
        }
    }
}
