//! Reads a sweep as plain CSV, which is also the format that a run saves.

use anyhow::{Context, Result, ensure};
use qslice_tune::{Cell, Reading, Results};

use super::Args;
use crate::sheet::{Sheet, column_name};

pub(super) const LOWER_IS_BETTER: &str = "# lower is better";
pub(super) const WHERE: &str = "# where ";
const TESTS: [&str; 2] = ["model", "test"];
const COUNTERS: [&str; 7] = [
    "round",
    "repeat",
    "rep",
    "repetition",
    "run",
    "trial",
    "sample",
];
const DEVIATIONS: [&str; 4] = ["stddev", "stdev", "std", "sd"];
const SUMMARIES: [&str; 5] = ["total", "totals", "sum", "average", "mean"];
const OTHERS: [&str; 3] = ["failure", "cost", "repeats"];

pub(super) struct Table {
    pub(super) figure: String,
    pub(super) lower_is_better: bool,
    pub(super) constraints: Vec<String>,
}

/// Whether a column of this name has a meaning of its own, and so is no knob.
pub(super) fn is_reserved(name: &str) -> bool {
    [&TESTS[..], &COUNTERS, &DEVIATIONS, &OTHERS]
        .iter()
        .any(|names| names.contains(&name))
}

pub(super) fn read(text: &str, args: &Args, results: &mut Results) -> Result<Table> {
    let sheet = Sheet::of_any_columns(text)?;
    let given = |name: &String| {
        sheet
            .column(&column_name(name))?
            .with_context(|| format!("it has no column {name:?}"))
    };
    let cost = match args.cost.as_ref().filter(|_| args.running.run.is_none()) {
        Some(name) => Some(given(name)?),
        None => sheet.column("cost")?,
    };
    let ignored = args.ignore.iter().map(given).collect::<Result<Vec<_>>>()?;
    let (mut knobs, mut tests, mut deviation) = (Vec::new(), Vec::new(), None);
    for (column, name) in sheet
        .names()
        .filter(|(column, _)| !ignored.contains(column) && Some(*column) != cost)
    {
        sheet.column(name)?;
        match name {
            _ if TESTS.contains(&name) => tests.push(column),
            _ if DEVIATIONS.contains(&name) => deviation = Some(column),
            _ if is_reserved(name) => {}
            _ => knobs.push((column, name)),
        }
    }
    let (figure, name) = knobs
        .pop()
        .filter(|_| !knobs.is_empty())
        .context("it needs a column for a knob, and then one for the figure")?;
    let (failure, repeats) = (sheet.column("failure")?, sheet.column("repeats")?);
    let lower_is_better = sheet.preamble.iter().any(|line| line == LOWER_IS_BETTER);
    let is_time = ["ms", "seconds", "time", "latency"]
        .iter()
        .any(|word| name.split('_').any(|part| part == *word));
    if is_time && !name.contains("per") && !lower_is_better && !args.lower_is_better {
        eprintln!(
            "warning: taking a higher {name} as better: if it is a time, give --lower-is-better"
        );
    }

    let (is_own, mut rows) = (
        sheet
            .preamble
            .iter()
            .any(|line| line.starts_with("# qslice sweep")),
        0,
    );
    sheet.for_each_row(|row| {
        let test: Vec<&str> = tests.iter().map(|&column| row.text(column)).collect();
        let level = |&(column, knob): &(usize, &str)| {
            ensure!(!row.text(column).is_empty(), "{knob} is empty");
            // A spreadsheet may write 512 as 512.0, and 0.5 as 0,5.
            let number = row
                .text(column)
                .contains(['.', ','])
                .then(|| row.within(Some(column), f64::MIN..=f64::MAX).ok())
                .flatten()
                .flatten();
            let number = number.filter(|_| !is_own);
            Ok((
                knob.to_owned(),
                number.map_or_else(|| row.text(column).to_owned(), |number| number.to_string()),
            ))
        };
        let outcome = match (
            failure.map_or("", |column| row.text(column)),
            &*row.text(figure).to_lowercase(),
        ) {
            ("", "") => Err("it has no figure".to_owned()),
            ("", word @ ("failed" | "error" | "oom" | "timeout")) => Err(word.to_owned()),
            ("", _) => {
                let value = row.number(Some(figure), 1e99)?.unwrap_or_default();
                let first = row.text(0).to_lowercase();
                ensure!(
                    is_own || !SUMMARIES.contains(&&*first),
                    "this row is the {first} of those above it: remove it"
                );
                let mut reading = Reading::new(value);
                if let Some(deviation) = row.number(deviation, 1e99)? {
                    reading = reading.spread(
                        deviation,
                        row.count(repeats, 1_000_000)?
                            .map_or(args.repeats, |count| count as u32),
                    );
                }
                Ok(row
                    .within(cost, -1e99..=1e99)?
                    .map_or(reading, |cost| reading.cost(cost)))
            }
            (reason, _) => Err(reason.to_owned()),
        };
        let test = if tests.is_empty() {
            name.to_owned()
        } else {
            test.join(" ")
        };
        rows += 1;
        Ok(results.push(
            &test,
            Cell::new(knobs.iter().map(level).collect::<Result<Vec<_>>>()?),
            outcome,
        )?)
    })?;
    ensure!(rows > 0, "it has a header and no samples");
    let constraints = sheet
        .preamble
        .iter()
        .filter_map(|line| line.strip_prefix(WHERE));
    Ok(Table {
        figure: name.into(),
        lower_is_better,
        constraints: constraints.map(str::to_owned).collect(),
    })
}
