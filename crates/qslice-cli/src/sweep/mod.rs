//! `qslice sweep`: finds each knob's optimum, in files or by running a command.

mod batched;
mod columns;
mod direction;
mod hyperfine;
mod llama;
mod numbers;
mod plot;
mod quantity;
mod run;
mod saved;
mod sources;
mod sweep_bench;
mod table;
mod template;

use std::{
    cell::LazyCell,
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use qslice_tune::{Analysis, Options, Results};

use crate::{
    Output,
    inputs::read_bytes,
    sheet::{check_version, column_name, markdown},
};

/// With the next two, this keeps a sweep under 2 GB of memory. Each is for all its files together.
const MOST_MIB: u64 = 64;
/// Each separator or end of a line counts as a cell.
const MOST_TABLE_CELLS: usize = 8_000_000;
/// Of llama-bench or hyperfine, whose rows take kilobytes each.
const MOST_RECORDS: usize = 100_000;

/// Refuses one more of their rows after `count`.
fn check_records(count: usize) -> Result<()> {
    ensure!(
        count < MOST_RECORDS,
        "the limit is {MOST_RECORDS} rows of llama-bench or hyperfine"
    );
    Ok(())
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A table in CSV or Markdown, or the output of llama-bench, llama-batched-bench, llama-sweep-bench or hyperfine
    #[arg(
        value_name = "FILE",
        required_unless_present = "run",
        conflicts_with = "run"
    )]
    files: Vec<PathBuf>,
    /// The column that holds the figure [default: the last, unless that is in doubt]
    #[arg(long, value_name = "NAME", conflicts_with = "run")]
    column: Option<String>,
    /// A column that is a knob. Repeat it. Then no other is one
    #[arg(long = "knob", value_name = "NAME", conflicts_with = "run")]
    knobs: Vec<String>,
    /// The difference that is too small to matter
    #[arg(long, default_value = "2%", value_parser = margin)]
    margin: f64,
    /// The figures are times or costs [default: as their name or unit shows]
    #[arg(long)]
    lower_is_better: bool,
    /// The figures are rates or scores
    #[arg(long, conflicts_with = "lower_is_better")]
    higher_is_better: bool,
    /// The column that holds a cost, such as memory. With --run, the name that it is printed after
    #[arg(long, value_name = "NAME")]
    cost: Option<String>,
    /// A column that is no knob. Repeat it. With "file", the files are repeats however far apart their figures are
    #[arg(long, value_name = "COLUMN")]
    ignore: Vec<String>,
    /// Say what a change from this level would gain. Repeat it
    #[arg(long, value_name = "KNOB=LEVEL", value_parser = assignment)]
    current: Vec<(String, String)>,
    /// A constraint of the grid, such as 'ubatch<=batch'. Repeat it
    #[arg(
        long = "where",
        visible_alias = "constraint",
        value_name = "COMPARISON"
    )]
    constraints: Vec<String>,
    /// How many runs are behind a mean and a deviation, where the file doesn't say
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(2..))]
    repeats: u32,
    /// Draw each knob's curve, with its intervals
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Print one JSON document in place of the tables
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Running a sweep")]
    running: run::Args,
}

impl Args {
    /// `None` if neither flag is given.
    fn says_lower_is_better(&self) -> Option<bool> {
        (self.lower_is_better || self.higher_is_better).then_some(self.lower_is_better)
    }

    /// Whether --knob and --ignore leave a knob in. `is_its_name` knows the ways to spell it.
    fn keeps(&self, is_its_name: impl Fn(&str) -> bool) -> bool {
        let is_among = |names: &[String]| names.iter().any(|name| is_its_name(name));
        (self.knobs.is_empty() || is_among(&self.knobs)) && !is_among(&self.ignore)
    }
}

fn margin(text: &str) -> Result<f64> {
    let Some(percent) = text.strip_suffix('%') else {
        let fraction: f64 = text.parse()?;
        ensure!(
            fraction < 0.25,
            "that may be a fraction or a percentage: write it like 2%"
        );
        return Ok(fraction);
    };
    Ok(percent.trim().parse::<f64>()? / 100.0)
}

fn assignment(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("write it like ubatch=512")?;
    Ok((name.trim().into(), value.trim().into()))
}

/// What several files hold together.
#[derive(Default)]
struct Gathered {
    /// Each file's name and samples, apart from llama-bench's.
    sources: Vec<(String, Results)>,
    /// llama-bench's, with the name of their file.
    rows: Vec<(String, llama::Row)>,
    /// One for each file, or for each table in it.
    tables: Vec<table::Table>,
    units: table::Units,
    bytes: usize,
    cells: usize,
}

impl Gathered {
    fn check_size(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes += bytes.len();
        let count = |marks: &[u8]| bytes.iter().filter(|it| marks.contains(it)).count();
        self.cells += count(b",;\t|") + count(b"\n").max(count(b"\r"));
        ensure!(
            self.bytes as u64 <= MOST_MIB << 20 && self.cells <= MOST_TABLE_CELLS,
            "the limit is {MOST_MIB} MiB and {MOST_TABLE_CELLS} cells, for all files together"
        );
        Ok(())
    }

