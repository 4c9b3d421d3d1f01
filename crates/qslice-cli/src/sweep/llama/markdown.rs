//! llama-bench's Markdown: any number of tables, each with columns of its own.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use regex_lite::Regex;

use super::{Row, knob_name};
use crate::sheet::markdown::cells;

pub(super) fn read(text: &str, warn: &dyn Fn(String)) -> Result<Option<Vec<Row>>> {
    let test = Regex::new(r"^(?:pp|tg) ?\d+(?:\+tg ?\d+)?(?: ?@ ?d\d+)?$")?;
    // The sign between them may be garbled in any way.
    let figure = Regex::new(r"^(\d+(?:\.\d+)?)(?:\s*[^\d.,\s][^\d]*(\d+(?:\.\d+)?))?$")?;
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut header, mut rows) = (Vec::new(), Vec::new());
    for (number, line) in (1..)
        .zip(text.lines())
        .filter(|(_, line)| line.contains('|'))
    {
        let cells = cells(line);
        if ["test", "t/s"]
            .iter()
            .all(|name| cells.iter().any(|cell| cell == name))
        {
            header = cells;
            continue;
        }
        let has_test = cells.iter().any(|cell| test.is_match(cell));
        if header.is_empty() || !has_test {
            if line.starts_with('|')
                && cells.len() > 2
                && !header.is_empty()
                && !cells[0].starts_with([':', '-'])
            {
                warn(format!(
                    "line {number} is left out: it has no test such as pp512"
                ));
            }
            continue;
        }
        if cells.len() != header.len()
            || (line.trim_start().starts_with('|') && !line.trim_end().ends_with('|'))
        {
            warn(format!(
                "line {number} is left out: it was cut short, or belongs to another header"
            ));
            continue;
        }
        let mut knobs: BTreeMap<String, String> = header
            .iter()
            .zip(cells)
            .map(|(name, cell)| (knob_name(name).into(), cell))
            .collect();
        let mut take = |name| knobs.remove(name).unwrap_or_default();
        let (model, name, rate) = (
            ["model", "size", "params"].map(&mut take).join(" "),
            take("test"),
            take("t/s"),
        );
        let found = figure.captures(&rate).with_context(|| {
            format!("line {number}: t/s is {rate:?}, and not like 390.58 ± 1.82")
        })?;
        rows.push(Row {
            model,
            file: None,
            test: name.replace(' ', "").replace('@', " @ "),
            knobs,
            rate: found[1].parse()?,
            deviation: found.get(2).map_or(Ok(0.0), |it| it.as_str().parse())?,
            repeats: None,
        });
    }
    Ok((!header.is_empty()).then_some(rows))
}
