//! Grids, and the verdicts on their results.

use qslice_tune::{Cell, Grid, Knob, Options, Reading, Results, Test, Verdict};

fn results(rows: impl IntoIterator<Item = (Cell, Reading)>) -> Results {
    let mut results = Results::new();
    rows.into_iter()
        .for_each(|(cell, reading)| results.push("t", cell, Ok(reading)).unwrap());
    results
}

fn test(results: &Results, options: Options) -> Test {
    results.analyse(&options).unwrap().tests.remove(0)
}

fn knob(readings: impl IntoIterator<Item = Reading>, options: Options) -> Knob {
    let rows = (1..)
        .zip(readings)
        .map(|(level, reading)| (Cell::new([("k", level)]), reading));
    test(&results(rows), options).knobs.remove(0)
}

#[test]
fn figures_without_a_spread_are_judged_as_they_stand() {
    for (figures, verdict, best, pick, edge) in [
        (
            [100.0, 101.0, 100.5, 99.5],
            Verdict::Neutral,
            "2",
            "1",
            false,
        ),
        (
            [100.0, 110.0, 90.0, 107.0],
            Verdict::Optimum,
            "2",
            "2",
            false,
        ),
        (
            [100.0, 110.0, 120.0, 130.0],
            Verdict::Optimum,
            "4",
            "4",
            true,
        ),
        (
            [100.0, 119.0, 120.0, 110.0],
            Verdict::Plateau,
            "3",
            "2",
            false,
        ),
    ] {
        let higher = knob(figures.map(Reading::new), Options::new());
        let lower = knob(
            figures.map(|rate| Reading::new(1.0 / rate)),
            Options::new().lower_is_better(true),
        );
        for it in [higher, lower] {
            assert_eq!(
                (it.verdict, &*it.best, it.recommended.as_deref(), it.at_edge),
                (verdict, best, Some(pick), edge)
            );
        }
    }
}

#[test]
fn noise_makes_it_inconclusive_until_the_repeats_that_it_asks_for() {
    let with = |repeats| {
        knob(
            [100.0, 106.0, 90.0].map(|figure| Reading::new(figure).spread(6.0, repeats)),
            Options::new(),
        )
    };
    let more = with(3).more_repeats.unwrap();
    assert_eq!(
        [3, 2 + more, 3 + more].map(|repeats| with(repeats).verdict),
        [
            Verdict::Inconclusive,
            Verdict::Inconclusive,
            Verdict::Optimum
        ]
    );
}

#[test]
fn costs_give_the_cheapest_good_level_the_unbeaten_cells_and_a_change() {
    let rows = [(100.0, 1.0), (120.0, 5.0), (119.0, 3.0), (110.0, 9.0)];
    let rows = (1..).zip(rows).map(|(level, (figure, cost))| {
        (Cell::new([("k", level)]), Reading::new(figure).cost(cost))
    });
    let (results, current) = (results(rows), |level: u32| {
        Options::new().current("k", level)
    });
    let test = test(&results, current(4));
    assert_eq!(
        test.unbeaten
            .iter()
            .map(|it| it.cell.to_string())
            .collect::<Vec<_>>(),
        ["k=2", "k=3", "k=1"]
    );
    let change = test.knobs[0].change.as_ref().unwrap();
    assert!(
        change.to == "3"
            && (change.gain - 9.0 / 110.0).abs() < 1e-9
            && (change.cost_saved.unwrap() - 6.0).abs() < 1e-9
    );
    assert!(results.analyse(&current(7)).is_err());
}

#[test]
fn a_level_gains_nothing_from_the_company_that_it_was_measured_in() {
    // Only b matters, and a=3 was never run with the slow b.
    let cells = [(1, 1), (2, 1), (1, 2), (2, 2), (3, 2), (4, 3)];
    let rows = cells.map(|(a, b)| {
        (
            Cell::new([("a", a), ("b", b)]),
            Reading::new(100.0 * f64::from(b)),
        )
    });
    let results = results(rows);
    let allowed = test(&results, Options::new().require("a <= b"));
    assert_eq!(allowed.best_cell.unwrap().cell.level("b"), Some("2"));
    let test = test(&results, Options::new());
    assert_eq!(
        (test.knobs[0].verdict, &test.knobs[0].not_compared[..]),
        (Verdict::Neutral, &["4".to_owned()][..])
    );
    assert!((test.knobs[1].lead - 1.0).abs() < 1e-9);
    assert_eq!(
        (test.missing.unwrap().len(), test.knobs_interact),
        (6, false)
    );
}

