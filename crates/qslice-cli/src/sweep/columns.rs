//! Says which column of a table is the figure and which are the knobs, or refuses where that is in doubt.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use itertools::Itertools;

use super::{Args, direction::is_time, quantity::Quantity, sources::FILE};
use crate::sheet::{Sheet, column_name};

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
const OTHERS: [&str; 3] = ["failure", "cost", "repeats"];
/// Words in the title of a result, besides those of a time.
const RESULTS: [&str; 19] = [
    "speed",
    "throughput",
    "tps",
    "fps",
    "qps",
    "gflops",
    "tflops",
    "bandwidth",
    "score",
    "mean",
    "median",
    "avg",
    "figure",
    "result",
    "speedup",
    "change",
    "relative",
    "ratio",
    "delta",
];
/// Words in the title of a column that is neither a result nor, as a rule, a knob.
const BOOKKEEPING: [&str; 8] = [
    "index",
    "id",
    "run",
    "iteration",
    "seed",
    "date",
    "timestamp",
    "commit",
];
/// The rows that are looked at.
const SURVEYED: usize = 2000;

/// Whether a column of this name has a meaning of its own, and so is no knob.
pub(super) fn is_reserved(name: &str) -> bool {
    [&TESTS[..], &COUNTERS, &DEVIATIONS, &OTHERS]
        .iter()
        .any(|names| names.contains(&name))
}

/// Where a table came from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    /// A sweep saved it.
    Own,
    Csv,
    Markdown,
}

pub(super) struct Roles {
    pub(super) figure: usize,
    pub(super) knobs: Vec<usize>,
    /// The cells of these columns together name a row's test.
    pub(super) tests: Vec<usize>,
    pub(super) deviation: Option<usize>,
    pub(super) cost: Option<usize>,
}

/// The first rows of a table.
pub(super) struct Survey<'a> {
    sheet: &'a Sheet<'a>,
    rows: Vec<Vec<String>>,
}

impl<'a> Survey<'a> {
    pub(super) fn new(sheet: &'a Sheet<'a>) -> Self {
        let mut rows = Vec::new();
        // A bad row is reported when the table is read.
        let _ = sheet.for_each_row(|row| {
            let cells = (0..sheet.titles.len()).map(|column| row.text(column).into());
            rows.push(cells.collect());
            ensure!(rows.len() < SURVEYED);
            Ok(())
        });
        Self { sheet, rows }
    }

