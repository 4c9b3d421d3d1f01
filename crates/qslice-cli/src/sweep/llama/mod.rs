//! llama-bench's output, in any of its forms, among whatever else was pasted with it.

mod markdown;
mod records;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use qslice_tune::{Cell, Reading, Results};

use super::{Args, sources::FILE};

/// Short names, as in Markdown and on the command line, and the names of the other forms.
const NAMES: [(&str, &str); 21] = [
    ("backend", "backends"),
    ("batch", "n_batch"),
    ("dev", "devices"),
    ("dio", "use_direct_io"),
    ("embd", "embeddings"),
    ("fa", "flash_attn"),
    ("fitc", "fit_min_ctx"),
    ("fitt", "fit_target"),
    ("lm", "load_mode"),
    ("mg", "main_gpu"),
    ("mmap", "use_mmap"),
    ("ncmoe", "n_cpu_moe"),
    ("ngl", "n_gpu_layers"),
    ("nkvo", "no_kv_offload"),
    ("noh", "no_host"),
    ("nopo", "no_op_offload"),
    ("ot", "tensor_buft_overrides"),
    ("sm", "split_mode"),
    ("threads", "n_threads"),
    ("ts", "tensor_split"),
    ("ubatch", "n_ubatch"),
];
/// Markdown leaves out a column whose knob is at its default. Other defaults vary with the build.
const DEFAULTS: [(&str, &str); 9] = [
    ("n_batch", "2048"),
    ("n_ubatch", "512"),
    ("type_k", "f16"),
    ("type_v", "f16"),
    ("split_mode", "layer"),
    ("tensor_split", "0.00"),
    ("main_gpu", "0"),
    ("no_kv_offload", "0"),
    ("n_cpu_moe", "0"),
];

/// Markdown gives two decimals.
const ROUNDING: f64 = 0.006;
/// Repeats in one file differ by less than this factor, or by less than their spreads explain.
const MAX_DRIFT: f64 = 1.1;

pub(super) fn knob_name(name: &str) -> &str {
    let found = NAMES.iter().find(|(short, _)| *short == name);
    found.map_or(name, |(_, long)| long)
}

#[derive(Debug, thiserror::Error)]
#[error("llama-bench's output has no finished row: it was cut short")]
pub(super) struct NoRows;

pub(super) struct Row {
    /// The model's type, size and parameters, as Markdown prints them.
    model: String,
    /// The model's file, which Markdown doesn't give.
    file: Option<String>,
    /// The commit below its Markdown table. The other forms have it as a knob.
    build: Option<String>,
    test: String,
    knobs: BTreeMap<String, String>,
    rate: f64,
    deviation: f64,
    repeats: Option<u32>,
}

impl Row {
    /// Whether it is the same measurement, perhaps in a form that rounds to two decimals.
    fn repeats_figures_of(&self, other: &Self) -> bool {
        let agrees =
            |(knob, level): (&String, &String)| other.knobs.get(knob).is_none_or(|it| it == level);
        (self.rate - other.rate).abs() < ROUNDING
            && (self.deviation - other.deviation).abs() < ROUNDING
            && (&self.model, &self.test) == (&other.model, &other.test)
            && self.knobs.iter().all(agrees)
    }
}

/// Leaves out the rows that are among `earlier` ones.
pub(super) fn without_copies<'a>(
    mut rows: Vec<Row>,
    earlier: impl Iterator<Item = &'a Row>,
) -> Vec<Row> {
    let mut earlier: Vec<_> = earlier.collect();
    earlier.sort_by(|a, b| a.rate.total_cmp(&b.rate));
    rows.retain(|row| {
        let first = earlier.partition_point(|it| it.rate < row.rate - ROUNDING);
        let mut near = earlier[first..]
            .iter()
            .take_while(|it| it.rate < row.rate + ROUNDING);
        !near.any(|other| row.repeats_figures_of(other))
    });
    rows
}

/// Refuses a file in which the logs of different builds or machines look like repeats.
pub(super) fn refuse_unlike_repeats(rows: &[Row]) -> Result<()> {
    let mut firsts = BTreeMap::new();
    for row in rows {
        let cell = (&row.model, &row.file, &row.build, &row.test, &row.knobs);
        let first: &Row = firsts.entry(cell).or_insert(row);
        let (low, high) = (first.rate.min(row.rate), first.rate.max(row.rate));
        ensure!(
            high <= MAX_DRIFT * low || high - low <= 3.0 * first.deviation.hypot(row.deviation),
            "{} has {} and {} t/s with the same settings, which is too far apart for repeats. Save each build's or \
             machine's output in a file of its own, or give --ignore {FILE} if they are repeats",
            row.test,
            first.rate,
            row.rate,
        );
    }
    Ok(())
}

