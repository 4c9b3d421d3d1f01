//! Reads a sweep from a table in CSV, which is also the format that a run saves, or in Markdown.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use qslice_tune::{Cell, Reading, Results};

use super::{
    Args,
    columns::{Roles, Source, Survey},
    direction,
    numbers::{Spelling, refuse_grouping},
    quantity::{self, Quantity},
    sources::FILE,
};
use crate::sheet::{Row, Sheet, column_name, markdown};

pub(super) const LOWER_IS_BETTER: &str = "# lower is better";
pub(super) const WHERE: &str = "# where ";
pub(super) const SUMMARIES: [&str; 5] = ["total", "totals", "sum", "average", "mean"];
const FAILURES: [&str; 7] = [
    "failed", "fail", "error", "oom", "timeout", "crash", "crashed",
];
const BLANKS: [&str; 6] = ["", "-", "–", "—", "n/a", "na"];

/// What a file says besides its samples.
#[derive(Default)]
pub(super) struct Table {
    pub(super) figure: String,
    pub(super) lower_is_better: bool,
    pub(super) constraints: Vec<String>,
    /// The names that its knobs were given.
    pub(super) knobs: Vec<String>,
}

/// The unit of the first figure under each heading. Later files' figures are converted to it.
pub(super) type Units = HashMap<Option<String>, String>;

pub(super) fn read_csv(
    text: &str,
    args: &Args,
    units: &mut Units,
    results: &mut Results,
) -> Result<Table> {
    let sheet = Sheet::of_any_columns(text)?;
    let is_own = sheet
        .preamble
        .iter()
        .any(|line| line.starts_with("# qslice sweep"));
    read(
        &sheet,
        if is_own { Source::Own } else { Source::Csv },
        None,
        args,
        units,
        results,
    )
}

/// Several tables are taken for different tests. Those without the figure or the knobs are passed over.
pub(super) fn read_markdown(
    tables: &[markdown::Table],
    args: &Args,
    units: &mut Units,
    results: &mut Results,
) -> Result<Vec<Table>> {
    let has_figure = |table: &&markdown::Table| match &args.column {
        Some(name) => table.has_column(name),
        None => Survey::new(&table.sheet(&table.text())).has_any_result(),
    };
    let has_knobs = |table: &&markdown::Table| {
        args.knobs
            .iter()
            .all(|it| it == FILE || table.has_column(it))
    };
    let mut chosen: Vec<_> = tables.iter().filter(has_figure).collect();
    if chosen.iter().any(has_knobs) {
        chosen.retain(has_knobs);
    }
    if chosen.is_empty() {
        chosen.extend(tables.first());
    } else if chosen.len() < tables.len() {
        tell!(
            "warning: {} of {} tables are left out, since they lack the figure or a knob",
            tables.len() - chosen.len(),
            tables.len()
        );
    }
    let mut headings = HashSet::new();
    let read_one = |(number, table): (usize, &&markdown::Table)| {
        let heading = table
            .heading
            .clone()
            .filter(|it| headings.insert(it.clone()));
        let heading = heading.unwrap_or(format!("table {number}"));
        read(
            &table.sheet(&table.text()),
            Source::Markdown,
            Some(&*heading).filter(|_| chosen.len() > 1),
            args,
            units,
            results,
        )
    };
    (1..).zip(&chosen).map(read_one).collect()
}

