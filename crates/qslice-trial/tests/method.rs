//! The estimate, the order of runs and the verdicts.

use std::{cell::Cell, time::Duration};

use qslice_trial::{
    Estimate, Order, Outcome, Phase, Protocol, Receipt, Run, Trial, Verdict, rounds,
};

fn steady(ms: f64) -> impl FnMut() -> Result<Run, String> {
    move || Ok(Run::from_ms(ms).digest("same").clean(true))
}

fn verdicts(outcome: &Outcome) -> Vec<Verdict> {
    outcome
        .candidates
        .iter()
        .map(|candidate| candidate.verdict)
        .collect()
}

#[test]
fn the_test_vector_gives_its_interval() {
    let ratios = [
        1.14, 1.18, 1.12, 1.16, 0.40, 1.15, 1.19, 1.13, 1.17, 3.30, 1.11, 1.16,
    ];
    let estimate = Estimate::of(&ratios, 0.025).unwrap();
    let (low, high) = estimate.interval.unwrap();
    for (value, expected) in [
        (estimate.ratio, 1.1510929),
        (low, 1.1208610),
        (high, 1.1821402),
    ] {
        assert!((value - expected).abs() < 1e-7, "{value}");
    }
    assert_eq!(
        Estimate::of(&[2.0], 0.05).map(|it| (it.ratio, it.interval)),
        Some((2.0, None))
    );
    for bad in [&[][..], &[1.0, 0.0], &[1.0, f64::NAN], &[-1.0]] {
        assert_eq!(Estimate::of(bad, 0.05), None);
    }
}

#[test]
fn each_arm_follows_each_arm_equally_often() {
    for arms in 2..=7 {
        let protocol = Protocol::new()
            .with_rounds(4 * arms)
            .unwrap()
            .with_seed(arms as u64);
        let trial = (0..arms).fold(Trial::new(protocol), |trial, arm| {
            trial.arm(arm, steady(1.0))
        });
        let (receipt, mut follows) = (trial.run().unwrap(), vec![0; arms * arms]);
        for pair in receipt
            .samples()
            .windows(2)
            .filter(|pair| pair[1].phase == Phase::Timed)
        {
            follows[pair[0].arm * arms + pair[1].arm] += 1;
        }
        assert_eq!(follows, vec![4; arms * arms]);
    }
}

#[test]
fn every_plan_is_judged_balanced_and_follows_its_seed() {
    for (arms, count) in (2..14).flat_map(|arms| [10, 11, 13, 24, 25].map(|count| (arms, count))) {
        for seed in 0..20 {
            let orders: Vec<_> = rounds(arms, count, seed).collect();
            assert_eq!(
                judge(&orders, true).order,
                Order::Balanced,
                "{arms} {count} {seed}"
            );
        }
    }
    assert!(rounds(5, 24, 1).eq(rounds(5, 24, 1)) && rounds(5, 24, 1).ne(rounds(5, 24, 2)));
}

/// Arm 1 is twice as fast as the others.
fn judge(orders: &[Vec<usize>], warm_ups: bool) -> Outcome {
    let mut receipt = Receipt::new(
        Protocol::new(),
        (0..orders[0].len()).map(|arm| arm.to_string()),
    )
    .unwrap();
    for (round, order) in orders.iter().enumerate() {
        let warm_up = warm_ups.then_some((Phase::WarmUp, order[0]));
        for (phase, arm) in warm_up
            .into_iter()
            .chain(order.iter().map(|&arm| (Phase::Timed, arm)))
        {
            receipt
                .record(
                    phase,
                    round,
                    arm,
                    Ok(Run::from_ms(if arm == 1 { 1.0 } else { 2.0 })),
                )
                .unwrap();
        }
    }
    receipt.outcome()
}

#[test]
fn a_bad_order_or_too_few_rounds_is_inconclusive_with_the_reason() {
    let shuffled = |count| rounds(3, count, 0).collect::<Vec<_>>();
    let rotation: Vec<_> = (0..12)
        .map(|round| (0..3).map(|arm| (arm + round) % 3).collect())
        .collect();
    let mut lacking = shuffled(24);
    lacking[5].pop();
    for (outcome, reason) in [
        (judge(&vec![vec![0, 1, 2]; 24], true), "fixed order"),
        (judge(&rotation, true), "followed others"),
        (judge(&shuffled(24), false), "discarded run"),
        (judge(&lacking, true), "every arm once"),
        (judge(&shuffled(9), true), "takes 10 rounds, not 9"),
    ] {
        assert!(
            outcome.conclusion == Verdict::Inconclusive && outcome.reason.contains(reason),
            "{outcome}"
        );
        assert_eq!(outcome.candidates[0].literal_gate, Some(Verdict::Positive));
    }
    assert_eq!(
        verdicts(&judge(&shuffled(10), true)),
        [Verdict::Positive, Verdict::Negative]
    );
}

