//! How often a trial's verdict is right, on made-up machines whose true ratios are known.

use std::{cell::RefCell, convert::Infallible};

use qslice_trial::{Outcome, Protocol, Run, Trial, Verdict};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

/// Three arms, with a warm-up in each of 24 rounds.
const RUNS: f64 = 4.0 * 24.0;

/// What is wrong with the machine. Each drift is by a factor of 2 over the trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Nothing but noise.
    NoDrift,
    /// It slows down steadily.
    Linear,
    /// It slows down quickly at first, as a chip heats.
    Exponential,
    /// It speeds up in the same way.
    Cooling,
    /// It slows down at once, at a random moment.
    Step,
    /// Its noise is AR(1), with a correlation of 0.8 from run to run.
    Correlated,
    /// One run in twenty is three times as slow.
    Stalls,
    /// A run after one of the first candidate's is 5% slower.
    CarryOver,
}

/// The shares of trials, for one condition.
#[derive(Clone, Copy, Debug)]
pub struct Calibration {
    /// The interval held the true ratio, at the worst of the four ratios.
    pub coverage: f64,
    /// Positive verdicts at true ratios of 1.00, 1.10 and 1.15 with 3% noise, and 1.25 with 10%.
    pub positive: [f64; 4],
    /// The largest mean error of the speed-up.
    pub bias: f64,
}

impl Calibration {
    /// The figures that miss what the method promises.
    pub fn misses(&self) -> Vec<&'static str> {
        let checks = [
            ("coverage", self.coverage >= 0.925),
            ("1.00", self.positive[0] <= 0.003),
            ("1.10", self.positive[1] <= 0.045),
            ("1.15", self.positive[2] >= 0.88),
            ("1.25", self.positive[3] >= 0.80),
            ("bias", self.bias <= 0.004),
        ];
        checks
            .into_iter()
            .filter(|check| !check.1)
            .map(|check| check.0)
            .collect()
    }
}

struct Machine {
    rng: ChaCha8Rng,
    runs: f64,
    error: f64,
    last_arm: usize,
}

impl Condition {
    /// Each of them.
    pub const ALL: [Self; 8] = [
        Self::NoDrift,
        Self::Linear,
        Self::Exponential,
        Self::Cooling,
        Self::Step,
        Self::Correlated,
        Self::Stalls,
        Self::CarryOver,
    ];

    /// Runs `trials` trials at each true ratio. Both candidates have that ratio, and both count.
    pub fn calibrate(self, trials: u64, seed: u64) -> Calibration {
        let mut result = Calibration {
            coverage: 1.0,
            positive: [0.0; 4],
            bias: 0.0,
        };
        let mut seeds = ChaCha8Rng::seed_from_u64(seed);
        seeds.set_stream(self as u64);
        for (index, (ratio, noise)) in [(1.0, 0.03), (1.1, 0.03), (1.15, 0.03), (1.25, 0.1)]
            .into_iter()
            .enumerate()
        {
            let (mut covered, mut errors, share) = (0.0, [0.0; 2], 1.0 / trials as f64);
            for _ in 0..trials {
                let candidates = self.trial(ratio, noise, seeds.random()).candidates;
                for (it, error) in candidates.iter().zip(&mut errors) {
                    covered +=
                        share / 2.0 * f64::from(it.low <= Some(ratio) && Some(ratio) <= it.high);
                    result.positive[index] +=
                        share / 2.0 * f64::from(it.verdict == Verdict::Positive);
                    *error += share * (it.speedup.unwrap_or_default() / ratio).ln();
                }
            }
            result.coverage = result.coverage.min(covered);
            result.bias = errors.into_iter().map(f64::abs).fold(result.bias, f64::max);
        }
        result
    }

    fn trial(self, ratio: f64, noise: f64, seed: u64) -> Outcome {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let (step, protocol) = (
            rng.random_range(0.1..0.9),
            Protocol::new().with_seed(rng.random()),
        );
        let error = rng.sample(StandardNormal);
        let machine = &RefCell::new(Machine {
            rng,
            runs: 0.0,
            error,
            last_arm: 0,
        });
        let run = move |arm: usize| {
            let machine = &mut *machine.borrow_mut();
            let along = machine.runs / RUNS;
            let heat = (1.0 - (-4.0 * along).exp()) / (1.0 - (-4.0_f64).exp());
            let slowdown = match self {
                Self::Linear => 1.0 + along,
                Self::Exponential => 1.0 + heat,
                Self::Cooling => 2.0 - heat,
                Self::Step if along > step => 2.0,
                Self::Stalls if machine.rng.random_bool(0.05) => 3.0,
                Self::CarryOver if machine.last_arm == 1 => 1.05,
                _ => 1.0,
            };
            let kept: f64 = if self == Self::Correlated { 0.8 } else { 0.0 };
            let fresh: f64 = machine.rng.sample(StandardNormal);
            machine.error = kept * machine.error + (1.0 - kept * kept).sqrt() * fresh;
            (machine.runs, machine.last_arm) = (machine.runs + 1.0, arm);
            let ms = if arm == 0 { ratio } else { 1.0 };
            Ok::<_, Infallible>(Run::from_ms(ms * slowdown * (noise * machine.error).exp()))
        };
        let trial = (0..3).fold(Trial::new(protocol), |trial, arm| {
            trial.arm(arm, move || run(arm))
        });
        trial.run().expect("three arms make a trial").outcome()
    }
}
