//! An outcome as text.

use std::fmt;

use comfy_table::{CellAlignment, Table, presets};

use crate::{Evidence, Order, Outcome, Verdict};

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A name or a failure may hold anything, and must not steer a terminal.
fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn number(value: Option<f64>, digits: usize) -> String {
    value.map_or("-".into(), |value| format!("{value:.digits$}"))
}

fn table(outcome: &Outcome) -> String {
    let row = |name: &str, first: [String; 4], it: &Evidence| {
        let times = [it.median_ms, it.slowest_ms, it.longest_stop_ms].map(|ms| number(ms, 2));
        [&first[..], &times, &[plain(name)]].concat()
    };
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    let first = ["verdict", "speed-up", "interval", "totals"];
    table.add_row([first, ["median ms", "slowest ms", "stop ms", "arm"]].concat());
    let first = ["baseline", "", "", ""].map(Into::into);
    table.add_row(row(&outcome.baseline_name, first, &outcome.baseline));
    for it in &outcome.candidates {
        let [speedup, low, high, total] =
            [it.speedup, it.low, it.high, it.total_ratio].map(|ratio| number(ratio, 3));
        let interval = it.low.map_or("-".into(), |_| format!("{low} to {high}"));
        let first = [it.verdict.to_string(), speedup, interval, total];
        table.add_row(row(&it.name, first, &it.evidence));
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((if index == 0 { 0 } else { 2 }, 0));
        if (1..7).contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// A table, and the conclusion.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", table(self))?;
        let early = if self.finished { "" } else { " (interrupted)" };
        let (rounds, gate, percent) = (self.rounds, self.gate, 100.0 * self.confidence);
        write!(f, "\nRounds: {rounds}{early}. Gate: {gate}×. ")?;
        write!(f, "Intervals: {percent:.1}%.")?;
        for (name, drift) in [("baseline", self.drift), ("control", self.control_drift)] {
            if let Some(drift) = drift {
                write!(f, " Drift of the {name}: {drift:.2}×.")?;
            }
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
        let reason = plain(&self.reason);
        write!(f, "\nConclusion: {}, since {reason}.", self.conclusion)
    }
}
