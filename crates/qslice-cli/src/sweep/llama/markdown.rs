//! llama-bench's Markdown: any number of tables, each with columns of its own.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use regex_lite::Regex;

use super::{Row, knob_name};
use crate::{sheet::markdown::cells, sweep::check_records};

pub(super) fn read(text: &str, warn: &dyn Fn(String)) -> Result<Option<Vec<Row>>> {
    let test = Regex::new(r"^(?:pp|tg) ?\d+(?:\+tg ?\d+)?(?: ?@ ?d\d+)?$")?;
    // The sign between them may be garbled in any way.
    let figure = Regex::new(r"^(\d+(?:\.\d+)?)(?:\s*[^\d.,\s][^\d]*(\d+(?:\.\d+)?))?$")?;
    // A log begins with such a line too, but has the number first.
    let build = Regex::new(r"^[>\s]*build: (\w{1,40}) \(\d+\)\s*$")?;
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut header, mut rows) = (Vec::new(), Vec::<Row>::new());
    let (mut heading, mut headings) = ("", Vec::new());
    for (number, line) in (1..).zip(text.lines()) {
        if !line.contains('|') {
            if let Some(found) = build.captures(line) {
                let above = rows.iter_mut().rev().take_while(|row| row.build.is_none());
                above.for_each(|row| row.build = Some(found[1].to_owned()));
            }
            // Lines of its log are neither marked as headings nor this short.
            let is_heading = line.starts_with('#')
                || line.starts_with("**")
                || (line.trim_end().ends_with(':') && line.len() < 30);
            if is_heading {
                heading = line.trim_matches(['#', '*', ':', ' ']);
            }
            continue;
        }
        let cells = cells(line);
        let has = |name| cells.iter().any(|cell| cell == name);
        if has("test") && has("t/s") {
            header = cells;
            continue;
        }
        if header.is_empty() {
            continue;
        }
        let leave_out = |reason| warn(format!("line {number} is left out: {reason}"));
        if !cells.iter().any(|cell| test.is_match(cell)) {
            if line.starts_with('|') && cells.len() > 2 && !cells[0].starts_with([':', '-']) {
                leave_out("it has no test such as pp512");
            }
            continue;
        }
        let is_cut = line.trim_start().starts_with('|') && !line.trim_end().ends_with('|');
        if cells.len() != header.len() || is_cut {
            leave_out("it was cut short, or belongs to another header");
            continue;
        }
        let names = header.iter().map(|name| knob_name(name).to_owned());
        let mut knobs: BTreeMap<_, _> = names.zip(cells).collect();
        let mut take = |name| knobs.remove(name).unwrap_or_default();
        let model = ["model", "size", "params"].map(&mut take).join(" ");
        let (name, rate) = (take("test"), take("t/s"));
        let found = figure.captures(&rate).with_context(|| {
            format!("line {number}: t/s is {rate:?}, and not like 390.58 ± 1.82")
        })?;
        check_records(rows.len())?;
        headings.push(heading);
        rows.push(Row {
            model,
            file: None,
            build: None,
            test: name.replace(' ', "").replace('@', " @ "),
            knobs,
            rate: found[1].parse()?,
            deviation: found.get(2).map_or(Ok(0.0), |it| it.as_str().parse())?,
            repeats: None,
        });
    }
    part_by_heading(&mut rows, &headings, warn);
    Ok((!header.is_empty()).then_some(rows))
}

/// A cell that stands under two headings, such as Before and After, shows that they are different tests.
fn part_by_heading(rows: &mut [Row], headings: &[&str], warn: &dyn Fn(String)) {
    let Some(other) = headings.iter().find(|heading| **heading != headings[0]) else {
        return;
    };
    let mut seen = BTreeMap::new();
    let is_repeated = |(row, heading): (&Row, _)| {
        let cell = (row.model.clone(), row.test.clone(), row.knobs.clone());
        *seen.entry(cell).or_insert(heading) != heading
    };
    if rows.iter().zip(headings).any(is_repeated) {
        for (row, heading) in rows.iter_mut().zip(headings) {
            if !heading.is_empty() {
                row.test += &format!(", {heading:.80}");
            }
        }
    } else {
        warn(format!(
            "the tables under {:?} and {other:?} are compared with each other: if they are from different machines, read them apart",
            headings[0]
        ));
    }
}
