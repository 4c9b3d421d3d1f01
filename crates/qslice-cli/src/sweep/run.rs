//! Runs a grid through a shell command, and saves each sample as it comes.

use std::{io::Write, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use qslice_tune::{Cell, Grid, Results};
use regex_lite::Regex;

use super::{assignment, columns, direction, llama, saved, template};
use crate::{
    command::{self, Stdout},
    figure::{Figure, last_number, last_number_in_line},
    interrupt,
    sheet::column_name,
    text::plain,
    time,
};

#[derive(clap::Args)]
#[group(id = "running")]
pub(super) struct Args {
    /// A shell command, with {KNOB} for each level
    #[arg(long, value_name = "COMMAND", requires = "grid")]
    pub(super) run: Option<String>,
    /// A knob and its levels. Repeat it. Write a comma within a level as \,
    #[arg(long, value_name = "KNOB=A,B", value_parser = assignment, requires = "run")]
    pub(super) grid: Vec<(String, String)>,
    /// How often each cell runs
    #[arg(long, value_name = "N", default_value_t = 3)]
    rounds: usize,
    /// The seed of the order of runs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// stdout: llama-bench's rows, or else the last number printed. wall: the time, where lower is better
    #[arg(long, default_value = "stdout")]
    pub(super) figure: Figure,
    /// A run that takes longer is ended, and its cell has failed
    #[arg(long, value_name = "TIME", default_value = "10min", value_parser = time::parse)]
    timeout: Duration,
    /// Where samples are saved, and resumed from [default: sweep-HASH.csv, named after the command]
    #[arg(long, value_name = "FILE.csv", requires = "run")]
    out: Option<PathBuf>,
}

fn grid(line: &str, args: &super::Args) -> Result<Grid> {
    let mut grid = Grid::new();
    for (name, levels) in &args.running.grid {
        let is_plain =
            *name == column_name(name) && name.chars().all(|it| it.is_alphanumeric() || it == '_');
        ensure!(
            is_plain,
            "the knob {name:?} needs a name of small letters, digits and underscores"
        );
        ensure!(
            !columns::is_reserved(name) && name != "figure",
            "{name} is a column of the results: give the knob another name"
        );
        let levels = levels.replace("\\,", "\0");
        let levels = levels.split(',').map(|it| it.trim().replace('\0', ","));
        grid = grid.knob(name, levels)?;
    }
    for (name, _) in &args.running.grid {
        ensure!(
            line.contains(&format!("{{{name}}}")),
            "the command doesn't use {{{name}}}"
        );
    }
    for (knob, level) in &args.current {
        ensure!(
            grid.cells().any(|cell| cell.level(knob) == Some(level)),
            "the grid has no {knob}={level}"
        );
    }
    for comparison in &args.constraints {
        grid = grid.require(comparison)?;
    }
    Ok(grid)
}

struct Measured {
    /// Each test's name and figure.
    figures: Vec<(String, f64)>,
    cost: Option<f64>,
    /// The printed figure with the words around it, if those show that lower is better.
    time: Option<String>,
}

fn measure(line: &str, cell: &Cell, args: &super::Args) -> Result<Measured> {
    let is_printed = args.running.figure == Figure::Stdout || args.cost.is_some();
    let wanted = if is_printed {
        Stdout::Tail
    } else {
        Stdout::Nothing
    };
    let finished = command::run(template::fill(line, cell)?, args.running.timeout, wanted)?;
    let (mut output, mut cost, mut time) = (finished.stdout, None, None);
    if let Some(name) = &args.cost {
        let word = regex_lite::escape(name);
        let pattern = Regex::new(&format!(r"{word}\s*[=:]?\s*(-?\d\S*)"))?;
        let found = pattern.captures_iter(&output).last();
        let found = found.with_context(|| format!("it printed no number after {name}"))?;
        cost = Some(last_number(&found[1])?).filter(|cost| cost.abs() < 1e99);
        output = pattern.replace_all(&output, "").into_owned();
    }
    let figures = if args.running.figure == Figure::Wall {
        vec![("wall ms".into(), finished.wall.as_secs_f64() * 1e3)]
    } else if let Some(rows) = llama::read(&output, &|_| ())? {
        llama::figures(&rows)
    } else {
        let (before, figure, after) = last_number_in_line(&output)?;
        let label = before.rsplit([',', ';', '|']).next().unwrap_or_default();
        let unit = after.split_whitespace().next().unwrap_or_default();
        let unit = unit.trim_end_matches(['.', ',', ')']);
        // A rate may be spelt out, as in "tokens per second".
        let is_lower =
            direction::is_lower_better(after, unit).or(direction::is_lower_better(label, unit));
        time = (is_lower == Some(true)).then(|| format!("{label}{figure}{after}"));
        vec![("figure".into(), figure)]
    };
    for (_, figure) in &figures {
        ensure!(
            (1e-99..1e99).contains(figure),
            "its figure is {figure}, and not a positive number"
        );
    }
    Ok(Measured {
        figures,
        cost,
        time,
    })
}

/// Gives the file that has the samples.
pub(super) fn sweep(line: &str, args: &super::Args) -> Result<PathBuf> {
    let (running, grid) = (&args.running, grid(line, args)?);
    // A grid or a command that can't run is refused before the file is made.
    if let Some((_, cell)) = grid
        .plan(running.rounds, running.seed, &Results::new())?
        .first()
    {
        template::fill(line, cell)?;
    }
    let head = saved::head(line, args)?;
    let named = || format!("sweep-{:.8}.csv", qslice_bits::sha256(&head)).into();
    let path = running.out.clone().unwrap_or_else(named);
    let name = path.display();
    crate::outputs::check(&[], &[&Some(path.clone()), &args.plot])?;
    let (mut file, done) = saved::open(&path, &head, args).context(name.to_string())?;
    let plan = grid.plan(running.rounds, running.seed, &done)?;
    match plan.len() {
        0 => tell!(
            "{name} has all the samples already, and failed cells are not retried. Delete it to measure again."
        ),
        runs => tell!("{runs} runs to go. Samples are saved in {name}."),
    }

    interrupt::catch()?;
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len}, {eta} left: {wide_msg}")?;
    let bar = ProgressBar::new(plan.len() as u64).with_style(style);
    let mut failed = Vec::new();
    for (round, cell) in bar.wrap_iter(plan.iter()) {
        if failed.contains(&cell) {
            continue;
        }
        bar.set_message(cell.to_string());
        let outcome = measure(line, cell, args);
        if outcome.is_err() && interrupt::is_interrupted() {
            bar.suspend(|| tell!("Interrupted. The same command goes on from here."));
            break;
        }
        let row = |test: &str, last: [&str; 3]| {
            let mut row = vec![(round + 1).to_string(), test.into()];
            row.extend(cell.levels().map(|it| it.1).chain(last).map(String::from));
            row
        };
        let rows: Vec<Vec<String>> = match outcome {
            // The file's head already says that higher is better.
            Ok(Measured {
                time: Some(text), ..
            }) if args.says_lower_is_better().is_none() => {
                bar.finish_and_clear();
                if file.metadata()?.len() == head.len() as u64 {
                    file.set_len(0)?;
                }
                bail!(
                    "the command printed {:?}, which looks like a time or a cost: give --lower-is-better or --higher-is-better",
                    text.trim()
                );
            }
            Ok(Measured { figures, cost, .. }) => {
                let cost = cost.map(|cost| cost.to_string()).unwrap_or_default();
                let row =
                    |(test, figure): &(String, f64)| row(test, [&cost, "", &figure.to_string()]);
                figures.iter().map(row).collect()
            }
            Err(error) => {
                let reason = plain(&format!("{error:#}"));
                bar.suspend(|| tell!("warning: {cell}: {reason}"));
                failed.push(cell);
                vec![row("", ["", &reason, ""])]
            }
        };
        file.write_all(&saved::csv(rows)?)
            .with_context(|| format!("can't write {name}"))?;
    }
    bar.finish_and_clear();
    Ok(path)
}
