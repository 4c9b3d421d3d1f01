//! From samples to verdicts.

use std::collections::HashMap;

use crate::{
    Candidate, Estimate, Evidence, Outcome, Phase, Receipt,
    Verdict::{self, Inconclusive, Invalid, Negative, Positive},
    balance,
    evidence::{self, median},
};

/// With fewer rounds, a trimmed interval misses more often than it should.
const MIN_ROUNDS: usize = 10;

impl Receipt {
    /// Judges the samples.
    pub fn outcome(&self) -> Outcome {
        let (order, bad_order) = balance::order(self);
        let baseline = evidence::of(self, 0);
        let candidates: Vec<_> = (1..self.arms.len())
            .map(|arm| self.candidate(arm, &baseline, bad_order.as_deref()))
            .collect();
        let chosen = (1..)
            .zip(&candidates)
            .filter(|(_, it)| it.verdict == Positive && it.acceptable);
        // A positive candidate always has a speed-up.
        let speedup = |it: &Candidate| it.speedup.unwrap_or_default();
        let chosen = chosen.max_by(|a, b| speedup(a.1).total_cmp(&speedup(b.1)));
        let (conclusion, reason) = match chosen {
            Some((_, chosen)) => self.conclude_with(chosen),
            None => conclude_without(&candidates),
        };
        let chosen = chosen.filter(|_| conclusion == Positive);
        let times = self.round_times(0);
        Outcome {
            conclusion,
            reason,
            chosen: chosen.map(|(_, candidate)| candidate.name.clone()),
            chosen_arm: chosen.map(|(arm, _)| arm),
            gate: self.protocol.gate,
            confidence: 1.0 - self.protocol.alpha(candidates.len()),
            rounds: times.len(),
            finished: self.finished,
            order,
            drift: drift(&times),
            control_drift: drift(&self.control_ms),
            baseline_name: self.arms[0].name.clone(),
            baseline,
            candidates,
        }
    }

    /// The baseline's and an arm's times in each round of a phase that has both.
    fn pairs(&self, arm: usize, phase: Phase) -> Vec<(f64, f64)> {
        let baseline: HashMap<usize, f64> = self.times(0, phase).collect();
        let times = self.times(arm, phase);
        times
            .filter_map(|(round, ms)| Some((*baseline.get(&round)?, ms)))
            .collect()
    }

    fn total_ratio(&self, arm: usize, phase: Phase) -> Option<f64> {
        let pairs = self.pairs(arm, phase).into_iter();
        let totals = pairs.reduce(|a, b| (a.0 + b.0, a.1 + b.1));
        totals.map(|(baseline, arm)| baseline / arm)
    }

    fn candidate(&self, arm: usize, baseline: &Evidence, bad_order: Option<&str>) -> Candidate {
        let (evidence, gate) = (evidence::of(self, arm), self.protocol.gate);
        let ran = evidence.failure.is_none() && baseline.failure.is_none();
        let pairs = self.pairs(arm, Phase::Timed);
        let ratios: Vec<f64> = pairs.iter().map(|(base, arm)| base / arm).collect();
        let estimate =
            Estimate::of(&ratios, self.protocol.alpha(self.arms.len() - 1)).filter(|_| ran);
        let interval = estimate.and_then(|estimate| estimate.interval);
        let flaw = baseline
            .flaw()
            .map(|flaw| format!("the baseline is invalid: {flaw}"));
        let rounds = ratios.len();
        let few = format!("a verdict takes {MIN_ROUNDS} rounds, not {rounds}");
        let (verdict, reason) = match (flaw.or_else(|| evidence.flaw()), bad_order) {
            (Some(flaw), _) => (Invalid, flaw),
            (_, Some(problem)) if rounds < MIN_ROUNDS => {
                (Inconclusive, format!("{problem}, and {few}"))
            }
            (_, Some(problem)) => (Inconclusive, problem.into()),
            _ if rounds < MIN_ROUNDS => (Inconclusive, few),
            _ => against_gate(interval, gate),
        };
        let total_ratio = self.total_ratio(arm, Phase::Timed).filter(|_| ran);
        let within = |limit| evidence.longest_stop_ms.is_some_and(|ms| ms <= limit);
        Candidate {
            name: self.arms[arm].name.clone(),
            speedup: estimate.map(|estimate| estimate.ratio),
            low: interval.map(|(low, _)| low),
            high: interval.map(|(_, high)| high),
            verdict,
            reason,
            total_ratio,
            literal_gate: total_ratio.map(|ratio| if ratio >= gate { Positive } else { Negative }),
            check_ratio: self.total_ratio(arm, Phase::Check),
            confirm_ratio: self.total_ratio(arm, Phase::Confirm),
            acceptable: self.protocol.stop_limit_ms.is_none_or(within),
            evidence,
        }
    }

    fn conclude_with(&self, chosen: &Candidate) -> (Verdict, String) {
        let best = format!("{} is the fastest acceptable arm", chosen.name);
        match chosen.confirm_ratio {
            None => (Positive, format!("{best}, and passes the gate")),
            Some(ratio) if ratio >= self.protocol.gate => (
                Positive,
                format!("{best}, and paired whole runs confirm it at {ratio:.3}×"),
            ),
            Some(ratio) => (
                Inconclusive,
                format!(
                    "{best} in the rounds, but paired whole runs gave {ratio:.3}×, below the gate"
                ),
            ),
        }
    }
}

fn against_gate(interval: Option<(f64, f64)>, gate: f64) -> (Verdict, String) {
    let (verdict, reason) = match interval {
        Some((low, _)) if low > gate => (Positive, "its whole interval is above the gate"),
        Some((_, high)) if high < gate => (Negative, "its whole interval is below the gate"),
        _ => (
            Inconclusive,
            "its interval holds the gate: more rounds would narrow it",
        ),
    };
    (verdict, reason.into())
}

/// The conclusion where no candidate was chosen.
fn conclude_without(candidates: &[Candidate]) -> (Verdict, String) {
    let first = |verdict| candidates.iter().find(|it| it.verdict == verdict);
    let because = |it: &Candidate| {
        if candidates.iter().all(|other| other.reason == it.reason) {
            (it.verdict, it.reason.clone())
        } else {
            (it.verdict, format!("for {}, {}", it.name, it.reason))
        }
    };
    match [Inconclusive, Positive, Negative].map(first) {
        [Some(open), ..] => because(open),
        [_, Some(_), _] => (
            Negative,
            "no candidate that passes the gate is known to keep the limit on stop time".into(),
        ),
        [.., Some(_)] => (Negative, "no valid candidate reaches the gate".into()),
        _ => because(&candidates[0]),
    }
}

/// The last quarter's median over the first quarter's.
fn drift(times: &[f64]) -> Option<f64> {
    let quarter = times.len() / 4;
    Some(median(times[times.len() - quarter..].to_vec())? / median(times[..quarter].to_vec())?)
        .filter(|ratio| ratio.is_finite())
}
