use rand::{SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;

/// The order of `arms` arms in each of `count` rounds. One seed always gives the same.
///
/// Each round is a fresh shuffle. Where there are as many rounds as arms, the shuffles are dealt
/// from a Williams square, so that each arm comes first, and follows each other arm, equally often
/// and not just on average.
pub fn rounds(arms: usize, count: usize, seed: u64) -> impl Iterator<Item = Vec<usize>> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut labels: Vec<usize> = (0..arms).collect();
    // An odd square is balanced only together with its mirror image.
    let square = if arms <= count { arms << (arms % 2) } else { 0 };
    let mut rows: Vec<usize> = Vec::new();
    (0..count).map(move |_| {
        if rows.is_empty() {
            labels.shuffle(&mut rng);
            rows.extend(0..square.max(1));
            rows.shuffle(&mut rng);
        }
        let row = rows.pop().unwrap_or_default();
        let zigzag = |place: usize| {
            if place % 2 == 1 {
                place.div_ceil(2)
            } else {
                arms - place / 2
            }
        };
        let mut order: Vec<usize> = (0..arms)
            .map(|place| labels[(row + zigzag(place)) % arms])
            .collect();
        if row >= arms {
            order.reverse();
        }
        order
    })
}
