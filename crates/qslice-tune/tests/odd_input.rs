//! No argument makes the crate panic.

use proptest::{collection::vec, option, prelude::*, sample::select};
use qslice_tune::{Cell, Options, Reading, Results, split::Deployment};

fn number() -> impl Strategy<Value = f64> {
    let odd = [0.0, -1.0, 5e-324, 1e-99, 1e6, 1e99, f64::INFINITY, f64::NAN];
    prop_oneof![3 => 0.5..4.0, 1 => select(odd.to_vec())]
}

fn count() -> impl Strategy<Value = u32> {
    select(vec![0, 1, 1, 3, 512, u32::MAX])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, failure_persistence: None, ..Default::default() })]

    /// A cell may lack a knob, or name it twice.
    #[test]
    fn any_samples_give_an_analysis_or_an_error(
        samples in vec((vec((0..2_u8, 0..3_u8), 0..4), option::weighted(0.9, (number(), number(), count(), number()))), 0..30),
        (has_spreads, is_constrained, lower_is_better) in any::<(bool, bool, bool)>(),
        margin in prop_oneof![0.0..0.1, number()],
    ) {
        let mut results = Results::new();
        for (levels, reading) in samples {
            let cell = Cell::new(levels.iter().map(|&(knob, level)| (["a", "b"][usize::from(knob)], level)));
            let reading = reading.map(|(figure, deviation, repeats, cost)| {
                Reading::new(figure).spread(deviation, if has_spreads { repeats } else { 1 }).cost(cost)
            });
            let _ = results.push("t", cell, reading.ok_or_else(String::new));
        }
        let options = Options::new().margin(margin).lower_is_better(lower_is_better);
        let options = if is_constrained { options.require("a < b") } else { options };
        if let Ok(analysis) = results.analyse(&options) {
            prop_assert!(analysis.to_string().contains("margin"));
        }
    }

    #[test]
    fn any_measurements_give_a_plan_or_an_error(
        layers in vec(number(), 0..4),
        measured in vec((vec(number(), 2), count(), vec(number(), 2)), 0..3),
        ubatch in option::of(count()),
        splits in vec(vec(number(), 2), 0..2),
    ) {
        let mut deployment = Deployment::new(["a", "b"], layers);
        for (split, ubatch, free) in measured {
            deployment = deployment.and_then(|it| it.measured(&split, ubatch, &free));
        }
        if let Ok(plan) = deployment.and_then(|it| it.plan(ubatch, &splits)) {
            prop_assert!(plan.to_string().contains("ubatch"));
        }
    }
}
