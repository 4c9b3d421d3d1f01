//! llama-sweep-bench's tables. Each is one run, with its settings on the line above, and has a row for each depth of the context.

use std::{collections::HashMap, sync::LazyLock};

use anyhow::{Context, Result, ensure};
use qslice_tune::{Cell, Reading};
use regex_lite::Regex;

use super::{batched::KNOBS, llama::knob_name, table::Importer};
use crate::sheet::{column_name, markdown};

const FIGURES: [&str; 4] = ["S_PP t/s", "S_TG t/s", "T_PP s", "T_TG s"];
/// The knob that tells runs with the same settings apart. They may differ in anything else, so they are no repeats.
const RUN: &str = "table";

fn settings(table: &markdown::Table) -> HashMap<&str, &str> {
    static SETTING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(\w+) ?= ?(-?\w+)").expect("the pattern is valid"));
    let found = SETTING.captures_iter(&table.line_above);
    let pairs = found.map(|it| it.extract().1);
    pairs
        .map(|[name, level]| (name.trim_end_matches("_type"), level))
        .collect()
}

/// Gives `false` if none of the tables is llama-sweep-bench's.
pub(super) fn read(tables: &[markdown::Table], importer: &mut Importer<'_>) -> Result<bool> {
    let args = importer.args;
    let is_its = |table: &&markdown::Table| {
        let has = |name| table.has_column(name);
        has("PP") && has("N_KV") && has(FIGURES[0]) && !has("B")
    };
    let tables: Vec<_> = tables.iter().filter(is_its).collect();
    if tables.is_empty() {
        return Ok(false);
    }
    let wanted = column_name(args.column.as_deref().unwrap_or(FIGURES[0]));
    let figure = FIGURES.into_iter().find(|it| column_name(it) == wanted);
    let figure = figure.with_context(|| format!("llama-sweep-bench's figures are {FIGURES:?}"))?;

    let all: Vec<_> = tables.iter().map(|it| settings(it)).collect();
    // The prompt is one micro-batch, so each table gives that setting itself.
    let is_known = |knob: &&str| *knob == "n_ubatch" || all.iter().all(|it| it.contains_key(knob));
    let knobs = KNOBS.into_iter().filter(is_known).chain([RUN]);
    let knobs: Vec<_> = knobs
        .filter(|knob| args.keeps(|given| knob_name(given) == *knob))
        .collect();
    ensure!(
        !knobs.is_empty(),
        "N_KV is the depth of the context, and no setting. llama-sweep-bench's knobs are those above each table, such as n_ubatch"
    );

    let is_time = figure.starts_with('T');
    importer.add_tool("llama-sweep-bench", figure, is_time, &knobs)?;
    let (mut rows, mut runs, mut depths) = (Vec::new(), HashMap::new(), HashMap::<_, usize>::new());
    for (table, settings) in tables.iter().zip(&all) {
        let text = table.text();
        let sheet = table.sheet(&text);
        let [prompt, depth, value] =
            ["PP", "N_KV", figure].map(|it| sheet.column(&column_name(it)));
        let (prompt, depth, value) = (prompt?.unwrap_or_default(), depth?, value?);
        sheet.for_each_row(|row| {
            let depth = row.count(depth, u64::MAX)?.context("N_KV is empty")?;
            let level = |knob| settings.get(knob).unwrap_or(&row.text(prompt)).to_string();
            let mut levels: Vec<_> = knobs.iter().filter(|it| **it != RUN).map(level).collect();
            let run = runs.entry((depth, levels.clone())).or_insert(0);
            *run += 1;
            levels.push(run.to_string());
            *depths.entry(depth).or_default() += 1;
            rows.push((depth, levels, row.number(value, 1e99)?));
            Ok(())
        })?;
    }
    // A smaller micro-batch has rows at more depths, where there is nothing to compare it with.
    let has_shared_depth = depths.values().any(|&count| count > 1);
    rows.retain(|row| depths[&row.0] > 1 || !has_shared_depth || args.files.len() > 1);
    for (depth, levels, value) in rows {
        let reading = value
            .map(Reading::new)
            .ok_or_else(|| "it has no figure".to_owned());
        let cell = Cell::new(knobs.iter().copied().zip(levels));
        let test = format!("{figure} at N_KV={depth}");
        importer.results.push(&test, cell, reading)?;
    }
    Ok(true)
}
