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
    ops::Deref,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use qslice_tune::{Analysis, Options, Results};

use crate::{
    Output,
    inputs::read_bytes,
    interrupt::is_interrupted,
    outputs,
    sheet::{check_version, column_name, markdown},
};

/// This limit, with those on cells and rows, keeps a sweep under 2 GB of memory. Each is for all its files together.
const MAX_MIB: u64 = 64;
/// Each separator or end of a line counts as a cell.
const MAX_TABLE_CELLS: usize = 8_000_000;
/// A row of llama-bench or hyperfine takes kilobytes.
const MAX_RECORDS: usize = 100_000;

/// Refuses one more of their rows after `count`.
fn check_records(count: usize) -> Result<()> {
    ensure!(
        count < MAX_RECORDS,
        "the limit is {MAX_RECORDS} rows of llama-bench or hyperfine"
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

    /// The knobs that --knob names, apart from the files.
    fn named_knobs(&self) -> impl Iterator<Item = &str> {
        self.knobs
            .iter()
            .map(|it| &**it)
            .filter(|it| *it != sources::FILE)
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
struct Gathered<'a> {
    importer: table::Importer<'a>,
    /// Each file's name and samples, apart from llama-bench's.
    sources: Vec<(String, Results)>,
    /// llama-bench's rows, each with the name of their file.
    rows: Vec<(String, llama::Row)>,

    bytes: usize,
    cells: usize,
}

impl Gathered<'_> {
    fn check_size(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes += bytes.len();
        let count = |marks: &[u8]| bytes.iter().filter(|it| marks.contains(it)).count();
        self.cells += count(b",;\t|") + count(b"\n").max(count(b"\r"));
        ensure!(
            self.bytes as u64 <= MAX_MIB << 20 && self.cells <= MAX_TABLE_CELLS,
            "the limit is {MAX_MIB} MiB and {MAX_TABLE_CELLS} cells, for all files together"
        );
        Ok(())
    }

    fn read(&mut self, path: &Path, name: String) -> Result<()> {
        let args = self.importer.args;
        let bytes = read_bytes(path, MAX_MIB)?;
        self.check_size(&bytes)?;
        // A console may have turned llama-bench's ± into a byte that is not UTF-8.
        let text = String::from_utf8_lossy(&bytes);
        check_version(&text, "sweep", 1)?;
        let warn = |warning: String| tell!("warning: {}: {warning}", path.display());
        let tables = LazyCell::new(|| markdown::tables(&text));
        let wants_rate = matches!(args.column.as_deref(), None | Some("t/s" | "avg_ts"));
        // Other tools' tables have the columns test and t/s too.
        let has_other_table = || tables.iter().any(|it| !it.has_column("params"));
        let rows = match wants_rate.then(|| llama::read(&text, &warn)).transpose() {
            Err(error) if error.is::<llama::NoRows>() && has_other_table() => None,
            rows => rows?.flatten(),
        };
        if let Some(rows) = rows {
            self.importer.add_tool("llama-bench", "t/s", false, &[])?;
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
        read_others(text, &tables, &mut self.importer)?;
        let results = std::mem::take(&mut self.importer.results);
        self.sources.push((name, results));
        Ok(())
    }
}

/// Reads a file that is not llama-bench's. Its Markdown `tables` are found only if they are needed.
fn read_others(
    text: &str,
    tables: &impl Deref<Target = Vec<markdown::Table>>,
    importer: &mut table::Importer<'_>,
) -> Result<()> {
    if batched::read(text, importer)? || sweep_bench::read(tables, importer)? {
        return Ok(());
    }
    if !tables.is_empty() {
        return importer.read_markdown(tables);
    }
    if let Some(benchmarks) = hyperfine::parse(text)? {
        return hyperfine::gather(&benchmarks, importer);
    }
    ensure!(
        !text.trim_start().starts_with(['{', '['])
            || serde_json::from_str::<serde::de::IgnoredAny>(text).is_err(),
        "it is JSON, and neither hyperfine's nor llama-bench's, whose figure is t/s"
    );
    importer.read_csv(markdown::fenced_table(text).as_deref().unwrap_or(text))
}

fn analyse(files: &[PathBuf], args: &Args) -> Result<Analysis> {
    let mut all = Gathered {
        importer: table::Importer::new(args),
        sources: Vec::new(),
        rows: Vec::new(),
        bytes: 0,
        cells: 0,
    };
    if let Some(path) = files.iter().duplicates().next() {
        anyhow::bail!("{} is given twice", path.display());
    }
    for (path, name) in files.iter().zip(sources::names(files)) {
        all.read(path, name)
            .with_context(|| path.display().to_string())?;
    }
    let tables = all.importer.tables;
    let names: BTreeSet<_> = tables.iter().map(|it| &it.figure).collect();
    ensure!(
        names.len() == 1,
        "the tables hold different figures, {names:?}: read one file at a time, or choose one figure with --column"
    );
    let lower = tables.iter().any(|it| it.lower_is_better);
    ensure!(
        tables.iter().all(|it| it.lower_is_better == lower),
        "lower is better in some tables, and higher in others: read them apart"
    );
    let (names, rows): (Vec<_>, Vec<_>) = all.rows.into_iter().unzip();
    all.sources.extend(llama::gather(&rows, &names, args)?);
    let knobs = || tables.iter().flat_map(|it| &it.knobs);
    let is_taken = knobs().any(|it| it == sources::FILE);
    let knob = if is_taken {
        "input file"
    } else {
        sources::FILE
    };
    let are_repeats = args.ignore.iter().any(|it| it == knob);
    let margin = if are_repeats {
        f64::INFINITY
    } else {
        args.margin
    };
    let results = Results::join(all.sources, knob, margin)?;
    let mut options = Options::new().margin(args.margin).lower_is_better(lower);
    for (knob, level) in &args.current {
        let knob = if rows.is_empty() {
            let known = knobs().find(|it| column_name(it) == column_name(knob));
            known.unwrap_or(knob)
        } else {
            llama::knob_name(knob)
        };
        options = options.current(knob, level);
    }
    let saved = tables.iter().flat_map(|it| &it.constraints);
    for comparison in args.constraints.iter().chain(saved) {
        options = options.require(comparison);
    }
    Ok(results.analyse(&options)?)
}

pub(crate) fn run(args: &Args) -> Result<Output> {
    outputs::check(&args.files, &[&args.plot])?;
    let analysis = match &args.running.run {
        Some(line) => analyse(&[run::sweep(line, args)?], args)?,
        None => analyse(&args.files, args)?,
    };
    if let Some(path) = &args.plot {
        outputs::write(path, &plot::svg(&analysis)?)?;
    }
    let has_figure = analysis.tests.iter().any(|test| test.best_cell.is_some());
    Ok(Output::of(&analysis, args.json)?.passed_if(has_figure && !is_interrupted()))
}
