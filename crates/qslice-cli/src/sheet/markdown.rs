//! Finds the tables in Markdown, among whatever else was pasted with them.

use std::{cell::Cell, sync::LazyLock};

use itertools::Itertools;
use regex_lite::Regex;

use super::{Sheet, column_name};

/// A table may be quoted or indented, and its cells may be bold, code or links.
pub(crate) fn cells(line: &str) -> Vec<String> {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\*\*|`|</?(?:b|strong|em|i|code|sub|sup)>|\[([^\]]*)\]\([^)]*\)")
            .expect("the pattern is valid")
    });
    let line = line
        .trim_start_matches(['>', ' ', '\t'])
        .trim_end()
        .replace("\\|", "\0");
    let line = line.strip_prefix('|').unwrap_or(&line);
    let plain = |cell: &str| {
        let cell = MARKUP
            .replace_all(cell, "$1")
            .replace('\0', "|")
            .replace("<br>", " ")
            .replace("\\_", "_");
        let cell = cell.trim();
        let emphasised = ["__", "_", "*"]
            .iter()
            .find_map(|mark| cell.strip_prefix(mark)?.strip_suffix(mark));
        emphasised.unwrap_or(cell).to_owned()
    };
    line.strip_suffix('|')
        .unwrap_or(line)
        .split('|')
        .map(plain)
        .collect()
}

/// The line of dashes below a header.
fn is_rule(line: &str) -> bool {
    line.contains('-') && line.contains('|') && line.chars().all(|it| "|-:+> \t".contains(it))
}

pub(crate) struct Table {
    /// The last line of text above it, if there is one since the table before.
    pub(crate) heading: Option<String>,
    /// The heading's line in full.
    pub(crate) line_above: String,
    header: Vec<String>,
    /// Its lines from the header's on. A line that is no row is empty.
    lines: Vec<Vec<String>>,
    lines_before: usize,
}

pub(crate) fn tables(text: &str) -> Vec<Table> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let lines = text
        .lines()
        .enumerate()
        .filter(|(_, line)| !line.trim().is_empty());
    let (mut lines, mut tables, mut heading) = (lines.peekable(), Vec::<Table>::new(), None);
    while let Some((index, line)) = lines.next() {
        if !line.contains('|') {
            let words = line.trim_matches(['#', '*', ':', '>', '`', '-', '+', '=', ' ', '\t']);
            heading = Some(words)
                .filter(|it| !it.is_empty() && !line.contains("```"))
                .or(heading);
            continue;
        }
        let is_above_rule = lines.peek().is_some_and(|(_, next)| is_rule(next));
        if is_rule(line) || (tables.is_empty() && !is_above_rule) {
            continue;
        }
        let row = cells(line);
        let is_as_wide = |table: &Table| table.header.len() == row.len();
        // A rule may also part the rows of one table, and a header may be repeated.
        let goes_on = |table: &Table| {
            heading.is_none()
                && is_as_wide(table)
                && (row == table.header || row.iter().any(|it| it.parse::<f64>().is_ok()))
        };
        let last = tables.last_mut();
        match last.filter(|table| !is_above_rule || goes_on(table)) {
            Some(table) if is_as_wide(table) || line.trim_start().starts_with('|') => {
                table.lines.resize(index - table.lines_before, Vec::new());
                table.lines.push(row);
                heading = None;
            }
            Some(_) => {}
            None => {
                let heading = heading.take();
                tables.push(Table {
                    heading: heading.map(|text| format!("{text:.80}")),
                    line_above: heading.unwrap_or_default().into(),
                    header: row.clone(),
                    lines: vec![row],
                    lines_before: index,
                });
            }
        }
    }
    tables.retain(|table| table.lines.len() > 1);
    tables
}

/// What the code fences of a text hold, as CSV with the same line numbers. Columns that are aligned with spaces get tabs.
pub(crate) fn fenced_table(text: &str) -> Option<String> {
    static WIDE_SPACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r" {2,}").expect("the pattern is valid"));
    let (mut is_inside, mut lines) = (false, Vec::new());
    for line in text.lines().map(str::trim) {
        let is_fence = line.starts_with("```") || line.starts_with("~~~");
        is_inside ^= is_fence;
        let is_row = is_inside && !is_fence && line.contains(char::is_alphanumeric);
        lines.push(if is_row { line } else { "" });
    }
    let header = *lines.iter().find(|line| !line.is_empty())?;
    let has_separator = header.contains([',', ';', '\t', '|']);
    let table = lines.join("\n");
    Some(match (has_separator, header.contains("  ")) {
        (true, _) => table,
        (false, true) => WIDE_SPACE.replace_all(&table, "\t").into(),
        (false, false) => {
            let cells = |line: &&str| line.split_whitespace().join("\t");
            lines.iter().map(cells).join("\n")
        }
    })
}

impl Table {
    pub(crate) fn has_column(&self, name: &str) -> bool {
        self.header
            .iter()
            .any(|title| column_name(title) == column_name(name))
    }

    /// Its cells with tabs between them, for [`sheet`](Self::sheet). A column whose commas all group thousands loses them.
    pub(crate) fn text(&self) -> String {
        static GROUPED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^[1-9]\d{0,2}(,\d{3})+(\.\d+)?(\s|[^\d.,]|$)")
                .expect("the pattern is valid")
        });
        let is_grouped = |column: usize| {
            let cells = self.lines[1..].iter().filter_map(|row| row.get(column));
            cells
                .filter(|cell| cell.contains(','))
                .all(|cell| GROUPED.is_match(cell))
        };
        let grouped: Vec<bool> = (0..self.header.len()).map(is_grouped).collect();
        let mut text = String::new();
        for row in &self.lines {
            let cell = |(column, cell): (usize, &String)| {
                let is_number = grouped.get(column) == Some(&true) && GROUPED.is_match(cell);
                if is_number {
                    format!("\"{}\"", cell.replace(',', ""))
                } else {
                    format!("\"{}\"", cell.replace('"', "\"\""))
                }
            };
            text += &row.iter().enumerate().map(cell).join("\t");
            text.push('\n');
        }
        text
    }

    pub(crate) fn sheet<'a>(&self, text: &'a str) -> Sheet<'a> {
        let title = |(index, title): (usize, &String)| match &**title {
            "" => format!("column {}", index + 1),
            title => title.to_owned(),
        };
        let titles: Vec<String> = self.header.iter().enumerate().map(title).collect();
        Sheet {
            text,
            separator: b'\t',
            preamble: Vec::new(),
            header: titles.iter().map(|title| column_name(title)).collect(),
            titles,
            lines_before: self.lines_before,
            decimal_mark: Cell::new(None),
        }
    }
}
