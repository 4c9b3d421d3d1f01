//! Reads a sweep from a table in CSV, which is also the format that a run saves, or in Markdown.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use itertools::{Itertools, izip};
use qslice_tune::{Cell, Reading, Results};

use super::{
    Args,
    columns::{Roles, Source, Survey},
    direction,
    numbers::{Spelling, refuse_grouping},
    quantity::{self, Quantity},
};
use crate::sheet::{Row, Sheet, column_name, markdown};

pub(super) const LOWER_IS_BETTER: &str = "# lower is better";
pub(super) const WHERE: &str = "# where ";
pub(super) const SUMMARIES: [&str; 5] = ["total", "totals", "sum", "average", "mean"];
const FAILURES: [&str; 7] = [
    "failed", "fail", "error", "oom", "timeout", "crash", "crashed",
];
const BLANKS: [&str; 6] = ["", "-", "–", "—", "n/a", "na"];

/// What a table says besides its samples.
pub(super) struct Table {
    pub(super) figure: String,
    pub(super) lower_is_better: bool,
    pub(super) constraints: Vec<String>,
    /// The names that its knobs were given.
    pub(super) knobs: Vec<String>,
}

/// Collects the tables of a sweep's files, in any format, and the samples of the file that is being read.
pub(super) struct Importer<'a> {
    pub(super) args: &'a Args,
    pub(super) results: Results,
    pub(super) tables: Vec<Table>,
    /// The unit of the first figure under each heading. Later files' figures are converted to it.
    units: HashMap<Option<String>, String>,
}

impl<'a> Importer<'a> {
    pub(super) fn new(args: &'a Args) -> Self {
        Self {
            args,
            results: Results::new(),
            tables: Vec::new(),
            units: HashMap::new(),
        }
    }

    /// Notes the table of a benchmark tool. Unless a flag says otherwise, lower is better for a time.
    pub(super) fn add_tool(
        &mut self,
        tool: &str,
        figure: &str,
        is_time: bool,
        knobs: &[&str],
    ) -> Result<()> {
        ensure!(self.args.cost.is_none(), "{tool} gives no cost");
        self.tables.push(Table {
            figure: format!("{tool}'s {figure}"),
            lower_is_better: self.args.says_lower_is_better().unwrap_or(is_time),
            constraints: Vec::new(),
            knobs: knobs.iter().map(|&knob| knob.into()).collect(),
        });
        Ok(())
    }

    pub(super) fn read_csv(&mut self, text: &str) -> Result<()> {
        let sheet = Sheet::of_any_columns(text)?;
        let is_own = sheet
            .preamble
            .iter()
            .any(|it| it.starts_with("# qslice sweep"));
        self.read(&sheet, if is_own { Source::Own } else { Source::Csv }, None)
    }

    /// Several tables are taken for different tests. Those without the figure or the knobs are passed over.
    pub(super) fn read_markdown(&mut self, tables: &[markdown::Table]) -> Result<()> {
        let args = self.args;
        let has_figure = |table: &&markdown::Table| match &args.column {
            Some(name) => table.has_column(name),
            None => Survey::new(&table.sheet(&table.text())).has_any_result(),
        };
        let has_knobs =
            |table: &&markdown::Table| args.named_knobs().all(|it| table.has_column(it));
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
        for (number, table) in (1..).zip(&chosen) {
            let heading = table
                .heading
                .clone()
                .filter(|it| headings.insert(it.clone()));
            let heading = heading.unwrap_or(format!("table {number}"));
            let heading = Some(&*heading).filter(|_| chosen.len() > 1);
            self.read(&table.sheet(&table.text()), Source::Markdown, heading)?;
        }
        Ok(())
    }