    fn read(&mut self, path: &Path, name: String, args: &Args) -> Result<()> {
        let bytes = read_bytes(path, MOST_MIB)?;
        self.check_size(&bytes)?;
        // A console may have turned llama-bench's ± into a byte that is not UTF-8.
        let text = String::from_utf8_lossy(&bytes);
        check_version(&text, "sweep", 1)?;
        let warn = |warning: String| tell!("warning: {}: {warning}", path.display());
        let tables = LazyCell::new(|| markdown::tables(&text));
        let wants_rate = args
            .column
            .as_deref()
            .is_none_or(|name| ["t/s", "avg_ts"].contains(&name));
        let rows = match wants_rate.then(|| llama::read(&text, &warn)).transpose() {
            // Other tools' tables have the columns test and t/s too.
            Err(error)
                if error.is::<llama::NoRows>()
                    && tables.iter().any(|it| !it.has_column("params")) =>
            {
                None
            }
            rows => rows?.flatten(),
        };
        if let Some(rows) = rows {
            ensure!(args.cost.is_none(), "llama-bench gives no cost");
            self.tables.push(table::Table {
                figure: "llama-bench's t/s".into(),
                ..Default::default()
            });
            ensure!(
                !args.lower_is_better,
                "llama-bench's figures are rates, so higher is better"
            );
            let count = rows.len();
            let new = llama::without_copies(rows, self.rows.iter().map(|(_, row)| row));
            if new.len() < count {
                warn(format!(
                    "{} rows are left out, since an earlier file has the same figures",
                    count - new.len()
                ));
            }
            if args.knobs.is_empty() && args.ignore.is_empty() {
                llama::refuse_unlike_repeats(&new)?;
            }
            self.rows.extend(llama::with_sources(new, &name));
            check_records(self.rows.len().saturating_sub(1))?;
            return Ok(());
        }
        let text = str::from_utf8(&bytes).context("can't read it as UTF-8 text")?;
        let (mut results, units) = (Results::new(), &mut self.units);
        if let Some(table) = batched::read(text, args, &mut results)? {
            self.tables.push(table);
        } else if let Some(table) = sweep_bench::read(&tables, args, &mut results)? {
            self.tables.push(table);
        } else if !tables.is_empty() {
            self.tables
                .extend(table::read_markdown(&tables, args, units, &mut results)?);
        } else if let Some(benchmarks) = hyperfine::parse(text)? {
            self.tables
                .push(hyperfine::gather(&benchmarks, args, &mut results)?);
        } else {
            ensure!(
                !text.trim_start().starts_with(['{', '['])
                    || serde_json::from_str::<serde::de::IgnoredAny>(text).is_err(),
                "it is JSON, and neither hyperfine's nor llama-bench's, whose figure is t/s"
            );
            let fenced = markdown::fenced_table(text);
            let text = fenced.as_deref().unwrap_or(text);
            self.tables
                .push(table::read_csv(text, args, units, &mut results)?);
        }
        self.sources.push((name, results));
        Ok(())
    }
}

fn analyse(files: &[PathBuf], args: &Args) -> Result<Analysis> {
    let mut all = Gathered::default();
    for (index, (path, name)) in files.iter().zip(sources::names(files)).enumerate() {
        ensure!(
            !files[..index].contains(path),
            "{} is given twice",
            path.display()
        );
        all.read(path, name, args)
            .with_context(|| path.display().to_string())?;
    }
    let names: BTreeSet<_> = all.tables.iter().map(|it| &it.figure).collect();
    ensure!(
        names.len() == 1,
        "the tables hold different figures, {names:?}: read one file at a time, or choose one figure with --column"
    );
    let lower = all.tables.iter().any(|it| it.lower_is_better);
    ensure!(
        all.tables.iter().all(|it| it.lower_is_better == lower),
        "lower is better in some tables, and higher in others: read them apart"
    );
    let (names, rows): (Vec<_>, Vec<_>) = all.rows.into_iter().unzip();
    all.sources.extend(llama::gather(&rows, &names, args)?);
    let mut columns = all.tables.iter().flat_map(|it| &it.knobs);
    let knob = if columns.any(|it| it == sources::FILE) {
        "input file"
    } else {
        sources::FILE
    };
    let is_ignored = args.ignore.iter().any(|it| it == knob);
    let tolerance = if is_ignored {
        f64::INFINITY
    } else {
        args.margin
    };
    let results = Results::join(all.sources, knob, tolerance)?;
    let mut options = Options::new().margin(args.margin).lower_is_better(lower);
    for (knob, level) in &args.current {
        let knob = if rows.is_empty() {
            let mut known = all.tables.iter().flat_map(|it| &it.knobs);
            known
                .find(|it| column_name(it) == column_name(knob))
                .unwrap_or(knob)
                .clone()
        } else {
            llama::knob_name(knob).into()
        };
        options = options.current(&knob, level);
    }
    let options = args
        .constraints
        .iter()
        .chain(all.tables.iter().flat_map(|it| &it.constraints))
        .fold(options, |options, it| options.require(it));
    Ok(results.analyse(&options)?)
}

pub(crate) fn run(args: &Args) -> Result<Output> {
    crate::outputs::check(&args.files, &[&args.plot])?;
    let saved = args
        .running
        .run
        .as_ref()
        .map(|line| run::sweep(line, args))
        .transpose()?;
    let analysis = analyse(
        saved.as_ref().map_or(&args.files, std::slice::from_ref),
        args,
    )?;
    if let Some(path) = &args.plot {
        std::fs::write(path, plot::svg(&analysis)?)
            .with_context(|| format!("can't write {}", path.display()))?;
    }
    Ok(Output {
        text: if args.json {
            serde_json::to_string(&analysis)?
        } else {
            analysis.to_string()
        },
        passed: !crate::interrupt::is_interrupted()
            && analysis.tests.iter().any(|test| test.best_cell.is_some()),
    })
}
