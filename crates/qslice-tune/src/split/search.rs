//! The best split, by dynamic programming over where each device's layers end.

/// Sums that should be equal may differ by rounding.
pub(super) const ROUNDING: f64 = 1e-9;

/// The split whose least `score` of any device is greatest, and that score.
fn maximin(
    devices: usize,
    layers: usize,
    score: impl Fn(usize, usize, usize) -> f64,
) -> (Vec<usize>, f64) {
    let mut best = vec![f64::NEG_INFINITY; layers + 1];
    best[0] = f64::INFINITY;
    let mut starts = Vec::new();
    for device in 0..devices {
        let choose = |end: usize| {
            let options =
                (0..=end).map(|start| (best[start].min(score(device, start, end)), start));
            options
                .max_by(|a, b| a.0.total_cmp(&b.0))
                .unwrap_or_default()
        };
        let chosen: Vec<usize>;
        (best, chosen) = (0..=layers).map(choose).unzip();
        starts.push(chosen);
    }
    let (mut split, mut end) = (vec![0; devices], layers);
    for (count, starts) in split.iter_mut().zip(&starts).rev() {
        (*count, end) = (end - starts[end], starts[end]);
    }
    (split, best[layers])
}

/// `room` is what each device has for layers, and `sums` the running total of their sizes. Among the
/// splits that leave the tightest device the most, this gives the one that leaves the roomiest least.
pub(super) fn best(room: &[f64], sums: &[f64]) -> Vec<usize> {
    let left = |device: usize, start: usize, end: usize| room[device] - (sums[end] - sums[start]);
    let (_, tightest) = maximin(room.len(), sums.len() - 1, left);
    let even = |device, start, end| match left(device, start, end) {
        left if left >= tightest - ROUNDING => -left,
        _ => f64::NEG_INFINITY,
    };
    maximin(room.len(), sums.len() - 1, even).0
}
