//! How often a sweep's verdict is right, on made-up grids whose truth is known.

use qslice_tune::{Error, Grid, Options, Reading, Results, Verdict};
use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

/// How the machine slows to half its speed over a sweep.
#[derive(Clone, Copy, Debug)]
pub enum Drift {
    /// Steadily.
    Linear,
    /// Quickly at first, as a chip heats.
    Exponential,
    /// At once, at a random moment.
    Step,
}

/// Shares of trials.
#[derive(Clone, Copy, Debug, Default)]
pub struct Score {
    /// The level that leads by 5% was called the optimum.
    pub found: f64,
    /// It was the fastest level, whatever the verdict.
    pub fastest: f64,
    /// Another level was called the optimum.
    pub wrong: f64,
    /// The flat knob was said to have one.
    pub flat_optimum: f64,
}

/// Sweeps 23 random cells of a grid of 7 × 4 three times, with 1% of noise. In grid order each
/// cell's runs come in a row.
pub fn score(drift: Drift, grid_order: bool, trials: u64) -> Result<Score, Error> {
    let (grid, mut score) = (
        Grid::new().knob("peaked", 0..7)?.knob("flat", 0..4)?,
        Score::default(),
    );
    for seed in 0..trials {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut truths = [1.05, 1.0, 1.0, 0.99, 0.97, 0.95, 0.9];
        truths.shuffle(&mut rng);
        let (mut missing, step): (Vec<_>, f64) =
            (grid.cells().collect(), rng.random_range(0.1..0.9));
        missing.shuffle(&mut rng);
        let mut runs = grid.plan(3, seed, &Results::new())?;
        runs.retain(|(_, cell)| !missing[..5].contains(cell));
        if grid_order {
            runs.sort_by_key(|(_, cell)| cell.to_string());
        }
        let (mut results, count) = (Results::new(), runs.len() as f64);
        for (index, (_, cell)) in runs.into_iter().enumerate() {
            let along = index as f64 / count;
            let heat = match drift {
                Drift::Linear => along,
                Drift::Exponential => 1.0 - (-4.0 * along).exp(),
                Drift::Step => f64::from(along > step),
            };
            let truth = truths[cell
                .level("peaked")
                .and_then(|level| level.parse::<usize>().ok())
                .unwrap_or_default()];
            let noise: f64 = rng.sample(StandardNormal);
            results.push(
                "speed",
                cell,
                Ok(Reading::new(truth * (1.0 + 0.01 * noise) / (1.0 + heat))),
            )?;
        }
        let (analysis, share) = (results.analyse(&Options::new())?, |it: bool| {
            f64::from(it) / trials as f64
        });
        let [peaked, flat] = [0, 1].map(|knob| &analysis.tests[0].knobs[knob]);
        let right = peaked
            .best
            .parse()
            .is_ok_and(|level: usize| truths[level] > 1.0);
        score.fastest += share(right);
        score.found += share(right && peaked.verdict == Verdict::Optimum);
        score.wrong += share(!right && peaked.verdict == Verdict::Optimum);
        score.flat_optimum += share(flat.verdict == Verdict::Optimum);
    }
    Ok(score)
}
