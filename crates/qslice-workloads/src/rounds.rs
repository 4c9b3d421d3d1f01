//! Interleaved runs, so that a machine's drift falls on every arm alike.

use std::time::Duration;

use rand::{SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;

/// Runs each of `arms` arms once a round, in a fresh shuffle, and gives each arm's samples.
pub fn interleave<T, E>(
    arms: usize,
    rounds: usize,
    mut run: impl FnMut(usize) -> Result<T, E>,
) -> Result<Vec<Vec<T>>, E> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut order: Vec<usize> = (0..arms).collect();
    let mut samples: Vec<Vec<T>> = (0..arms).map(|_| Vec::new()).collect();
    for _ in 0..rounds {
        order.shuffle(&mut rng);
        for &arm in &order {
            samples[arm].push(run(arm)?);
        }
    }
    Ok(samples)
}

/// The value that a `share` of the values don't exceed, by nearest rank. NaN if there are none.
pub fn percentile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let rank = (share * values.len() as f64).ceil() as usize;
    values
        .get(rank.saturating_sub(1))
        .copied()
        .unwrap_or(f64::NAN)
}

/// A time in milliseconds.
pub fn ms(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}
