//! What a completion says about a time, and how that corrects a prediction. Times are seconds.

/// How long some work should run, with the two kinds of error that add up differently.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// The best estimate.
    pub mean: f64,
    /// The deviation of the error that the next batches will share, such as that of a learned cost.
    pub(super) systematic: f64,
    /// The variance of the error that is this batch's own.
    pub(super) random: f64,
}

impl Estimate {
    /// The margin, in standard deviations. Costs have a longer right tail than a normal curve,
    /// and the deviation is itself an estimate, so three is a little short of one miss in 500.
    pub(crate) const MARGIN: f64 = 3.3;

    /// A time whose error is all its own.
    pub(crate) fn new(mean: f64, variance: f64) -> Self {
        Self {
            mean,
            systematic: 0.0,
            random: variance,
        }
    }

    pub(crate) fn variance(&self) -> f64 {
        self.systematic * self.systematic + self.random
    }

    /// The standard deviation of both errors together.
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

/// The evidence about how long some work ran: between `least` and `most`, give or take an error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Observation {
    pub(super) least: f64,
    pub(super) most: f64,
    /// The variance of an error that moves both limits.
    pub(super) variance: f64,
    /// The shortest time that this kind of reading can tell from none.
    pub(super) resolution: f64,
    /// Whether the queue's delay hides what single kinds cost.
    pub(super) is_coarse: bool,
}

/// What an [`Observation`] does to a prediction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Correction {
    /// The posterior mean less the predicted one.
    pub(super) error: f64,
    /// The share of the prior variance that is removed: 0 if nothing is learned, and 1 for an
    /// exact time.
    pub(super) sharpness: f64,
    /// The variance of the prediction and the reading together.
    pub(super) prior: f64,
    /// What was added to that variance because the prediction was refuted.
    pub(super) excess: f64,
}

impl Correction {
    /// The posterior variance.
    pub(super) fn variance(&self) -> f64 {
        (self.prior + self.excess) * (1.0 - self.sharpness)
    }
}

impl Observation {
    /// A time that is only known to lie in an interval.
    pub(crate) fn between(least: f64, most: f64) -> Self {
        Self {
            least: least.min(most),
            most,
            variance: 0.0,
            resolution: 0.0,
            is_coarse: false,
        }
    }

    /// The time that no delay can explain.
    pub(super) fn certain(&self) -> f64 {
        self.least
            - if self.is_coarse {
                5.0 * self.resolution
            } else {
                3.0 * self.variance.sqrt()
            }
    }

    /// That of the work which is expected to take this share of the time.
    #[must_use]
    pub fn share(self, share: f64) -> Self {
        Self {
            least: share * self.least,
            most: share * self.most,
            variance: share * share * self.variance,
            resolution: share * self.resolution,
            ..self
        }
    }

    /// Cuts a prediction down to the interval. Both are taken to be evenly spread, so a wide interval
    /// teaches nothing, and a prediction that lies outside moves no further than it must.
    pub(super) fn correct(&self, mean: f64, variance: f64) -> Correction {
        let prior = variance + self.variance + 1e-18;
        let miss = mean.max(self.least).min(self.most) - mean;
        // A prediction that misses by more than its margin is refuted: something has changed.
        let excess = (miss * miss - Estimate::MARGIN.powi(2) * prior).max(0.0);
        let reach = (3.0 * (prior + excess)).sqrt();
        let [from, to] =
            [-reach, reach].map(|edge| (mean + edge).max(self.least).min(self.most) - mean);
        Correction {
            error: 0.5 * (from + to),
            sharpness: 1.0 - (0.5 * (to - from) / reach).powi(2),
            prior,
            excess,
        }
    }

    /// The time, where nothing predicted it.
    pub(super) fn middle(&self) -> Estimate {
        let (least, most) = (self.least.max(0.0), self.most.max(0.0));
        Estimate::new(
            0.5 * (least + most),
            (most - least).powi(2) / 12.0 + self.variance,
        )
    }

    /// The time, where this was its prediction.
    pub(super) fn narrow(&self, cost: Estimate) -> Estimate {
        let correction = self.correct(cost.mean, cost.variance());
        let gain = 1.0 - self.variance / (correction.prior + correction.excess);
        Estimate::new(
            (cost.mean + gain * correction.error).max(0.0),
            correction.variance() + gain * self.variance,
        )
    }
}
