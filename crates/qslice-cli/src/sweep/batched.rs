//! llama-batched-bench's JSONL. Unlike its table, it gives the settings of each row.

use anyhow::{Context, Result, ensure};
use qslice_tune::{Cell, Reading};
use serde_json::{Map, Value};

use super::{llama::knob_name, table::Importer};

const RATES: [&str; 3] = ["speed", "speed_pp", "speed_tg"];
const TIMES: [&str; 3] = ["t", "t_pp", "t_tg"];
/// These fields say what was run: the tokens of the prompt and after it, and whether the prompt is shared.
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

/// Gives `false` if the text is not llama-batched-bench's. Other lines are its log.
pub(super) fn read(text: &str, importer: &mut Importer<'_>) -> Result<bool> {
    let args = importer.args;
    let mut lines = (1..)
        .zip(text.lines())
        .filter_map(|(number, line)| Some((number, &line[line.find("{\"n_kv_max\":")?..])))
        .peekable();
    if lines.peek().is_none() {
        return Ok(false);
    }
    let figure = args.column.as_deref().unwrap_or(RATES[0]);
    ensure!(
        RATES.contains(&figure) || TIMES.contains(&figure),
        "llama-batched-bench's JSONL has no figure {figure:?}, only {RATES:?} and {TIMES:?}"
    );
    let mut knobs: Vec<_> = args.named_knobs().map(knob_name).collect();
    if knobs.is_empty() {
        knobs.extend(KNOBS);
    }
    knobs.retain(|knob| args.keeps(|given| knob_name(given) == *knob));
    let is_time = TIMES.contains(&figure);
    importer.add_tool("llama-batched-bench", figure, is_time, &knobs)?;
    // Rows of different sizes are never repeats of one cell.
    let work = WORK.iter().chain(&["pl"]).filter(|it| !knobs.contains(it));
    let mut read_row = |line: &str| {
        let row: Map<String, Value> = serde_json::from_str(line)?;
        let field = |name: &str| row.get(name).with_context(|| format!("it has no {name:?}"));
        let (mut test, mut levels) = (Vec::new(), Vec::new());
        let reading = field(figure)?.as_f64().map(Reading::new);
        let reading = reading.ok_or_else(|| "it has no figure".to_owned());
        for name in work.clone() {
            test.push(format!("{name}={}", field(name)?));
        }
        for knob in &knobs {
            levels.push((knob, field(knob)?));
        }
        let results = &mut importer.results;
        anyhow::Ok(results.push(&test.join(" "), Cell::new(levels), reading)?)
    };
    for (number, line) in lines {
        // A phase without tokens has the rate 0 / 0, which printf writes as JSON can't.
        let line = line.replace("-nan", "null").replace("nan", "null");
        read_row(&line)
            .with_context(|| format!("line {number} is no whole row of llama-batched-bench"))?;
    }
    Ok(true)
}
