//! Simulated sweeps whose knobs interact, with cells missing at random.

use qslice_tune::{Cell, Knob, Options, Reading, Results, Verdict};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

const MARGIN: f64 = 0.02;

/// `truth` is each level's mean logarithm over the whole grid, with the cells that were not measured.
fn is_right(knob: &Knob, truth: &[f64]) -> bool {
    let of = |level: &str| truth[level.parse::<usize>().unwrap()];
    let names = || {
        knob.levels
            .iter()
            .map(|it| &it.level)
            .chain(&knob.not_compared)
    };
    let measured = || names().map(|level| of(level));
    let is_near_the_top = |score: f64| measured().all(|other| other - score <= MARGIN.ln_1p());
    match knob.verdict {
        Verdict::Optimum => measured()
            .filter(|&score| is_near_the_top(score))
            .eq([of(&knob.best)]),
        Verdict::Neutral => measured().all(is_near_the_top),
        _ => is_near_the_top(of(knob.recommended.as_ref().unwrap())),
    }
}

#[test]
fn few_verdicts_are_wrong_and_many_are_given() {
    let (mut rng, mut knobs, mut given, mut wrong) = (ChaCha8Rng::seed_from_u64(0), 0, 0, 0);
    for _ in 0..1000 {
        let sizes = [(); 2].map(|()| rng.random_range(2..=6_usize));
        let (interaction, missing) = (rng.random_range(0.01..0.15), rng.random_range(0.1..0.4));
        let mut normal = |deviation: f64| deviation * rng.sample::<f64, _>(StandardNormal);
        let effects = sizes.map(|size| (0..size).map(|_| normal(0.2)).collect::<Vec<_>>());
        let cells = (0..sizes[0]).flat_map(|a| (0..sizes[1]).map(move |b| [a, b]));
        let cells: Vec<_> = cells
            .map(|[a, b]| ([a, b], effects[0][a] + effects[1][b] + normal(interaction)))
            .collect();
        let (mut results, mut truth) = (Results::new(), sizes.map(|size| vec![0.0; size]));
        for (index, ([a, b], score)) in cells.into_iter().enumerate() {
            truth[0][a] += score / sizes[1] as f64;
            truth[1][b] += score / sizes[0] as f64;
            for _ in 0..if index > 0 && rng.random_bool(missing) {
                0
            } else {
                3
            } {
                let figure = (score + 0.01 * rng.sample::<f64, _>(StandardNormal)).exp();
                results
                    .push(
                        "t",
                        Cell::new([("0", a), ("1", b)]),
                        Ok(Reading::new(figure)),
                    )
                    .unwrap();
            }
        }
        for knob in &results
            .analyse(&Options::new().margin(MARGIN))
            .unwrap()
            .tests[0]
            .knobs
        {
            knobs += 1;
            if knob.verdict != Verdict::Inconclusive {
                given += 1;
                wrong += u32::from(!is_right(knob, &truth[knob.name.parse::<usize>().unwrap()]));
            }
        }
    }
    println!("{knobs} knobs, {given} verdicts, {wrong} wrong");
    assert!(
        20 * wrong <= given && 4 * given >= knobs,
        "{knobs} knobs, {given} verdicts, {wrong} wrong"
    );
}
