//! What a completion says about a time, and how that corrects a prediction. Times are seconds.

/// A prediction that misses by this many deviations is refuted: something has changed.
const SURPRISE: f64 = 3.0;
/// The points at which the posterior density is evaluated.
const POINTS: u32 = 12;

/// How long some work should run, with the two kinds of error that add up differently.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[doc(hidden)]
pub struct Estimate {
    pub mean: f64,
    /// The deviation of the error that the next batches will share, such as that of a learned cost.
    pub systematic: f64,
    /// The variance of the error that is this batch's own.
    pub random: f64,
}

impl Estimate {
    /// The margin, in standard deviations. Costs have a longer right tail than a normal curve,
    /// and the deviation is itself an estimate, so three is a little short of one miss in 500.
    pub const MARGIN: f64 = 3.3;

    /// A time whose error is all its own.
    pub fn new(mean: f64, variance: f64) -> Self {
        Self {
            mean,
            systematic: 0.0,
            random: variance,
        }
    }

    pub fn variance(&self) -> f64 {
        self.systematic * self.systematic + self.random
    }

    pub fn deviation(&self) -> f64 {
        self.variance().sqrt()
    }

    /// It is seldom less than this.
    pub fn low(&self) -> f64 {
        (self.mean - 2.0 * self.deviation()).max(0.0)
    }

    /// It is very seldom more than this.
    pub fn high(&self) -> f64 {
        self.mean + Self::MARGIN * self.deviation()
    }
}

impl std::ops::Add for Estimate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            mean: self.mean + other.mean,
            systematic: self.systematic + other.systematic,
            random: self.random + other.random,
        }
    }
}

/// The evidence about how long a batch ran, counted from the estimate of its start.
///
/// The time lies between `least` and `most`. A short delay is likelier than a long one, so the
/// likelihood of a time `t` in that interval is proportional to `exp((t − most) / mean_delay)`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub struct Observation {
    pub least: f64,
    pub most: f64,
    /// Infinite where all of the interval is equally likely.
    pub mean_delay: f64,
    /// The variance of the start.
    pub start_variance: f64,
    /// The shortest time that this kind of reading can tell from none.
    pub resolution: f64,
}

/// What an [`Observation`] does to a prediction.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Correction {
    /// The posterior mean less the predicted one.
    pub error: f64,
    /// The share of the prior variance that is removed: 0 if nothing is learned, and 1 for an
    /// exact time.
    pub sharpness: f64,
    /// The variance of the prediction and the start together.
    pub prior: f64,
    /// What was added to that variance because the prediction was refuted.
    pub excess: f64,
}

impl Correction {
    /// The posterior variance.
    pub fn variance(&self) -> f64 {
        (self.prior + self.excess) * (1.0 - self.sharpness)
    }
}

impl Observation {
    /// A time that is only known to lie in an interval.
    pub fn between(least: f64, most: f64) -> Self {
        Self {
            least: least.min(most),
            most,
            mean_delay: f64::INFINITY,
            start_variance: 0.0,
            resolution: 0.0,
        }
    }

    /// Applies Bayes' rule to a normal prediction. The posterior is that normal curve, moved up
    /// by `variance / mean_delay` and cut off at both ends of the interval. So however late a
    /// completion is within the usual delays, it moves the prediction by no more than that.
    pub fn correct(&self, mean: f64, variance: f64) -> Correction {
        let prior = variance + self.start_variance + 1e-18;
        let least = self.least.min(self.most);
        let miss = mean.clamp(least, self.most) - mean;
        let excess = (miss * miss - SURPRISE * SURPRISE * prior).max(0.0);
        let deviation = (prior + excess).sqrt();
        let [from, to] = [least, self.most].map(|time| (time - mean) / deviation);
        let (error, spread) = truncated_normal(deviation / self.mean_delay, from, to);
        Correction {
            error: error * deviation,
            sharpness: (1.0 - spread).max(0.0),
            prior,
            excess,
        }
    }
}

/// The mean and variance of a normal curve of deviation 1 around `centre`, cut to `from..=to`.
/// Summing over the part that has weight stays accurate far out in a tail, where `erf` is not.
fn truncated_normal(centre: f64, from: f64, to: f64) -> (f64, f64) {
    if to - from < 1e-2 {
        return (0.5 * (from + to), 0.0);
    }
    let peak = centre.clamp(from, to);
    let slope = centre - peak;
    // The density is below e⁻⁸ of its peak beyond this distance.
    let reach = 16.0 / (slope.hypot(4.0) + slope.abs());
    let (first, last) = ((from - peak).max(-reach), (to - peak).min(reach));
    let step = (last - first) / f64::from(POINTS);
    let (mut mass, mut sum, mut squares) = (0.0, 0.0, 0.0);
    for point in 0..POINTS {
        let offset = first + step * (f64::from(point) + 0.5);
        let weight = (offset * (slope - 0.5 * offset)).exp();
        mass += weight;
        sum += weight * offset;
        squares += weight * offset * offset;
    }
    let mean = sum / mass;
    (peak + mean, squares / mass - mean * mean)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delayed(most: f64, mean_delay: f64) -> Observation {
        Observation {
            mean_delay,
            ..Observation::between(-1e3, most)
        }
    }

    #[test]
    fn the_moments_of_a_cut_normal_curve_match_their_closed_forms() {
        let half = 2.0 / std::f64::consts::PI;
        for (found, expected) in [
            (truncated_normal(0.0, -50.0, 50.0), (0.0, 1.0)),
            (truncated_normal(1.5, -50.0, 50.0), (1.5, 1.0)),
            (truncated_normal(0.0, 0.0, 50.0), (half.sqrt(), 1.0 - half)),
            // Far out in a tail the curve is an exponential one.
            (truncated_normal(0.0, -90.0, -40.0), (-40.025, 0.000_625)),
        ] {
            assert!((found.0 - expected.0).abs() < 0.01, "{found:?}");
            assert!((found.1 / expected.1 - 1.0).abs() < 0.1, "{found:?}");
        }
    }

    #[test]
    fn an_exact_time_is_believed() {
        let correction = Observation::between(7.0, 7.0).correct(5.0, 1.0);
        assert!((correction.error - 2.0).abs() < 1e-9);
        assert_eq!((correction.variance(), correction.excess), (0.0, 0.0));
    }

    #[test]
    fn a_late_completion_moves_the_prediction_no_further_however_late_it_is() {
        for most in [10.0, 100.0, 1e4] {
            let correction = delayed(most, 4.0).correct(5.0, 1.0);
            assert!((correction.error - 0.25).abs() < 0.01 && correction.sharpness < 0.01);
        }
    }

    #[test]
    fn an_early_completion_is_an_upper_limit() {
        let correction = delayed(4.0, 4.0).correct(5.0, 1.0);
        assert!(correction.error < -1.0 && correction.sharpness > 0.5);
    }

    #[test]
    fn a_time_outside_the_margin_refutes_the_prediction() {
        assert_eq!(Observation::between(7.9, 9.0).correct(5.0, 1.0).excess, 0.0);
        assert_eq!(
            Observation::between(10.0, 11.0).correct(5.0, 1.0).excess,
            16.0
        );
    }
}
