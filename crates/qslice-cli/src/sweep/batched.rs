//! llama-batched-bench's JSONL. Unlike its table, it gives the settings of each row.

use anyhow::{Context, Result, ensure};
use qslice_tune::{Cell, Reading, Results};
use serde_json::{Map, Value};

use super::{Args, llama::knob_name, sources::FILE, table::Table};

const RATES: [&str; 3] = ["speed", "speed_pp", "speed_tg"];
const TIMES: [&str; 3] = ["t", "t_pp", "t_tg"];
/// These say what was run: the tokens of the prompt and after it, and whether the prompt is shared.
const WORK: [&str; 3] = ["pp", "tg", "is_pp_shared"];
/// Forks print more results, so only these fields count as knobs unless --knob names others.
pub(super) const KNOBS: [&str; 7] = [
    "pl",
    "n_batch",
    "n_ubatch",
    "flash_attn",
    "n_gpu_layers",
    "n_threads",
    "n_threads_batch",
];

/// Gives `None` if the text is not llama-batched-bench's. Other lines are its log.
pub(super) fn read(text: &str, args: &Args, results: &mut Results) -> Result<Option<Table>> {
    let mut lines = (1..)
        .zip(text.lines())
        .filter_map(|(number, line)| Some((number, &line[line.find("{\"n_kv_max\":")?..])))
        .peekable();
    if lines.peek().is_none() {
        return Ok(None);
    }
    let figure = args.column.as_deref().unwrap_or(RATES[0]);
    ensure!(
        RATES.contains(&figure) || TIMES.contains(&figure),
        "llama-batched-bench's JSONL has no figure {figure:?}, only {RATES:?} and {TIMES:?}"
    );
    ensure!(args.cost.is_none(), "llama-batched-bench gives no cost");
    let mut knobs: Vec<_> = args
        .knobs
        .iter()
        .map(|it| knob_name(it))
        .filter(|it| *it != FILE)
        .collect();
    if knobs.is_empty() {
        knobs.extend(KNOBS);
    }
    knobs.retain(|knob| args.keeps(|given| knob_name(given) == *knob));
    // Rows of different sizes are never repeats of one cell.
    let work = WORK.iter().chain(&["pl"]).filter(|it| !knobs.contains(it));
    let mut read_row = |line: &str| {
        let row: Map<String, Value> = serde_json::from_str(line)?;
        let field = |name: &str| row.get(name).with_context(|| format!("it has no {name:?}"));
        let test = work
            .clone()
            .map(|name| Ok(format!("{name}={}", field(name)?)));
        let levels = knobs
            .iter()
            .map(|&knob| Ok((knob, field(knob)?.to_string())));
        let reading = field(figure)?.as_f64().map(Reading::new);
        anyhow::Ok(results.push(
            &test.collect::<Result<Vec<_>>>()?.join(" "),
            Cell::new(levels.collect::<Result<Vec<_>>>()?),
            reading.ok_or_else(|| "it has no figure".to_owned()),
        )?)
    };
    for (number, line) in lines {
        // A phase without tokens has the rate 0 / 0, which printf writes as JSON can't.
        let line = line.replace("-nan", "null").replace("nan", "null");
        read_row(&line)
            .with_context(|| format!("line {number} is no whole row of llama-batched-bench"))?;
    }
    Ok(Some(Table {
        figure: format!("llama-batched-bench's {figure}"),
        lower_is_better: args
            .says_lower_is_better()
            .unwrap_or(TIMES.contains(&figure)),
        knobs: knobs.into_iter().map(String::from).collect(),
        ..Table::default()
    }))
}
