//! An analysis as text.

use std::fmt::{self, Display};

use qslice_trial::table;

use crate::{Analysis, Knob, Measured, Test, Verdict};

/// How many cells a list shows.
const LISTED: usize = 10;

/// Writes a line. Names may hold anything, and must not steer a terminal.
pub(crate) fn line(f: &mut fmt::Formatter<'_>, text: impl Display) -> fmt::Result {
    let plain = text.to_string().replace(char::is_control, " ");
    writeln!(f, "{}", plain.trim_end())
}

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
    items
        .take(LISTED)
        .try_for_each(|item| line(f, format_args!("  {item}")))?;
    if count > LISTED {
        writeln!(f, "  and {} more", count - LISTED)
    } else {
        Ok(())
    }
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
        let (best, lead, pick) = (
            &self.best,
            100.0 * self.lead,
            self.recommended.as_deref().unwrap_or_default(),
        );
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

    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        line(
            f,
            format_args!("{}: {}. {}", self.name, self.verdict, self.finding()),
        )?;
        let rows = self.levels.iter().map(|it| {
            let interval = it
                .low
                .zip(it.high)
                .map(|(low, high)| format!("({} to {})", number(low), number(high)));
            let speed = match 100.0 * it.behind / (1.0 + it.behind) {
                _ if it.level == self.best => "best".into(),
                lost if lost < 0.0 => format!("{:.1}% faster", -lost),
                lost => format!(
                    "{lost:.*}% slower",
                    usize::from(!(10.0..99.0).contains(&lost))
                ),
            };
            let cost = it.cost.map(|cost| format!("cost {}", number(cost)));
            let holes = (it.settings < self.settings)
                .then(|| format!("compared at {} of {} settings", it.settings, self.settings));
            // The figure of a level that lacks some of the best's settings was never measured.
            let is_whole = self
                .levels
                .iter()
                .all(|other| other.settings <= it.settings);
            let or_dash = |text: String| if is_whole { text } else { "-".into() };
            let first = [String::new(), it.level.clone(), or_dash(number(it.figure))];
            first
                .into_iter()
                .chain(interval.map(or_dash))
                .chain([speed])
                .chain(cost)
                .chain(holes)
        });
        if !self.levels.is_empty() {
            writeln!(f, "{}", table(&[], rows))?;
        }
        if !self.not_compared.is_empty() {
            line(
                f,
                format_args!("  Not compared: {}", self.not_compared.join(", ")),
            )?;
        }
        let Some(change) = &self.change else {
            return Ok(());
        };
        let cost = change.cost_saved.map(|saved| {
            format!(
                ", and cost {} {}",
                number(saved.abs()),
                if saved < 0.0 { "more" } else { "less" }
            )
        });
        line(
            f,
            format_args!(
                "  From {} to {} would change the speed by {:+.1}%{}.",
                change.from,
                change.to,
                100.0 * change.gain,
                cost.unwrap_or_default()
            ),
        )
    }
}

impl Test {
    fn write_failed(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        list(
            f,
            "Failed",
            self.failed
                .iter()
                .map(|it| format!("{}: {}", it.cell, it.reason)),
        )
    }
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        line(f, format_args!("== {}", self.name))?;
        if self.best_cell.is_none() {
            writeln!(f, "No cell gave a figure.")?;
            return self.write_failed(f);
        }
        match (self.noise, self.drift) {
            (None, _) => writeln!(
                f,
                "With no repeats or spread, the figures are judged as they stand."
            ),
            (Some(noise), Some(drift)) => writeln!(
                f,
                "Noise {:.1}% a run. A drift of {drift:.2}× was taken out.",
                100.0 * noise
            ),
            (Some(noise), None) => writeln!(
                f,
                "Noise {:.1}% a run. Drift can't be told from these runs, and is left in.",
                100.0 * noise
            ),
        }?;
        if self.knobs.is_empty() {
            writeln!(f, "No knob has more than one level.")?;
        }
        if self.knobs_interact {
            writeln!(
                f,
                "The knobs interact, so go by the fastest cell, and not by each knob alone."
            )?;
        }
        self.knobs.iter().try_for_each(|knob| knob.write(f))?;
        self.best_cell
            .iter()
            .try_for_each(|best| line(f, format_args!("Fastest cell: {best}")))?;
        list(f, "Unbeaten on both speed and cost", self.unbeaten.iter())?;
        self.write_failed(f)?;
        list(
            f,
            "Missing",
            self.missing.as_deref().unwrap_or_default().iter(),
        )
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
        write!(
            f,
            "The margin is {}%. {better} is better.",
            (self.margin * 1e6).round() / 1e4
        )
    }
}