fn read(
    sheet: &Sheet<'_>,
    source: Source,
    heading: Option<&str>,
    args: &Args,
    units: &mut Units,
    results: &mut Results,
) -> Result<Table> {
    let survey = Survey::new(sheet);
    let roles = survey.roles(source, args)?;
    let name = |column: usize| match (source, &sheet.titles[column]) {
        (Source::Markdown, title) => title.clone(),
        (_, title) => column_name(title),
    };
    let (figure, knobs) = (
        name(roles.figure),
        roles.knobs.iter().map(|&it| name(it)).collect::<Vec<_>>(),
    );
    let unit = match survey.quantities(roles.figure).next() {
        Some(first) => units
            .entry(heading.map(String::from))
            .or_insert_with(|| first.unit.into()),
        None => "",
    };
    // A sweep's own file has each level as it was given, and plain figures.
    let mut spellings = vec![None; knobs.len()];
    if source != Source::Own {
        refuse_grouping(sheet, &survey, roles.figure, '.')?;
        refuse_grouping(sheet, &survey, roles.figure, ',')?;
    }
    if source == Source::Csv {
        for (spelling, &column) in spellings.iter_mut().zip(&roles.knobs) {
            *spelling = Some(Spelling::of(sheet, &survey, column)?);
        }
    }
    let in_unit = (!unit.is_empty()).then(|| format!(", in {unit}"));
    let reader = Reader {
        roles: &roles,
        source,
        unit,
        repeats: (sheet.column("repeats")?, args.repeats),
    };
    let (failure, mut rows) = (sheet.column("failure")?, 0);
    let mut parts = vec![String::new(); roles.tests.len()];
    sheet.for_each_row(|row| {
        // A row of dashes parts other rows. As a level, a dash would hide the order of the numbers.
        if (0..sheet.titles.len()).all(|it| row.text(it).chars().all(|it| "-–—".contains(it))) {
            return Ok(());
        }
        for (&column, part) in roles.tests.iter().zip(&mut parts) {
            match (source, row.text(column)) {
                // People leave a cell empty where it is the same as above.
                (Source::Markdown, "") => {}
                // A number alone would say nothing.
                (Source::Markdown, text) if text.parse::<f64>().is_ok() => {
                    *part = format!("{}={text}", name(column))
                }
                (_, text) => *part = text.into(),
            }
        }
        let mut test: Vec<_> = heading
            .map(String::from)
            .into_iter()
            .chain(parts.clone())
            .collect();
        test.extend(
            test.is_empty()
                .then(|| format!("{figure}{}", in_unit.as_deref().unwrap_or_default())),
        );
        let level = |((&column, knob), spelling): ((&usize, &String), &Option<Spelling>)| {
            let text = row.text(column);
            ensure!(
                !text.is_empty(),
                "{knob} is empty, and a knob needs a level. {}",
                survey.advice()
            );
            Ok((
                knob.clone(),
                spelling.map_or_else(|| text.to_owned(), |it| it.level(text)),
            ))
        };
        let cell = Cell::new(
            roles
                .knobs
                .iter()
                .zip(&knobs)
                .zip(&spellings)
                .map(level)
                .collect::<Result<Vec<_>>>()?,
        );
        let outcome = match (
            failure.map_or("", |column| row.text(column)),
            &*row.text(roles.figure).to_lowercase(),
        ) {
            ("", word) if BLANKS.contains(&word) => Err("it has no figure".to_owned()),
            ("", word) if FAILURES.contains(&word) => Err(word.to_owned()),
            ("", _) => Ok(reader.reading(row, &figure)?),
            (reason, _) => Err(reason.to_owned()),
        };
        rows += 1;
        Ok(results.push(&test.join(" "), cell, outcome)?)
    })?;
    ensure!(rows > 0, "it has a header and no samples");

    let title = &sheet.titles[roles.figure];
    let is_marked = sheet.preamble.iter().any(|line| line == LOWER_IS_BETTER);
    let lower_is_better = args
        .says_lower_is_better()
        .or((is_marked || source == Source::Own).then_some(is_marked))
        .or_else(|| direction::is_lower_better(title, unit))
        .with_context(|| {
            format!("{title:?} doesn't show which way is better: give --lower-is-better or --higher-is-better")
        })?;
    let constraints = sheet
        .preamble
        .iter()
        .filter_map(|line| line.strip_prefix(WHERE));
    Ok(Table {
        figure: column_name(&figure),
        lower_is_better,
        constraints: constraints.map(str::to_owned).collect(),
        knobs,
    })
}

struct Reader<'a> {
    roles: &'a Roles,
    source: Source,
    /// That of the first figure.
    unit: &'a str,
    /// Their column, and their number without one.
    repeats: (Option<usize>, u32),
}

impl Reader<'_> {
    fn reading(&self, row: &Row<'_>, name: &str) -> Result<Reading> {
        let (
            Roles {
                figure,
                deviation,
                cost,
                ..
            },
            text,
        ) = (self.roles, row.text(self.roles.figure));
        let quantity = Quantity::split(text)
            .with_context(|| format!("{name} is {text:?}, which is not a plain number"))?;
        let number = |text| row.parse(*figure, text, 0.0..=1e99);
        let value = (quantity.leading + number(quantity.value)?)
            * quantity::factor(quantity.unit, self.unit)?;
        let first = row.text(0).to_lowercase();
        ensure!(
            self.source == Source::Own || !SUMMARIES.contains(&&*first),
            "this row is the {first} of those above it: remove it"
        );
        let in_column = deviation.and_then(|column| Quantity::split(row.text(column)));
        let in_column = in_column
            .map(|it| (it.value, it.unit))
            .filter(|(_, unit)| !unit.is_empty());
        let deviation = match quantity.deviation.or(in_column) {
            Some((text, "%")) if self.unit != "%" => Some(value * number(text)? / 100.0),
            Some((text, unit)) => Some(number(text)? * quantity::factor(unit, self.unit)?),
            None => row.number(*deviation, 1e99)?,
        };
        let mut reading = Reading::new(value);
        if let Some(deviation) = deviation {
            let repeats = row.count(self.repeats.0, 1_000_000)?;
            reading = reading.spread(
                deviation,
                repeats.map_or(self.repeats.1, |count| count as u32),
            );
        }
        Ok(row
            .within(*cost, -1e99..=1e99)?
            .map_or(reading, |cost| reading.cost(cost)))
    }
}