    pub(super) fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.rows.iter().map(move |row| &*row[column])
    }

    pub(super) fn quantities(&self, column: usize) -> impl Iterator<Item = Quantity<'_>> {
        self.cells(column).filter_map(Quantity::split)
    }

    fn has_word(&self, column: usize, words: &[&str]) -> bool {
        let title = self.sheet.titles[column].to_lowercase();
        title
            .split(|it: char| !it.is_alphanumeric())
            .any(|word| words.contains(&word))
    }

    fn has_numbers(&self, column: usize) -> bool {
        self.rows.is_empty() || self.quantities(column).next().is_some()
    }

    fn is_named_as_result(&self, column: usize) -> bool {
        let title = self.sheet.titles[column].to_lowercase();
        let rates = ["/s", "per_s", "per s", "tok_s"];
        let is_rate = rates.iter().any(|part| title.contains(part));
        self.has_numbers(column)
            && (is_rate || is_time(&self.sheet.titles[column]) || self.has_word(column, &RESULTS))
    }

    /// People choose round numbers and come back to them, and measurements do neither.
    fn looks_measured(&self, column: usize) -> bool {
        let is_round = |it: &Quantity<'_>| {
            let digits = it.value.replace(['.', ',', '+', '-'], "");
            let is_binary = it.value.parse().is_ok_and(|it: u64| it.is_multiple_of(16));
            it.deviation.is_none() && (is_binary || digits.trim_matches('0').len() <= 2)
        };
        let count = self.quantities(column).count();
        let distinct = self.cells(column).collect::<HashSet<_>>().len();
        2 * count > self.rows.len()
            && 2 * distinct > count
            && self.quantities(column).any(|it| !is_round(&it))
    }

    pub(super) fn has_any_result(&self) -> bool {
        (0..self.sheet.titles.len())
            .any(|it| self.looks_measured(it) || self.is_named_as_result(it))
    }

    fn titles(&self, columns: impl IntoIterator<Item = usize>) -> String {
        let titles = columns
            .into_iter()
            .map(|column| format!("{:?}", self.sheet.titles[column]));
        titles.take(100).join(", ")
    }

    pub(super) fn advice(&self) -> String {
        let columns = self.titles(self.sheet.names().map(|(column, _)| column));
        format!(
            "Name the figure with --column, and each knob with --knob. The columns are {columns}"
        )
    }

    fn find(&self, name: &str) -> Result<usize> {
        let column = self.sheet.column(&column_name(name))?;
        column.with_context(|| format!("it has no column {name:?}. {}", self.advice()))
    }

    /// The last free column, unless another could be the figure as well.
    fn figure(&self, free: &[usize]) -> Result<usize> {
        let (&last, others) = free
            .split_last()
            .with_context(|| format!("it has no column for a figure. {}", self.advice()))?;
        let (is_named, is_measured) = (self.is_named_as_result(last), self.looks_measured(last));
        let is_rival = |&column: &usize| match (
            self.is_named_as_result(column),
            self.looks_measured(column),
        ) {
            // One of two columns must be the knob.
            (true, true) => others.len() > 1 || !(is_named && is_measured),
            _ if is_named => false,
            (true, false) => !is_measured,
            (false, true) => !is_measured || column != others[0],
            (false, false) => false,
        };
        let rivals: Vec<_> = others.iter().copied().filter(is_rival).collect();
        let is_possible =
            is_named || (self.has_numbers(last) && !self.has_word(last, &BOOKKEEPING));
        let (title, advice) = (self.titles([last]), self.advice());
        ensure!(
            is_possible,
            "the last column, {title}, seems to be no figure. {advice}"
        );
        ensure!(
            rivals.is_empty(),
            "the figure could be {} or {title}. {advice}",
            self.titles(rivals)
        );
        Ok(last)
    }

    /// For llama-batched-bench's table, gives the figure, the knob, and the columns that say what was run.
    fn batched_bench(&self) -> Option<(usize, usize, [usize; 2])> {
        let [figure, knob, prompt, generated, _] =
            ["S t/s", "B", "PP", "TG", "N_KV"].map(|name| self.find(name).ok());
        Some((figure?, knob?, [prompt?, generated?]))
    }

    /// For hyperfine's Markdown, gives the figure and the knob.
    fn hyperfine(&self) -> Option<(usize, usize)> {
        let starts = ["Command", "Mean [", "Min [", "Max [", "Relative"];
        let titles = &self.sheet.titles;
        let is_its = titles.len() == starts.len()
            && titles
                .iter()
                .zip(starts)
                .all(|(it, start)| it.starts_with(start));
        is_its.then_some((1, 0))
    }

    /// Whether two rows differ in one knob alone.
    fn has_comparison(&self, knobs: &[usize]) -> bool {
        let settings = |left_out: Option<&usize>| {
            let kept = || knobs.iter().filter(|it| Some(*it) != left_out);
            let setting = |row: &Vec<String>| kept().map(|&it| row[it].clone()).collect_vec();
            self.rows.iter().map(setting).unique().count()
        };
        let all = settings(None);
        all < 2 || knobs.iter().any(|knob| settings(Some(knob)) < all)
    }

    pub(super) fn roles(&self, source: Source, args: &Args) -> Result<Roles> {
        let (sheet, is_own) = (self.sheet, source == Source::Own);
        let find_all = |names: &[String]| {
            names
                .iter()
                .filter(|name| *name != FILE || self.find(name).is_ok())
                .map(|name| self.find(name))
                .collect::<Result<Vec<_>>>()
        };
        let (mut knobs, ignored) = (find_all(&args.knobs)?, find_all(&args.ignore)?);
        let figure = args.column.as_deref().map(|name| self.find(name));
        let mut figure = figure.transpose()?;
        let cost = match args.cost.as_ref().filter(|_| args.running.run.is_none()) {
            Some(name) => Some(self.find(name)?),
            None => sheet.column("cost")?,
        };
        ensure!(
            figure.is_none_or(|it| !knobs.contains(&it)),
            "the figure's column can't be a knob too"
        );
        let (mut free, mut tests, mut deviation) = (Vec::new(), Vec::new(), None);
        if let Some((usual, knob, work)) = self.batched_bench() {
            figure.get_or_insert(usual);
            knobs.extend(knobs.is_empty().then_some(knob));
            tests.extend(work.into_iter().chain([knob]));
            tests.retain(|it| !knobs.contains(it) && !ignored.contains(it));
        }
        if let Some((mean, command)) = self.hyperfine() {
            figure.get_or_insert(mean);
            knobs.extend(knobs.is_empty().then_some(command));
        }
        let is_taken = |column: usize| {
            ignored.contains(&column)
                || knobs.contains(&column)
                || [cost, figure].contains(&Some(column))
        };
        for (column, name) in sheet.names().filter(|(column, _)| !is_taken(*column)) {
            sheet.column(name)?;
            match name {
                _ if TESTS.contains(&name) => tests.push(column),
                _ if DEVIATIONS.contains(&name) => deviation = Some(column),
                _ if is_reserved(name) => {}
                _ => free.push(column),
            }
        }
        let figure = match figure.or(free.last().copied().filter(|_| is_own)) {
            Some(figure) => figure,
            None => self.figure(&free)?,
        };
        let is_result = |&column: &usize| {
            !is_own && self.is_named_as_result(column) && self.looks_measured(column)
        };
        free.retain(|&it| it != figure);
        let (results, free): (Vec<_>, Vec<_>) = free.into_iter().partition(is_result);
        if knobs.is_empty() {
            // Where only the model varies, that is what is compared.
            knobs = if free.is_empty() {
                std::mem::take(&mut tests)
            } else {
                free
            };
            ensure!(
                !knobs.is_empty(),
                "it needs a column for a knob, and one for the figure. {}",
                self.advice()
            );
            if !is_own && !self.has_comparison(&knobs) {
                let (titles, advice) = (self.titles(knobs.clone()), self.advice());
                let problem = format!(
                    "no two rows differ in just one of {titles}, so some may be no knobs. {advice}"
                );
                // In plain CSV the columns say what is meant, and the verdict is then inconclusive.
                let is_plain = source == Source::Csv && args.column.is_none();
                ensure!(is_plain || args.files.len() > 1, problem);
                tell!("warning: {problem}");
            }
            if !results.is_empty() {
                let titles = self.titles(results.clone());
                tell!("warning: taking {titles} for other results, and not for knobs");
            }
        }
        // Beside other results, a column of deviations may be theirs.
        Ok(Roles {
            figure,
            knobs,
            tests,
            deviation: deviation.filter(|_| results.is_empty()),
            cost,
        })
    }
}
