//! Whether the order of runs lets drift and left-over heat cancel. This looks only at the samples,
//! whatever the plan was.

use statrs::distribution::{ChiSquared, ContinuousCDF};

use crate::{Order, Phase, Receipt, Sample};

/// An order is lopsided if random shuffles would be so less often than this.
const UNLIKELY: f64 = 0.01;
/// With fewer expected cases of each pair, their counts say nothing.
const MIN_EXPECTED: f64 = 2.0;

/// The order, and what is wrong with it. Arms that failed have left the trial, and don't count.
pub(crate) fn order(receipt: &Receipt) -> (Order, Option<String>) {
    let failed = |arm| receipt.runs_of(arm).any(|sample| sample.failure.is_some());
    let stayed: Vec<usize> = (0..receipt.arms.len())
        .filter(|&arm| !failed(arm))
        .collect();
    let in_rounds = |sample: &&Sample| matches!(sample.phase, Phase::WarmUp | Phase::Timed);
    let samples: Vec<&Sample> = receipt.samples.iter().filter(in_rounds).collect();
    let rounds: Vec<&[&Sample]> = samples.chunk_by(|a, b| a.round == b.round).collect();
    let timed = |round: &&[&Sample]| -> Vec<usize> {
        let timed = round.iter().filter(|sample| sample.phase == Phase::Timed);
        timed
            .filter_map(|sample| stayed.binary_search(&sample.arm).ok())
            .collect()
    };
    let orders: Vec<Vec<usize>> = rounds.iter().map(timed).collect();

    let whole = |order: &Vec<usize>| {
        order.len() == stayed.len() && (0..order.len()).all(|arm| order.contains(&arm))
    };
    let opened = |round: &&[&Sample]| {
        matches!(round, [first, second, ..] if first.phase == Phase::WarmUp && first.arm == second.arm)
            || !stayed.contains(&round[0].arm)
    };
    if stayed.len() < 2 || orders.is_empty() {
        return (Order::Balanced, None);
    }
    let in_a_row = orders.concat().chunk_by(|a, b| a == b).count() == stayed.len();
    if in_a_row || orders.iter().all(|order| *order == orders[0]) {
        let problem = "the arms ran in a fixed order, so drift can't be told from speed";
        return (Order::Fixed, Some(problem.into()));
    }
    let in_turn = rounds.is_sorted_by(|a, b| a[0].round < b[0].round);
    let problem = if !(in_turn && orders.iter().all(whole)) {
        "each round must run every arm once, before the next begins"
    } else if !rounds.iter().all(opened) {
        "each round must open with a discarded run of its first arm"
    } else if is_lopsided(&orders, stayed.len()) {
        "some arms followed others far more often than the rest"
    } else {
        return (Order::Balanced, None);
    };
    let problem = format!("the order was not balanced: {problem}");
    (Order::Unbalanced, Some(problem))
}

fn is_lopsided(orders: &[Vec<usize>], arms: usize) -> bool {
    let mut follows = vec![0.0; arms * arms];
    for order in orders {
        // The first arm follows its own warm-up.
        for (before, arm) in order[..1].iter().chain(order).zip(order) {
            follows[before * arms + arm] += 1.0;
        }
    }
    let expected = orders.len() as f64 / arms as f64;
    let statistic: f64 = follows
        .iter()
        .map(|count: &f64| (count - expected).powi(2) / expected)
        .sum();
    let chance = ChiSquared::new((arms * arms - 1) as f64).map_or(1.0, |chi| chi.sf(statistic));
    expected >= MIN_EXPECTED && chance < UNLIKELY
}
