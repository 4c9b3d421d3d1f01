//! hyperfine's CSV and JSON. Its parameters are the knobs, and so is the command where there are several.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use qslice_tune::{Cell, Reading, Results};
use serde::Deserialize;

use super::{
    Args, check_records,
    sources::FILE,
    table::{SUMMARIES, Table},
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
    if let Some(start) = text
        .find('{')
        .filter(|_| text.contains("\"results\":") && text.contains("\"command\":"))
    {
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
                _ if FIGURES.contains(&name) => drop(
                    benchmark
                        .others
                        .insert(name.into(), row.number(Some(column), 1e99)?.into()),
                ),
                _ => benchmark.parameters.extend(
                    name.strip_prefix(PARAMETER)
                        .map(|it| (it.into(), row.text(column).into())),
                ),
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
        run.command
            == run
                .parameters
                .iter()
                .fold(template.to_owned(), |text, (knob, level)| {
                    text.replace(&format!("{{{knob}}}"), level)
                })
    };
    runs.iter()
        .take(8)
        .map(emptied)
        .find(|template| runs.iter().all(|run| gives(template, run)))
}

pub(super) fn gather(
    benchmarks: &[Benchmark],
    args: &Args,
    results: &mut Results,
) -> Result<Table> {
    let figure = args.column.as_deref().map_or("mean".into(), column_name);
    ensure!(
        FIGURES.contains(&&*figure),
        "hyperfine has no figure {figure:?}, only {FIGURES:?}"
    );
    ensure!(args.cost.is_none(), "hyperfine gives no cost");
    let first = benchmarks
        .first()
        .context("hyperfine's export has no results")?;
    let knobs: Vec<String> = first
        .parameters
        .keys()
        .cloned()
        .chain(["command".into()])
        .collect();
    let is_named = |given: &str, knob: &str| {
        column_name(given).trim_start_matches(PARAMETER) == column_name(knob)
    };
    if let Some(unknown) = args
        .knobs
        .iter()
        .find(|given| *given != FILE && !knobs.iter().any(|knob| is_named(given, knob)))
    {
        anyhow::bail!("it has no knob {unknown:?}, only {knobs:?}");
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
    let names: Vec<_> = (1..)
        .zip(&commands)
        .map(|(number, runs)| template(runs).unwrap_or(format!("command {number}")))
        .collect();
    for (benchmark, name) in commands
        .iter()
        .zip(&names)
        .flat_map(|(runs, name)| runs.iter().map(move |run| (run, name)))
    {
        let levels = benchmark
            .parameters
            .iter()
            .map(|(knob, level)| (&**knob, &**level))
            .chain([("command", &**name)]);
        let cell = Cell::new(levels.filter(|(knob, _)| args.keeps(|given| is_named(given, knob))));
        let value = benchmark
            .others
            .get(&figure)
            .and_then(serde_json::Value::as_f64);
        let value = value.with_context(|| format!("{:?} has no {figure}", benchmark.command))?;
        let runs = if benchmark.times.is_empty() {
            args.repeats
        } else {
            benchmark.times.len() as u32
        };
        let deviation = benchmark
            .stddev
            .filter(|_| ["mean", "median"].contains(&&*figure));
        let outcome = match benchmark.exit_codes.iter().find(|code| **code != Some(0.0)) {
            Some(code) => Err(code.map_or("a signal ended it".into(), |code| {
                format!("exit status: {code}")
            })),
            None => Ok(Reading::new(value).spread(deviation.unwrap_or(0.0), runs)),
        };
        results.push(&format!("{figure} seconds"), cell, outcome)?;
    }
    Ok(Table {
        figure: format!("hyperfine's {figure}"),
        lower_is_better: !args.higher_is_better,
        knobs,
        ..Table::default()
    })
}
