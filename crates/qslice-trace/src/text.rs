//! The report as text.

use std::{fmt, iter::once};

use comfy_table::{CellAlignment, Table, presets};

use crate::{GapReport, Gaps, Label, Summary};

const MAX_LABELS: usize = 10;
/// In a longer list, a label with less than this share of the idle time is left out.
const MIN_SHARE: f64 = 0.01;
/// The name of a CUDA kernel can fill a screen.
const LABEL_CHARACTERS: usize = 60;

/// Writes rows of figures under `titles`, with a name at the end of each row.
fn table(
    f: &mut fmt::Formatter<'_>,
    titles: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> fmt::Result {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(titles).add_rows(rows);
    for column in table.column_iter_mut().take(titles.len() - 1) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    writeln!(f, "\n{}", table.trim_fmt())
}

fn number(value: Option<f64>, digits: usize) -> String {
    value.map_or("-".into(), |value| format!("{value:.digits$}"))
}

fn percent(share: Option<f64>) -> String {
    share.map_or("-".into(), |share| format!("{:.1}%", 100.0 * share))
}

impl GapReport {
    /// The labels that matter.
    fn shown_labels(&self) -> &[Label] {
        if self.labels.len() <= MAX_LABELS {
            return &self.labels;
        }
        let least = self.all.gap_ms.map(|ms| MIN_SHARE * ms);
        let first = self.labels[..MAX_LABELS].iter();
        &self.labels[..first.take_while(|it| it.gaps.gap_ms >= least).count()]
    }

    /// All gaps, then each band, then the labels, which are escaped so that they can't steer a terminal.
    fn rows(&self) -> impl Iterator<Item = (String, &Gaps, Option<f64>)> {
        let bands = self
            .bands
            .iter()
            .map(|band| (format!("{} to {}", band.first, band.last), &band.gaps, None));
        let labels = self.shown_labels().iter().map(|it| {
            let start: String = it.label.chars().take(LABEL_CHARACTERS).collect();
            let cut = (start.len() < it.label.len()).then_some("…");
            let name = format!("{start:?}{}", cut.unwrap_or_default());
            (name, &it.gaps, it.fill)
        });
        let all = ("all".into(), &self.all, None);
        once(all).chain(bands).chain(labels)
    }

    fn write_health(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let health = &self.health;
        writeln!(
            f,
            "{}: {} buffers, {} dropped, {} invalid, sum ÷ union {}, gaps reconcile to {}",
            if self.reliable {
                "Reliable"
            } else {
                "UNRELIABLE"
            },
            health.buffers,
            health.dropped,
            health.invalid,
            number(health.sum_over_union, 6),
            percent(health.reconciliation),
        )?;
        for reason in &health.reasons {
            writeln!(f, "  {reason}")?;
        }
        let error = health
            .clock_error_ms
            .map_or("not stated".into(), |ms| format!("at most {ms:.3} ms"));
        let (wall, busy) = (self.wall_ms, number(self.busy_ms, 1));
        writeln!(
            f,
            "Wall {wall:.1} ms, GPU busy {busy} ms. Error between the clocks: {error}."
        )
    }

    fn write_causes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = if self.all.gap_ms < Some(100.0) { 3 } else { 1 };
        let rows = self.rows().map(|(name, it, fill)| {
            let parts = [
                it.host_late_ms,
                it.driver_ms,
                it.handoff_ms,
                it.requested_idle_ms,
            ];
            let mut row = vec![it.gaps.to_string(), number(it.gap_ms, digits)];
            row.extend(parts.map(|ms| number(ms, digits)));
            row.extend([percent(it.host_ahead_fraction), percent(fill), name]);
            row
        });
        let parts = ["host-late", "driver", "handoff", "requested"];
        let titles = [&["gaps", "gap ms"][..], &parts, &["ahead", "fill", ""]];
        table(f, &titles.concat(), rows)?;
        if self.shown_labels().is_empty() {
            writeln!(f, "No label has 1% of the idle time.")?;
        } else if let more @ 1.. = self.labels.len() - self.shown_labels().len() {
            writeln!(f, "{more} more labels have less idle time.")?;
        }
        if !self.fill_from_spans && self.all.host_late_ms.is_some() {
            writeln!(
                f,
                "With no spans of host work, fill counts the host's waits as work."
            )?;
        }
        Ok(())
    }

    fn write_spread(
        &self,
        f: &mut fmt::Formatter<'_>,
        title: &str,
        figure: fn(&Gaps) -> Option<Summary>,
    ) -> fmt::Result {
        if figure(&self.all).is_none() {
            return Ok(());
        }
        let rows = self.rows().filter_map(|(name, gaps, _)| {
            let it = figure(gaps)?;
            let [mean, median, p90, max] =
                [it.mean, it.median, it.p90, it.max].map(|ms| number(Some(ms), 3));
            Some(vec![it.n.to_string(), mean, median, p90, max, name])
        });
        let title = format!("{title}, ms");
        table(f, &["n", "mean", "median", "p90", "max", &title], rows)
    }
}

/// The verdict first, then health, then the tables. `{:#}` leaves out the spreads of host lead,
/// driver and handoff.
impl fmt::Display for GapReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", self.verdict)?;
        self.write_health(f)?;
        if let Some(bracket) = self.bracket {
            self.write_causes(f)?;
            let ([a, b], [c, d]) = (bracket.ordinary_ms, bracket.rare_ms);
            write!(
                f,
                "Ordinary bubbles: {a:.1} to {b:.1} ms. Rare drains: {c:.1} to {d:.1} ms"
            )?;
            if let Some(ms) = self.labelled_rare_ms {
                write!(f, ", and {ms:.1} ms by their labels")?;
            }
            writeln!(f, ".")?;
        }
        self.write_spread(f, "gap", |gaps| gaps.gap)?;
        if !f.alternate() || self.all.gap.is_none() {
            self.write_spread(f, "host lead", |gaps| gaps.host_lead)?;
            self.write_spread(f, "driver", |gaps| gaps.driver)?;
            self.write_spread(f, "handoff", |gaps| gaps.handoff)?;
        }
        if !f.alternate() && self.all.host_lead.is_some() {
            f.write_str("Host lead and handoff both hold the wait behind earlier work. They cancel, and are no idle time.")?;
        }
        Ok(())
    }
}
