//! llama-bench's JSON, JSONL and CSV, which share their fields.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::{Deserializer, Map, Value};

use super::Row;
use crate::{sheet::Sheet, sweep::check_records};

/// These fields are neither knobs nor read here.
const OTHERS: [&str; 6] = [
    "test_time",
    "avg_ns",
    "stddev_ns",
    "samples_ns",
    "samples_ts",
    "build_number",
];
/// A row of its CSV has dozens of cells, and a line of its log has fewer separators than this.
const MIN_SEPARATORS: usize = 4;

fn row(
    mut fields: BTreeMap<String, String>,
    (rate, deviation): (f64, f64),
    repeats: Option<u32>,
) -> Row {
    fields.retain(|name, _| !OTHERS.contains(&&**name) && !name.ends_with("_ts"));
    let mut take = |name| fields.remove(name).unwrap_or_default();
    let mut number = |name| take(name).replace(',', ".").parse().unwrap_or(0.0);
    let [size, parameters] = ["model_size", "model_n_params"].map(&mut number);
    let [prompt, generated, depth] = ["n_prompt", "n_gen", "n_depth"].map(&mut number);
    let scaled = |value: f64, step: f64, [small, large]: [&str; 2]| match value / step.powi(3) {
        value if value < 1.0 => format!("{:.2} {small}", value * step),
        value => format!("{value:.2} {large}"),
    };
    let model = [
        take("model_type"),
        scaled(size, 1024.0, ["MiB", "GiB"]),
        scaled(parameters, 1000.0, ["M", "B"]),
    ];
    let parts = [("pp", prompt), ("tg", generated)].into_iter();
    let parts = parts.filter(|(_, tokens)| *tokens > 0.0);
    let mut test = parts.map(|(part, it)| format!("{part}{it}")).join("+");
    if depth > 0.0 {
        test += &format!(" @ d{depth}");
    }
    Row {
        model: model.join(" "),
        file: Some(take("model_filename")),
        build: None,
        test,
        knobs: fields,
        rate,
        deviation,
        repeats,
    }
}

/// Takes each object that has a rate, wherever it stands. That reads an array, lines, several of
/// either, and the finished rows of a run that failed.
pub(super) fn json(text: &str, warn: &dyn Fn(String)) -> Result<Option<Vec<Row>>> {
    if !text.contains("\"build_commit\":") && !text.contains("\"avg_ts\":") {
        return Ok(None);
    }
    let (mut rows, mut at, mut in_array) = (Vec::new(), 0, false);
    while let Some(start) = text[at..].find('{').map(|offset| at + offset) {
        let line = || text[..start].matches('\n').count() + 1;
        let mut objects = Deserializer::from_str(&text[start..]).into_iter::<Map<String, Value>>();
        let Some(Ok(object)) = objects.next() else {
            let rest = text[start + 1..].trim_start();
            if rest.starts_with("\"build_commit\"") {
                warn(format!(
                    "the row at line {} is left out: it was cut short, or something broke into it",
                    line()
                ));
            }
            at = start + 1;
            continue;
        };
        in_array |= text[at..start].trim_end().ends_with('[')
            || text[at..start].lines().any(|line| line.trim() == "[");
        at = start + objects.byte_offset();
        if !object.contains_key("avg_ts") {
            continue;
        }
        let number = |name: &str| object.get(name).and_then(Value::as_f64);
        let rate =
            number("avg_ts").with_context(|| format!("line {}: avg_ts is no number", line()))?;
        let figures = (rate, number("stddev_ts").unwrap_or(0.0));
        let samples = object.get("samples_ts").and_then(Value::as_array);
        let repeats = samples.map(|samples| samples.len() as u32);
        let text = |value: Value| match value {
            Value::String(text) => text,
            Value::Bool(flag) => u8::from(flag).to_string(),
            other => other.to_string(),
        };
        check_records(rows.len())?;
        let fields = object.into_iter().map(|(name, value)| (name, text(value)));
        rows.push(row(fields.collect(), figures, repeats));
    }
    if in_array && !text[at..].lines().any(|line| line.trim() == "]") {
        warn(format!(
            "its array was cut short, so the run failed or was stopped. Its {} finished rows are read",
            rows.len()
        ));
    }
    Ok(Some(rows))
}

pub(super) fn csv(text: &str) -> Result<Option<Vec<Row>>> {
    let is_header =
        |it: &str| it.contains("avg_ts") && it.contains("n_prompt") && !it.contains(':');
    if !text.lines().any(is_header) {
        return Ok(None);
    }
    let is_log =
        |it: &str| it.matches([',', ';', '\t']).count() < MIN_SEPARATORS || it.contains(" | ");
    let mut rows = text.lines().map(|it| if is_log(it) { "" } else { it });
    let text = rows.join("\n");
    let sheet = Sheet::new(&text, &["avg_ts", "n_prompt"])?;
    let (rate, deviation) = (sheet.column("avg_ts")?, sheet.column("stddev_ts")?);
    let mut rows = Vec::new();
    sheet.for_each_row(|cells| {
        let rate = cells.number(rate, 1e99)?.context("avg_ts is empty")?;
        let deviation = cells.number(deviation, 1e99)?.unwrap_or(0.0);
        check_records(rows.len())?;
        let field = |(column, name): (usize, &str)| (name.into(), cells.text(column).into());
        let fields = sheet.names().map(field).collect();
        rows.push(row(fields, (rate, deviation), None));
        Ok(())
    })?;
    Ok(Some(rows))
}
