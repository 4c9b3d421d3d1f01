//! The text that carries learned costs from one process to the next. `docs/commands/formats.md` defines it.

use std::{fmt::Write, num::NonZeroU64};

use qslice_coalesce::SavedCosts;

use crate::Machine;

const VERSION: &str = "1";
/// All numbers are whole, since reading and printing floats would add a tenth to the npm package.
const PICOSECOND: f64 = 1e-12;
/// Four times what the most rows take.
const MOST_BYTES: usize = 4 << 20;

/// Why saved costs were not loaded. The scheduler works without them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CostsError {
    /// The text is something else.
    #[error("these are not saved costs, which begin with \"qslice costs\" and take at most 4 MiB")]
    NotCosts,
    /// The text is in this version of the format, which a later qslice wrote.
    #[error("the costs are in version {0:?} of their format, and this qslice reads version 1")]
    Version(String),
    /// The costs were learned elsewhere.
    #[error("the costs were saved on \"{saved_on}\", and this is \"{running_on}\"")]
    #[non_exhaustive]
    OtherAdapter {
        /// The adapter and driver that the text names.
        saved_on: String,
        /// Those of the scheduler.
        running_on: String,
    },
    /// The last line is missing, or counts other rows than there are.
    #[error("the saved costs are incomplete, as if their file had been cut short")]
    Truncated,
    /// The line with this number can't be read.
    #[error("line {0} of the saved costs is damaged")]
    Damaged(usize),
}

impl Machine {
    /// See [`Scheduler::save_costs`](crate::Scheduler::save_costs). `identity` names the adapter
    /// and the driver.
    pub fn save_costs(&self, identity: &str) -> String {
        write(identity, &self.learned_costs())
    }

    /// See [`Scheduler::load_costs`](crate::Scheduler::load_costs).
    pub fn load_costs(&mut self, identity: &str, text: &str) -> Result<(), CostsError> {
        read(identity, text).map(|costs| self.start_from(costs))
    }
}

/// An identity on one line.
fn one_line(identity: &str) -> String {
    let words = identity.split(|char: char| char.is_whitespace() || char.is_control());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join(" ").chars().take(400).collect()
}

pub(crate) fn write(identity: &str, costs: &SavedCosts) -> String {
    let mut text = format!("qslice costs {VERSION}\nadapter {}\n", one_line(identity));
    let mut rows = costs.rows();
    rows.retain(|&(_, size, _)| size >= 1.0);
    for (kind, size, seconds) in &rows {
        let [size, time] = [*size, seconds / PICOSECOND].map(|it| (it.round() as u64).max(1));
        let _ = writeln!(text, "{kind:016x} {size} {time}");
    }
    text + &format!("end {}\n", rows.len())
}

pub(crate) fn read(identity: &str, text: &str) -> Result<SavedCosts, CostsError> {
    if text.len() > MOST_BYTES {
        return Err(CostsError::NotCosts);
    }
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let mut lines = (1..).zip(lines).filter(|(_, line)| !line.is_empty());
    let version = lines
        .next()
        .and_then(|(_, line)| line.strip_prefix("qslice costs "));
    let version = version.ok_or(CostsError::NotCosts)?;
    if version != VERSION {
        return Err(CostsError::Version(one_line(version)));
    }
    let mut lines: Vec<_> = lines.collect();
    let count = lines
        .pop()
        .and_then(|(_, line)| line.strip_prefix("end ")?.parse().ok());
    let whole = lines
        .split_first()
        .filter(|(_, rows)| Some(rows.len()) == count);
    let (&(number, adapter), rows) = whole.ok_or(CostsError::Truncated)?;
    let adapter = adapter
        .strip_prefix("adapter")
        .ok_or(CostsError::Damaged(number))?;
    let (saved_on, running_on) = (one_line(adapter), one_line(identity));
    if saved_on != running_on.trim_end() {
        return Err(CostsError::OtherAdapter {
            saved_on,
            running_on,
        });
    }
    let mut costs = SavedCosts::default();
    for &(number, row) in rows {
        let (kind, size, seconds) = read_row(row).ok_or(CostsError::Damaged(number))?;
        costs.insert(kind, size, seconds);
    }
    Ok(costs)
}

fn read_row(row: &str) -> Option<(u64, f64, f64)> {
    let mut words = row.split_whitespace();
    let kind = u64::from_str_radix(words.next()?, 16).ok()?;
    let mut number = || Some(words.next()?.parse::<NonZeroU64>().ok()?.get() as f64);
    let row = (kind, number()?, number()? * PICOSECOND);
    words.next().is_none().then_some(row)
}
