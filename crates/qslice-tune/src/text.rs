//! An analysis as text.

use std::fmt::{self, Display};

use crate::{
    Analysis, Change, Knob, Level, Measured, Test, Verdict,
    table::{line, table},
};

/// How many cells a list shows.
const LISTED: usize = 10;

/// A number with four significant digits, or all of its whole ones.
fn number(value: f64) -> String {
    let digits = if value == 0.0 {
        0.0
    } else {
        3.0 - value.abs().log10().floor()
    };
    format!("{value:.*}", digits.clamp(0.0, 9.0) as usize)
}

fn list(
    f: &mut fmt::Formatter<'_>,
    title: &str,
    items: impl ExactSizeIterator<Item = impl Display>,
) -> fmt::Result {
    let count = items.len();
    if count > 0 {
        writeln!(f, "{title} ({count}):")?;
    }
    for item in items.take(LISTED) {
        line(f, format!("  {item}"))?;
    }
    if count > LISTED {
        writeln!(f, "  and {} more", count - LISTED)?;
    }
    Ok(())
}

impl Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Display for Measured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.cell, number(self.figure))?;
        self.cost
            .map_or(Ok(()), |cost| write!(f, " at a cost of {}", number(cost)))
    }
}

impl Knob {
    fn finding(&self) -> String {
        let (best, lead) = (&self.best, 100.0 * self.lead);
        let pick = self.recommended.as_deref().unwrap_or_default();
        let edge = if self.at_edge {
            " That is the edge of the range, so a better level may lie beyond."
        } else {
            ""
        };
        match (self.verdict, self.more_repeats) {
            (Verdict::Optimum, _) => format!("{best} leads by {lead:.1}%.{edge}"),
            (Verdict::Neutral, _) => {
                format!("All levels are within the margin, so take the cheapest: {pick}.")
            }
            (Verdict::Plateau, _) => {
                format!("{best} leads by {lead:.1}%. The cheapest within the margin is {pick}.")
            }
            _ if self.levels.is_empty() => {
                "No two levels were measured with the other knobs equal. Is one of those a figure or a cost, and no knob?"
                    .into()
            }
            _ if self.needs_cells => {
                "Some levels were not measured at the same settings of the other knobs, and those cells could \
                 decide it. Measure the missing ones."
                    .into()
            }
            (_, Some(more)) => format!(
                "{best} leads by {lead:.1}%, and the noise is too large. More repeats of each cell: about {more}."
            ),
            (_, None) => {
                format!(
                    "{best} leads by {lead:.1}%, which is too near the margin for repeats to settle: try another margin."
                )
            }
        }
    }

    fn row(&self, it: &Level) -> Vec<String> {
        // The figure of a level that lacks some of the best's settings was never measured.
        let is_whole = !self.levels.iter().any(|other| other.settings > it.settings);
        let or_dash = |text: String| if is_whole { text } else { "-".into() };
        let mut row = vec![String::new(), it.level.clone(), or_dash(number(it.figure))];
        if let Some((low, high)) = it.low.zip(it.high) {
            row.push(or_dash(format!("({} to {})", number(low), number(high))));
        }
        row.push(match 100.0 * it.behind / (1.0 + it.behind) {
            _ if it.level == self.best => "best".into(),
            lost if lost < 0.0 => format!("{:.1}% faster", -lost),
            lost @ 10.0..99.0 => format!("{lost:.0}% slower"),
            lost => format!("{lost:.1}% slower"),
        });
        row.extend(it.cost.map(|cost| format!("cost {}", number(cost))));
        let (own, all) = (it.settings, self.settings);
        row.extend((own < all).then(|| format!("compared at {own} of {all} settings")));
        row
    }

    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let finding = self.finding();
        line(f, format!("{}: {}. {finding}", self.name, self.verdict))?;
        if !self.levels.is_empty() {
            writeln!(
                f,
                "{}",
                table(&[], self.levels.iter().map(|it| self.row(it)))
            )?;
        }
        if !self.not_compared.is_empty() {
            let levels = self.not_compared.join(", ");
            line(f, format!("  Not compared: {levels}"))?;
        }
        self.change.iter().try_for_each(|it| line(f, it.sentence()))
    }
}

impl Change {
    fn sentence(&self) -> String {
        let (from, to, gain) = (&self.from, &self.to, 100.0 * self.gain);
        let cost = match self.cost_saved {
            None => String::new(),
            Some(saved) if saved < 0.0 => format!(", and cost {} more", number(-saved)),
            Some(saved) => format!(", and cost {} less", number(saved.abs())),
        };
        format!("  From {from} to {to} would change the speed by {gain:+.1}%{cost}.")
    }
}

impl Test {
    fn noise_sentence(&self) -> String {
        let Some(noise) = self.noise else {
            return "With no repeats or spread, the figures are judged as they stand.".into();
        };
        let drift = match self.drift {
            Some(drift) => &format!("A drift of {drift:.2}× was taken out."),
            None => "Drift can't be told from these runs, and is left in.",
        };
        format!("Noise {:.1}% a run. {drift}", 100.0 * noise)
    }

    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        line(f, format!("== {}", self.name))?;
        let failed = self
            .failed
            .iter()
            .map(|it| format!("{}: {}", it.cell, it.reason));
        let Some(best) = &self.best_cell else {
            writeln!(f, "No cell gave a figure.")?;
            return list(f, "Failed", failed);
        };
        writeln!(f, "{}", self.noise_sentence())?;
        if self.knobs.is_empty() {
            writeln!(f, "No knob has more than one level.")?;
        }
        if self.knobs_interact {
            let advice = "go by the fastest cell, and not by each knob alone";
            writeln!(f, "The knobs interact, so {advice}.")?;
        }
        self.knobs.iter().try_for_each(|knob| knob.write(f))?;
        line(f, format!("Fastest cell: {best}"))?;
        list(f, "Unbeaten on both speed and cost", self.unbeaten.iter())?;
        list(f, "Failed", failed)?;
        let missing = self.missing.as_deref().unwrap_or_default();
        list(f, "Missing", missing.iter())
    }
}

impl Display for Analysis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tests
            .iter()
            .try_for_each(|test| test.write(f).and_then(|()| writeln!(f)))?;
        let better = if self.lower_is_better {
            "Lower"
        } else {
            "Higher"
        };
        let percent = (self.margin * 1e6).round() / 1e4;
        write!(f, "The margin is {percent}%. {better} is better.")
    }
}