#[test]
fn it_says_when_each_knob_s_advice_adds_up_to_a_slow_cell() {
    let rows = [(1, 1), (1, 2), (2, 1), (2, 2)].map(|(a, b)| {
        (
            Cell::new([("a", a), ("b", b)]),
            Reading::new(if a == b { 100.0 } else { 150.0 }),
        )
    });
    assert!(test(&results(rows), Options::new()).knobs_interact);
}

#[test]
fn a_stall_and_a_step_in_the_machine_s_speed_are_taken_out() {
    let grid = Grid::new().knob("k", 1..=8).unwrap();
    for seed in 0..20 {
        let runs = (0_u32..)
            .zip(grid.plan(5, seed, &Results::new()).unwrap())
            .map(|(index, (_, cell))| {
                let machine = if index == 30 {
                    0.2
                } else if index > 17 {
                    0.5
                } else {
                    1.0
                };
                let own = if cell.level("k") == Some("3") {
                    1.06
                } else {
                    1.0
                };
                (
                    cell,
                    Reading::new(own * machine * (1.0 + 0.005 * f64::from(index * index).sin())),
                )
            });
        let knob = test(&results(runs), Options::new()).knobs.remove(0);
        assert!(
            knob.verdict == Verdict::Optimum
                && knob.best == "3"
                && (knob.lead - 0.06).abs() < 0.015,
            "{seed} {knob:?}"
        );
    }
}

#[test]
fn a_plan_resumes_where_it_stopped_and_leaves_out_what_failed() {
    let grid = Grid::new()
        .knob("a", [1, 2, 4])
        .unwrap()
        .knob("b", [2, 4])
        .unwrap()
        .require("a ≤ b")
        .unwrap();
    let plan = grid.plan(3, 7, &Results::new()).unwrap();
    let mut done = results(
        plan[..7]
            .iter()
            .map(|(_, cell)| (cell.clone(), Reading::new(1.0))),
    );
    assert_eq!(
        (plan.len(), grid.plan(3, 7, &done).unwrap()),
        (15, plan[7..].to_vec())
    );
    done.push("", plan[7].1.clone(), Err("planted".into()))
        .unwrap();
    assert_eq!(grid.plan(3, 7, &done).unwrap().len(), 6);
    assert_eq!(test(&done, Options::new()).failed[0].cell, plan[7].1);
}

#[test]
fn wrong_grids_and_readings_are_refused() {
    let grid = || {
        Grid::new()
            .knob("a", 1..=100)
            .unwrap()
            .knob("mode", ["x", "y"])
            .unwrap()
    };
    assert!(
        grid()
            .knob("b", 0..51)
            .unwrap_err()
            .to_string()
            .contains("10200 combinations")
    );
    assert!(
        grid().knob("b", 0_u64..).is_err()
            && grid().knob("a", [1]).is_err()
            && grid().knob("b", [1, 1]).is_err()
    );
    for comparison in ["a", "a <= typo", "mode < 3", "1 < 2", "mode != z"] {
        assert!(grid().require(comparison).is_err(), "{comparison}");
    }
    assert_eq!(
        grid()
            .require("mode != x")
            .unwrap()
            .require("a>90")
            .unwrap()
            .cells()
            .count(),
        10
    );
    assert!(
        grid()
            .require("a < 0")
            .unwrap()
            .plan(1, 0, &Results::new())
            .is_err()
    );
    for figure in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert!(
            Results::new()
                .push("t", Cell::default(), Ok(Reading::new(figure)))
                .is_err()
        );
    }
}
