//! An outcome as text.

use std::fmt;

use crate::{Evidence, Order, Outcome, Verdict, table};

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A name or a failure may hold anything, and must not steer a terminal.
fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// A table, and the conclusion.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = |value: Option<f64>, digits| {
            value.map_or("-".into(), |value| format!("{value:.digits$}"))
        };
        let row = |name: &str, first: [String; 4], it: &Evidence| {
            let times = [it.median_ms, it.slowest_ms, it.longest_stop_ms].map(|ms| number(ms, 2));
            [&first[..], &times, &[name.into()]].concat()
        };
        let header = [
            "verdict",
            "speed-up",
            "interval",
            "totals",
            "median ms",
            "slowest ms",
            "stop ms",
            "arm",
        ];
        let baseline = row(
            &self.baseline_name,
            ["baseline", "", "", ""].map(Into::into),
            &self.baseline,
        );
        let candidates = self.candidates.iter().map(|it| {
            let [speedup, low, high, total] =
                [it.speedup, it.low, it.high, it.total_ratio].map(|ratio| number(ratio, 3));
            let interval = it.low.map_or("-".into(), |_| format!("{low} to {high}"));
            row(
                &it.name,
                [it.verdict.to_string(), speedup, interval, total],
                &it.evidence,
            )
        });
        let rows = [header.map(Into::into).to_vec(), baseline]
            .into_iter()
            .chain(candidates);
        writeln!(f, "{}", table(&[0, 7], rows))?;
        let early = if self.finished { "" } else { " (interrupted)" };
        write!(
            f,
            "\nRounds: {}{early}. Gate: {}×. Intervals: {:.1}%.",
            self.rounds,
            self.gate,
            100.0 * self.confidence
        )?;
        for (name, drift) in [("baseline", self.drift), ("control", self.control_drift)] {
            drift.map_or(Ok(()), |drift| {
                write!(f, " Drift of the {name}: {drift:.2}×.")
            })?;
        }
        if self.baseline.exact.is_none() {
            f.write_str(" Exactness: not measured.")?;
        }
        for it in &self.candidates {
            let name = plain(&it.name);
            if it.verdict == Verdict::Invalid && it.reason != self.reason {
                write!(f, "\n{name}: {}.", plain(&it.reason))?;
            }
            if let Some(literal) = it.literal_gate.filter(|_| self.order != Order::Balanced) {
                write!(f, "\n{name}: taken literally, the gate is {literal}.")?;
            }
            if !it.acceptable {
                write!(
                    f,
                    "\n{name}: it is not known to keep the limit on stop time."
                )?;
            }
        }
        write!(
            f,
            "\nConclusion: {}, since {}.",
            self.conclusion,
            plain(&self.reason)
        )
    }
}