    fn read(&mut self, sheet: &Sheet<'_>, source: Source, heading: Option<&str>) -> Result<()> {
        let args = self.args;
        let survey = Survey::new(sheet);
        let roles = survey.roles(source, args)?;
        let name = |column: usize| match (source, &sheet.titles[column]) {
            (Source::Markdown, title) => title.clone(),
            (_, title) => column_name(title),
        };
        let figure = name(roles.figure);
        let knobs: Vec<_> = roles.knobs.iter().map(|&it| name(it)).collect();
        let unit = match survey.quantities(roles.figure).next() {
            Some(first) => self
                .units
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
        let only_test = match unit {
            "" => figure.clone(),
            _ => format!("{figure}, in {unit}"),
        };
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
            if (0..sheet.titles.len()).all(|it| row.text(it).chars().all(|it| "-–—".contains(it)))
            {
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
            let test = match (heading, &parts[..]) {
                (None, []) => only_test.clone(),
                _ => heading
                    .into_iter()
                    .chain(parts.iter().map(|it| &**it))
                    .join(" "),
            };
            let mut levels = Vec::new();
            for (&column, knob, spelling) in izip!(&roles.knobs, &knobs, &spellings) {
                let text = row.text(column);
                ensure!(
                    !text.is_empty(),
                    "{knob} is empty, and a knob needs a level. {}",
                    survey.advice()
                );
                levels.push((knob, spelling.map_or(text.into(), |it| it.level(text))));
            }
            let word = row.text(roles.figure).to_lowercase();
            let outcome = match (row.optional(failure), &*word) {
                ("", word) if BLANKS.contains(&word) => Err("it has no figure".to_owned()),
                ("", word) if FAILURES.contains(&word) => Err(word.to_owned()),
                ("", _) => Ok(reader.reading(row, &figure)?),
                (reason, _) => Err(reason.to_owned()),
            };
            rows += 1;
            Ok(self.results.push(&test, Cell::new(levels), outcome)?)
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
        let preamble = sheet.preamble.iter();
        let constraints = preamble.filter_map(|line| line.strip_prefix(WHERE));
        self.tables.push(Table {
            figure: column_name(&figure),
            lower_is_better,
            constraints: constraints.map_into().collect(),
            knobs,
        });
        Ok(())
    }
}

/// Reads the figure of a row.
struct Reader<'a> {
    roles: &'a Roles,
    source: Source,
    /// The unit of the first figure.
    unit: &'a str,
    /// The column of the repeats, and their number where there is no such column.
    repeats: (Option<usize>, u32),
}

impl Reader<'_> {
    fn reading(&self, row: &Row<'_>, name: &str) -> Result<Reading> {
        let (roles, text) = (self.roles, row.text(self.roles.figure));
        let quantity = Quantity::split(text)
            .with_context(|| format!("{name} is {text:?}, which is not a plain number"))?;
        let number = |text| row.parse(roles.figure, text, 0.0..=1e99);
        let value = (quantity.leading + number(quantity.value)?)
            * quantity::factor(quantity.unit, self.unit)?;
        let first = row.text(0).to_lowercase();
        ensure!(
            self.source == Source::Own || !SUMMARIES.contains(&&*first),
            "this row is the {first} of those above it: remove it"
        );
        let in_column = Quantity::split(row.optional(roles.deviation));
        let in_column = in_column
            .map(|it| (it.value, it.unit))
            .filter(|(_, unit)| !unit.is_empty());
        let deviation = match quantity.deviation.or(in_column) {
            Some((text, "%")) if self.unit != "%" => Some(value * number(text)? / 100.0),
            Some((text, unit)) => Some(number(text)? * quantity::factor(unit, self.unit)?),
            None => row.number(roles.deviation, 1e99)?,
        };
        let mut reading = Reading::new(value);
        if let Some(deviation) = deviation {
            let repeats = row.count(self.repeats.0, 1_000_000)?;
            let repeats = repeats.map_or(self.repeats.1, |count| count as u32);
            reading = reading.spread(deviation, repeats);
        }
        let cost = row.within(roles.cost, -1e99..=1e99)?;
        Ok(cost.map_or(reading, |cost| reading.cost(cost)))
    }
}
