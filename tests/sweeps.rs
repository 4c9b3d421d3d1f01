//! The sweep's verdicts on made-up machines that drift.

use qslice_workloads::grids::{Drift, score};

#[test]
fn shuffled_rounds_find_a_true_optimum_under_drift_and_grid_order_does_not() {
    for drift in [Drift::Linear, Drift::Exponential, Drift::Step] {
        let shuffled = score(drift, false, 200).unwrap();
        assert!(
            shuffled.found >= 0.9 && shuffled.flat_optimum <= 0.05,
            "{drift:?}: {shuffled:?}"
        );
        assert!(score(drift, true, 200).unwrap().found < 0.5);
    }
}
