//! hyperfine's CSV and JSON. Its parameters are the knobs, and so is the command where there are several.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use qslice_tune::{Cell, Reading};
use serde::Deserialize;

use super::{
    check_records,
    table::{Importer, SUMMARIES},
};
use crate::sheet::{Sheet, column_name};

const FIGURES: [&str; 6] = ["mean", "median", "user", "system", "min", "max"];
const PARAMETER: &str = "parameter_";

#[derive(Deserialize)]
struct Export {
    results: Vec<Benchmark>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Benchmark {
    command: String,
    stddev: Option<f64>,
    times: Vec<f64>,
    /// A run that a signal ended has none.
    exit_codes: Vec<Option<f64>>,
    parameters: BTreeMap<String, String>,
    #[serde(flatten)]
    others: BTreeMap<String, serde_json::Value>,
}

/// `None` if the text is not hyperfine's.
pub(super) fn parse(text: &str) -> Result<Option<Vec<Benchmark>>> {
    let is_json = text.contains("\"results\":") && text.contains("\"command\":");
    if let Some(start) = text.find('{').filter(|_| is_json) {
        check_records(text.matches("\"command\":").count() - 1)?;
        let export = Export::deserialize(&mut serde_json::Deserializer::from_str(&text[start..]));
        let export = export.context("can't read it as hyperfine's JSON")?;
        return Ok(Some(export.results));
    }
    let Ok(sheet) = Sheet::new(text, &["command", "mean", "stddev", "median"]) else {
        return Ok(None);
    };
    let mut benchmarks = Vec::new();
    sheet.for_each_row(|row| {
        check_records(benchmarks.len())?;
        let mut benchmark = Benchmark::default();
        for (column, name) in sheet.names() {
            match name {
                "command" => benchmark.command = row.text(column).into(),
                "stddev" => benchmark.stddev = row.number(Some(column), 1e99)?,
                _ if FIGURES.contains(&name) => {
                    let figure = row.number(Some(column), 1e99)?;
                    benchmark.others.insert(name.into(), figure.into());
                }
                _ => {
                    if let Some(knob) = name.strip_prefix(PARAMETER) {
                        benchmark
                            .parameters
                            .insert(knob.into(), row.text(column).into());
                    }
                }
            }
        }
        let first = benchmark.command.to_lowercase();
        ensure!(
            !SUMMARIES.contains(&&*first),
            "this row is the {first} of those above it: remove it"
        );
        benchmarks.push(benchmark);
        Ok(())
    })?;
    Ok(Some(benchmarks))
}

/// The command as it was typed, such as `zstd -T{n}`, if that can be told from its runs.
fn template(runs: &[&Benchmark]) -> Option<String> {
    let emptied = |run: &&Benchmark| {
        let parameters = run.parameters.iter().filter(|(_, level)| !level.is_empty());
        parameters.fold(run.command.clone(), |text, (knob, level)| {
            text.replace(level, &format!("{{{knob}}}"))
        })
    };
    let gives = |template: &str, run: &Benchmark| {
        let filled = run
            .parameters
            .iter()
            .fold(template.to_owned(), |text, (knob, level)| {
                text.replace(&format!("{{{knob}}}"), level)
            });
        filled == run.command
    };
    let mut templates = runs.iter().take(8).map(emptied);
    templates.find(|template| runs.iter().all(|run| gives(template, run)))
}

pub(super) fn gather(benchmarks: &[Benchmark], importer: &mut Importer<'_>) -> Result<()> {
    let args = importer.args;
    let figure = args.column.as_deref().map_or("mean".into(), column_name);
    ensure!(
        FIGURES.contains(&&*figure),
        "hyperfine has no figure {figure:?}, only {FIGURES:?}"
    );

    let first = benchmarks
        .first()
        .context("hyperfine's export has no results")?;
    let parameters = first.parameters.keys().map(String::as_str);
    let knobs: Vec<_> = parameters.chain(["command"]).collect();
    importer.add_tool("hyperfine", &figure, true, &knobs)?;
    let is_named = |given: &str, knob: &str| {
        column_name(given).trim_start_matches(PARAMETER) == column_name(knob)
    };
    for given in args.named_knobs() {
        let is_known = knobs.iter().any(|knob| is_named(given, knob));
        ensure!(is_known, "it has no knob {given:?}, only {knobs:?}");
    }
    // hyperfine runs its commands in order for each set of parameters, and exports them with those filled in.
    let (mut seen, mut commands) = (HashMap::<_, usize>::new(), Vec::<Vec<&Benchmark>>::new());
    for benchmark in benchmarks {
        let place = *seen
            .entry(&benchmark.parameters)
            .and_modify(|count| *count += 1)
            .or_default();
        commands.resize(commands.len().max(place + 1), Vec::new());
        commands[place].push(benchmark);
    }
    for (number, runs) in (1..).zip(&commands) {
        let command = template(runs).unwrap_or(format!("command {number}"));
        for run in runs {
            let levels = run.parameters.iter().map(|(knob, level)| (&**knob, level));
            let levels = levels.chain([("command", &command)]);
            let levels = levels.filter(|(knob, _)| args.keeps(|given| is_named(given, knob)));
            let (test, outcome) = (
                format!("{figure} seconds"),
                run.outcome(&figure, args.repeats)?,
            );
            importer.results.push(&test, Cell::new(levels), outcome)?;
        }
    }
    Ok(())
}

impl Benchmark {
    /// Its reading, or why it failed. `repeats` stands in where the export doesn't list the runs.
    fn outcome(&self, figure: &str, repeats: u32) -> Result<Result<Reading, String>> {
        let value = self.others.get(figure).and_then(serde_json::Value::as_f64);
        let value = value.with_context(|| format!("{:?} has no {figure}", self.command))?;
        let runs = match self.times.len() {
            0 => repeats,
            runs => runs as u32,
        };
        let deviation = self.stddev.filter(|_| ["mean", "median"].contains(&figure));
        Ok(match self.exit_codes.iter().find(|it| **it != Some(0.0)) {
            Some(Some(code)) => Err(format!("exit status: {code}")),
            Some(None) => Err("a signal ended it".into()),
            None => Ok(Reading::new(value).spread(deviation.unwrap_or(0.0), runs)),
        })
    }
}