/// Each row with the name of its source: the file, and the build if the file holds several.
pub(super) fn with_sources(rows: Vec<Row>, file: &str) -> impl Iterator<Item = (String, Row)> {
    let has_several = rows.iter().any(|row| row.build != rows[0].build);
    rows.into_iter().map(move |row| match &row.build {
        Some(build) if has_several => (format!("{file} {build}"), row),
        _ => (file.to_owned(), row),
    })
}

/// `None` if the text is not llama-bench's.
pub(super) fn read(text: &str, warn: &dyn Fn(String)) -> Result<Option<Vec<Row>>> {
    let text = text.trim_start_matches('\u{feff}');
    let (json, csv) = (records::json(text, warn)?, records::csv(text)?);
    let mut forms = json
        .into_iter()
        .chain(csv)
        .chain(markdown::read(text, warn)?);
    // `-o` and `-oe` print one run in two forms, and the fuller one comes first here.
    let Some(rows) = forms.next() else {
        return Ok(None);
    };
    if forms.next().is_some() {
        warn("it holds llama-bench's output in two forms, and only the fuller one is read".into());
    }
    ensure!(!rows.is_empty(), NoRows);
    Ok(Some(rows))
}

/// Each row's test, with its model where there are several, and its file where those look alike.
fn test_names(rows: &[Row]) -> Vec<String> {
    let mut files: BTreeMap<&str, BTreeSet<&String>> = BTreeMap::new();
    rows.iter()
        .for_each(|row| files.entry(&row.model).or_default().extend(&row.file));
    let name = |row: &Row| match &row.file {
        Some(file) if files[&*row.model].len() > 1 => format!("{}, {file}", row.test),
        _ if files.len() > 1 => format!("{}, {}", row.test, row.model),
        _ => row.test.clone(),
    };
    rows.iter().map(name).collect()
}

/// The rows of one run of a command. Knobs that vary within it tell its tests apart.
pub(super) fn figures(rows: &[Row]) -> Vec<(String, f64)> {
    let figure = |(row, mut name): (&Row, String)| {
        for (knob, level) in &row.knobs {
            if rows.iter().any(|it| it.knobs.get(knob) != Some(level)) {
                name += &format!(", {knob}={level}");
            }
        }
        (name, row.rate)
    };
    rows.iter().zip(test_names(rows)).map(figure).collect()
}

/// The samples of each of the rows' `sources`, in the order that those came.
pub(super) fn gather(
    rows: &[Row],
    sources: &[String],
    args: &Args,
) -> Result<Vec<(String, Results)>> {
    let markdown_rows = rows.iter().filter(|row| row.file.is_none());
    let in_markdown: BTreeSet<_> = markdown_rows.flat_map(|row| row.knobs.keys()).collect();
    let known: BTreeSet<_> = rows.iter().flat_map(|row| row.knobs.keys()).collect();
    for given in args.named_knobs() {
        ensure!(
            rows.is_empty() || known.iter().any(|knob| *knob == knob_name(given)),
            "llama-bench's output has no knob {given:?}, only {known:?}"
        );
    }
    let (mut capped, mut results, mut places) = (false, Vec::new(), BTreeMap::new());
    for ((row, test), source) in rows.iter().zip(test_names(rows)).zip(sources) {
        let place = *places.entry(source).or_insert_with(|| {
            results.push((source.clone(), Results::new()));
            results.len() - 1
        });
        let mut knobs: BTreeMap<&str, &str> = BTreeMap::new();
        if row.file.is_none() {
            knobs.extend(in_markdown.iter().map(|knob| (knob.as_str(), "default")));
            knobs.extend(DEFAULTS);
        }
        knobs.extend(row.knobs.iter().map(|(knob, level)| (&**knob, &**level)));
        knobs.retain(|knob, _| args.keeps(|given| knob_name(given) == *knob));
        let size = |knob| row.knobs.get(knob)?.parse::<u64>().ok();
        capped |= size("n_batch").is_some_and(|batch| size("n_ubatch") > Some(batch));
        let reading =
            Reading::new(row.rate).spread(row.deviation, row.repeats.unwrap_or(args.repeats));
        let (_, results) = &mut results[place];
        results.push(&test, Cell::new(knobs), Ok(reading))?;
    }
    if capped {
        tell!("warning: some rows have an n_ubatch above their n_batch, which caps it");
    }
    Ok(results)
}
