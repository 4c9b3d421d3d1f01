//! The report as text.

use std::fmt;

use crate::{GapReport, Gaps, Summary};

const SHOWN_LABELS: usize = 12;

fn number(value: Option<f64>, digits: usize) -> String {
    value.map_or("-".into(), |value| format!("{value:.digits$}"))
}

fn percent(share: Option<f64>) -> String {
    share.map_or("-".into(), |share| format!("{:.1}%", 100.0 * share))
}

impl GapReport {
    /// All gaps, then each band, then the first labels, which are escaped so that they can't steer a
    /// terminal.
    fn rows(&self) -> impl Iterator<Item = (String, &Gaps, Option<f64>)> {
        let bands = self
            .bands
            .iter()
            .map(|band| (format!("{} to {}", band.first, band.last), &band.gaps, None));
        let labels = self
            .labels
            .iter()
            .take(SHOWN_LABELS)
            .map(|it| (format!("{:?}", it.label), &it.gaps, it.fill));
        [("all".into(), &self.all, None)]
            .into_iter()
            .chain(bands)
            .chain(labels)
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
        health
            .reasons
            .iter()
            .try_for_each(|reason| writeln!(f, "  {reason}"))?;
        let error = health
            .clock_error_ms
            .map_or("not stated".into(), |ms| format!("at most {ms:.3} ms"));
        writeln!(
            f,
            "Wall {:.1} ms, GPU busy {} ms. Error between the clocks: {error}.",
            self.wall_ms,
            number(self.busy_ms, 1)
        )
    }

    fn write_causes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "\n{:>9} {:>11} {:>11} {:>10} {:>10} {:>10} {:>7} {:>7}",
            "gaps", "gap ms", "host-late", "driver", "handoff", "requested", "ahead", "fill"
        )?;
        for (name, it, fill) in self.rows() {
            let [gap, late, driver, handoff, idle] = [
                it.gap_ms,
                it.host_late_ms,
                it.driver_ms,
                it.handoff_ms,
                it.requested_idle_ms,
            ]
            .map(|ms| number(ms, 1));
            let (ahead, fill) = (percent(it.host_ahead_fraction), percent(fill));
            writeln!(
                f,
                "{:>9} {gap:>11} {late:>11} {driver:>10} {handoff:>10} {idle:>10} {ahead:>7} {fill:>7}  {name}",
                it.gaps
            )?;
        }
        if self.labels.len() > SHOWN_LABELS {
            writeln!(
                f,
                "{} more labels have less idle time.",
                self.labels.len() - SHOWN_LABELS
            )?;
        }
        if !self.fill_from_spans {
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
        if figure(&self.all).is_some() {
            writeln!(
                f,
                "\n{:>9} {:>11} {:>11} {:>10} {:>10}  {title}, ms",
                "n", "mean", "median", "p90", "max"
            )?;
        }
        for (name, it) in self
            .rows()
            .filter_map(|(name, gaps, _)| Some((name, figure(gaps)?)))
        {
            writeln!(
                f,
                "{:>9} {:>11.3} {:>11.3} {:>10.3} {:>10.3}  {name}",
                it.n, it.mean, it.median, it.p90, it.max
            )?;
        }
        Ok(())
    }
}

/// Health first, then the tables, then the verdict. `{:#}` leaves out the spreads of host lead,
/// driver and handoff.
impl fmt::Display for GapReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_health(f)?;
        self.write_spread(f, "gap", |gaps| gaps.gap)?;
        if !f.alternate() || self.all.gap.is_none() {
            self.write_spread(f, "host lead", |gaps| gaps.host_lead)?;
            self.write_spread(f, "driver", |gaps| gaps.driver)?;
            self.write_spread(f, "handoff", |gaps| gaps.handoff)?;
        }
        if let Some(bracket) = self.bracket {
            if !f.alternate() {
                writeln!(
                    f,
                    "Host lead and handoff both hold the wait behind earlier work. They cancel, and are no idle time."
                )?;
            }
            self.write_causes(f)?;
            let ([a, b], [c, d]) = (bracket.ordinary_ms, bracket.rare_ms);
            write!(
                f,
                "\nOrdinary bubbles: {a:.1} to {b:.1} ms. Rare drains: {c:.1} to {d:.1} ms"
            )?;
            self.labelled_rare_ms
                .map_or(Ok(()), |ms| write!(f, ", and {ms:.1} ms by their labels"))?;
            f.write_str(".")?;
        }
        write!(f, "\n{}", self.verdict)
    }
}
