//! The report, on timelines whose causes are known.

use proptest::prelude::*;
use qslice_trace::{Buffer, Cause, Timeline};

/// Each buffer is submitted `late` after the last one's end, which is early if that is negative.
fn buffers(steps: &[(f64, f64, f64, f64)]) -> Vec<Buffer> {
    let (mut host, mut gpu) = (0.0_f64, 0.0_f64);
    let buffer = |&(late, driver, handoff, runs): &(f64, f64, f64, f64)| {
        let start = host.max(gpu + late);
        host = start + driver;
        let begins = gpu.max(host + handoff);
        gpu = begins + runs;
        Buffer::new(start..host).gpu(begins..gpu)
    };
    steps.iter().map(buffer).collect()
}

fn timeline(buffers: Vec<Buffer>) -> Timeline {
    let mut timeline = Timeline::new();
    buffers
        .into_iter()
        .for_each(|buffer| timeline.push("step", buffer));
    timeline
}

fn steady() -> Vec<Buffer> {
    buffers(&[(0.5, 0.125, 0.125, 2.0); 101])
}

#[test]
fn a_buffer_comes_back_equal_whatever_its_label() {
    let (mut timeline, buffer) = (Timeline::new(), Buffer::new(0.0..1.0));
    timeline.push("first", buffer.clone());
    timeline.push("second", buffer.clone());
    assert!(
        timeline
            .buffers()
            .eq([("first", &buffer), ("second", &buffer)])
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_gap_keeps_the_identity_and_is_the_sum_of_its_parts(
        steps in prop::collection::vec((-5.0..5.0, 0.0..2.0, 0.0..2.0, 0.0..4.0), 2..60),
        idle in 0.0..1.0,
        bands in 1..9_usize,
    ) {
        let mut buffers = buffers(&steps);
        buffers.iter_mut().for_each(|buffer| buffer.requested_idle_ms = idle);
        let timeline = timeline(buffers.clone());
        for gap in timeline.each_gap() {
            let pair = self::timeline(buffers[gap.index() - 1..=gap.index()].to_vec()).gaps(1).all;
            let [driver, handoff, lead] = [pair.driver, pair.handoff, pair.host_lead].map(|it| it.unwrap().mean);
            prop_assert!((gap.ms() - (driver + handoff - lead)).abs() < 1e-9);
            prop_assert!(gap.parts().all(|(cause, time)| gap.part(cause) == time));
            let parts: Vec<f64> = gap.parts().map(|(_, time)| time.end - time.start).collect();
            prop_assert!(parts.iter().all(|&ms| ms >= 0.0) && (parts.iter().sum::<f64>() - gap.ms()).abs() < 1e-9);
        }
        let report = timeline.gaps(bands);
        let in_bands: f64 = report.bands.iter().filter_map(|band| band.gaps.gap_ms).sum();
        let lead_in = steps[0].1 + steps[0].2;
        prop_assert!(report.reliable && report.all.gaps as usize == steps.len() - 1);
        prop_assert!((in_bands + lead_in + report.busy_ms.unwrap() - report.wall_ms).abs() < 1e-6);
    }

    #[test]
    fn a_planted_delay_is_named_and_measured(cause in 0..3_usize, delay in 0.2..20.0, count in 2..50_usize) {
        let mut parts = [0.05; 3];
        parts[cause] += delay;
        let report = timeline(buffers(&vec![(parts[0], parts[1], parts[2], 1.0); count])).gaps(4);
        prop_assert_eq!(report.dominant, Some([Cause::HostLate, Cause::Driver, Cause::Handoff][cause]));
        let found = [report.all.host_late_ms, report.all.driver_ms, report.all.handoff_ms];
        prop_assert!(found.iter().zip(parts).all(|(ms, part)| (ms.unwrap() - part * (count - 1) as f64).abs() < 1e-6));
    }

    #[test]
    fn no_times_make_it_panic(times in prop::collection::vec(any::<[f64; 4]>(), 0..8), nan in 0..40_usize) {
        let mut timeline = Timeline::new();
        for (index, mut times) in times.into_iter().enumerate() {
            if nan / 4 == index {
                times[nan % 4] = f64::NAN;
            }
            let mut buffer = Buffer::new(times[0]..times[1]).gpu(times[2]..times[3]);
            buffer.iteration = Some(times[0].to_bits());
            timeline.push("", buffer);
            timeline.push_span(0, "", times[1]..times[2]);
        }
        prop_assert!(timeline.gaps(nan).to_string().contains("buffers"));
        let mut trace = Vec::new();
        timeline.write_chrome_trace(&mut trace).unwrap();
        serde_json::from_slice::<serde_json::Value>(&trace).unwrap();
    }
}

#[test]
fn a_flawed_timeline_is_unreliable_with_the_reason() {
    let flawed = |flaw: fn(&mut Vec<Buffer>)| {
        let mut buffers = steady();
        flaw(&mut buffers);
        timeline(buffers).gaps(4)
    };
    for (report, reason, gaps) in [
        (
            flawed(|all| all[9].gpu.as_mut().unwrap().end += 1.0),
            "overlap, as those of two queues would: 1 in all, first at buffer 11",
            99,
        ),
        (flawed(|all| all[9].gpu = None), "dropped", 98),
        (
            flawed(|all| all[9].dropped_after = 3),
            "dropped buffers, which were not recorded: 3",
            99,
        ),
        (flawed(|all| all[9].submit.end = 0.0), "invalid", 98),
        (
            flawed(|all| all[9].submit = 900.0..901.0),
            "run before their submit",
            98,
        ),
        (flawed(|all| all.rotate_left(50)), "runs backwards", 99),
        (
            flawed(|all| {
                all.iter_mut()
                    .for_each(|it| it.submit = it.submit.start - 5e3..it.submit.end - 5e3)
            }),
            "on the host's clock",
            100,
        ),
    ] {
        assert!(
            !report.reliable && report.health.reasons.concat().contains(reason),
            "{report}"
        );
        assert_eq!(
            (report.all.gaps, report.all.gap_ms),
            (gaps, Some(0.75 * gaps as f64)),
            "{reason}"
        );
        assert!(report.verdict.starts_with("The timeline is unreliable"));
    }
}

#[test]
fn without_timestamps_it_names_what_it_can_not_give_and_invents_nothing() {
    let report = timeline(
        steady()
            .into_iter()
            .map(|buffer| Buffer::new(buffer.submit))
            .collect(),
    )
    .gaps(4);
    assert!(report.health.reasons[0].contains("can't give gaps, busy time, host lead or handoff"));
    assert_eq!(
        (
            report.busy_ms,
            report.all.gap_ms,
            report.dominant,
            report.health.dropped
        ),
        (None, None, None, 0)
    );
    assert_eq!(report.all.driver.unwrap().median, 0.125);
}

#[test]
fn timestamps_in_steps_of_65_microseconds_break_nothing() {
    let step = |ms: f64| (ms / 0.065).floor() * 0.065;
    let coarse = |it: Buffer| {
        it.gpu
            .clone()
            .map(|gpu| it.gpu(step(gpu.start)..step(gpu.end)))
            .unwrap()
    };
    let report = timeline(
        buffers(&[(0.1, 0.01, 0.001, 0.005); 1000])
            .into_iter()
            .map(coarse)
            .collect(),
    )
    .gaps(4);
    assert!(
        report.reliable && report.all.gaps == 999 && report.dominant == Some(Cause::HostLate),
        "{report}"
    );
}

#[test]
fn coalescing_is_the_cure_only_where_the_time_goes_to_each_buffer() {
    let ceilings = |steps: &[_]| {
        timeline(buffers(&steps.repeat(100)))
            .gaps(4)
            .ceilings
            .unwrap()
    };
    let waits_for_each = ceilings(&[(0.1, 0.05, 0.05, 0.01)]);
    assert!(waits_for_each.coalescing_ms > 19.0);
    let late_for_every_other = ceilings(&[(1.0, 0.01, 0.01, 2.0), (-2.0, 0.01, 0.01, 2.0)]);
    assert!(
        late_for_every_other.coalescing_ms < 2.0 && late_for_every_other.moving_host_work_ms > 98.0
    );
}

#[test]
fn a_label_on_every_buffer_keeps_the_report_small_and_names_nothing_as_rare() {
    let mut timeline = Timeline::new();
    for (index, buffer) in buffers(&[(0.5, 0.125, 0.125, 2.0); 5000])
        .into_iter()
        .enumerate()
    {
        timeline.push(&index.to_string(), buffer);
    }
    let report = timeline.gaps(4);
    let in_labels: f64 = report
        .labels
        .iter()
        .filter_map(|label| label.gaps.gap_ms)
        .sum();
    assert_eq!(
        (
            report.labels.len(),
            Some(in_labels),
            report.labelled_rare_ms
        ),
        (1001, report.all.gap_ms, None)
    );
}