#[test]
fn an_arm_that_fails_differs_or_litters_once_is_invalid_however_fast() {
    let on_tenth = |odd: Result<Run, String>| {
        let mut calls = 0;
        move || {
            calls += 1;
            if calls == 10 {
                odd.clone()
            } else {
                steady(1.0)()
            }
        }
    };
    let receipt = Trial::new(Protocol::new())
        .arm("baseline", steady(10.0))
        .arm("fails", on_tenth(Err("planted".into())))
        .arm("differs", on_tenth(Ok(Run::from_ms(1.0).digest("other"))))
        .arm(
            "litters",
            on_tenth(Ok(Run::from_ms(1.0).digest("same").clean(false))),
        )
        .arm("no digest", || Ok::<_, String>(Run::from_ms(1.0)))
        .arm("no time", steady(0.0))
        .arm("honest", steady(8.0))
        .run()
        .unwrap();
    let outcome = receipt.outcome();
    assert_eq!(verdicts(&outcome)[..5], [Verdict::Invalid; 5]);
    assert_eq!(
        (outcome.chosen.as_deref(), outcome.candidates[0].speedup),
        (Some("honest"), None)
    );
    assert_eq!(
        receipt
            .samples()
            .iter()
            .filter(|sample| sample.arm == 1)
            .count(),
        10
    );
}

#[test]
fn a_baseline_that_fails_ends_the_trial() {
    let trial = Trial::new(Protocol::new())
        .arm("baseline", || Err("planted"))
        .arm("fast", steady(1.0));
    let receipt = trial.run().unwrap();
    assert!(receipt.samples().len() <= 3);
    assert_eq!(
        receipt.outcome().reason,
        "the baseline is invalid: a run failed: planted"
    );
}

#[test]
fn the_fastest_arm_within_the_stop_limit_is_chosen() {
    let arm =
        |ms, stop| move || Ok::<_, String>(Run::from_ms(ms).stop_time(Duration::from_millis(stop)));
    for (limit, chosen) in [(100, Some("fastest")), (16, Some("faster")), (5, None)] {
        let outcome = Trial::new(Protocol::new().with_stop_limit(Duration::from_millis(limit)))
            .arm("baseline", arm(10.0, 1))
            .arm("fast", arm(8.0, 10))
            .arm("faster", arm(6.0, 16))
            .arm("fastest", arm(5.0, 90))
            .arm("unmeasured", || Ok::<_, String>(Run::from_ms(1.0)))
            .run()
            .unwrap()
            .outcome();
        assert_eq!(
            (
                outcome.chosen.as_deref(),
                outcome.conclusion == Verdict::Positive
            ),
            (chosen, chosen.is_some())
        );
    }
}

#[test]
fn a_trial_stops_early_only_at_a_look_and_once_all_is_decided() {
    let calls = Cell::new(0);
    let at_the_gate = || {
        calls.set(calls.get() + 1);
        steady(if calls.get() % 2 == 0 { 9.0 } else { 11.1 })()
    };
    let trial = || {
        Trial::new(Protocol::new().with_early_stop())
            .arm("baseline", steady(11.0))
            .arm("fast", steady(5.0))
    };
    let clear = trial().run().unwrap().outcome();
    assert_eq!(
        (clear.rounds, clear.finished, clear.confidence),
        (12, true, 1.0 - 0.05 / 3.0)
    );
    assert_eq!(
        trial()
            .arm("unclear", at_the_gate)
            .run()
            .unwrap()
            .outcome()
            .rounds,
        48
    );
}

#[test]
fn whole_runs_confirm_only_a_positive_result_and_can_overturn_it() {
    for (in_rounds, whole, conclusion, runs) in [
        (5.0, 80.0, Verdict::Positive, 4),
        (5.0, 95.0, Verdict::Inconclusive, 4),
        (10.0, 1.0, Verdict::Negative, 0),
    ] {
        let trial = Trial::new(Protocol::new())
            .arm("baseline", steady(10.0))
            .arm("candidate", steady(in_rounds));
        let (mut receipt, mut order) = (trial.run().unwrap(), Vec::new());
        let confirmed = receipt.confirm(async |arm| {
            order.push(arm);
            steady([100.0, whole][arm])()
        });
        futures_lite::future::block_on(confirmed).unwrap();
        assert_eq!(
            (receipt.outcome().conclusion, &order[..]),
            (conclusion, &[0, 1, 1, 0][..runs])
        );
    }
}

#[test]
fn settings_out_of_range_are_refused() {
    assert!(
        Protocol::new().with_rounds(0).is_err() && Protocol::new().with_rounds(usize::MAX).is_err()
    );
    assert!(
        [0.0, -1.0, f64::NAN, f64::INFINITY]
            .iter()
            .all(|&gate| Protocol::new().with_gate(gate).is_err())
    );
    assert!(
        Trial::new(Protocol::new())
            .arm("alone", steady(1.0))
            .run()
            .is_err()
    );
}
