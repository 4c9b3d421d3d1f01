//! CSV as people and spreadsheets save it: any common separator, a title above the header,
//! empty rows, and headers in any case or order.

mod labels;
pub(crate) mod markdown;
mod marks;
mod records;
mod row;

use std::cell::Cell;

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::StringRecord;
pub(crate) use labels::LabelCount;
pub(crate) use marks::{is_number, may_be_grouped};
use records::Records;
pub(crate) use row::{Row, refuse_total};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How far down the header may be.
const HEADER_SEARCH: usize = 50;

/// A table whose header has been found.
pub(crate) struct Sheet<'a> {
    text: &'a str,
    separator: u8,
    /// The first cell of each row above the header.
    pub(crate) preamble: Vec<String>,
    header: Vec<String>,
    /// The header as it was written.
    pub(crate) titles: Vec<String>,
    /// The lines of its file that come before `text`.
    lines_before: usize,
    /// The decimal mark that its numbers have used so far.
    decimal_mark: Cell<Option<char>>,
}

/// A cell without the spaces around it, and without quotes that those spaces hid.
fn bare(cell: &str) -> &str {
    let trimmed = cell.trim();
    let quoted = trimmed
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    quoted.filter(|_| cell.starts_with(' ')).unwrap_or(trimmed)
}

/// The number of cells up to the last that holds anything.
fn width(record: &StringRecord) -> usize {
    let last = (0..record.len()).rfind(|&index| !bare(&record[index]).is_empty());
    last.map_or(0, |last| last + 1)
}

pub(crate) fn column_name(cell: &str) -> String {
    bare(cell)
        .to_lowercase()
        .replace(['(', ')'], "")
        .replace([' ', '-'], "_")
}

/// Gives a file's version of its format, and refuses a later one. Call it before looking for the
/// header, since such a version may have other columns.
pub(crate) fn check_version(text: &str, format: &str, latest: u32) -> Result<u32> {
    let prefix = format!("# qslice {format} ");
    let lines = text.split(['\r', '\n']).filter(|line| !line.is_empty());
    let found = lines.take(HEADER_SEARCH).find_map(|line| {
        let cell = line.split(SEPARATORS.map(char::from)).next()?;
        cell.trim_matches(['\u{feff}', '"', ' '])
            .strip_prefix(&prefix)
    });
    let Some(found) = found else {
        return Ok(latest);
    };
    let version = found.parse().ok().filter(|it| (1..=latest).contains(it));
    version.with_context(|| {
format!("it is in version {found:?} of the {format} format, and the latest that this qslice reads is version {latest}")
})
}

impl<'a> Sheet<'a> {
    /// Takes as the header the first row that names all the `required` columns.
    pub(crate) fn new(text: &'a str, required: &[&str]) -> Result<Self> {
        for separator in SEPARATORS {
            let mut preamble = Vec::new();
            let records = Records::new(text, separator).while_readable();
            for record in records.take(HEADER_SEARCH) {
                let header: Vec<String> = record.iter().map(column_name).collect();
                let has = |name: &&str| header.iter().any(|cell| cell == name);
                if required.iter().all(has) {
                    let decimal_mark = Cell::new((separator == b',').then_some('.'));
                    return Ok(Self {
                        text,
                        separator,
                        preamble,
                        header,
                        titles: record.iter().map(|cell| bare(cell).into()).collect(),
                        lines_before: 0,
                        decimal_mark,
                    });
                }
                preamble.push(bare(record.get(0).unwrap_or_default()).to_owned());
            }
        }
        let first = format!("{:.80}", text.lines().next().unwrap_or_default());
        bail!(
            "found no header with the columns {}. The first line is {first:?}",
            required.join(" and ")
        )
    }

    /// Reads a table whose columns may have any names. The header is the first row of words that is as
    /// wide as the first row with a number in it.
    pub(crate) fn of_any_columns(text: &'a str) -> Result<Self> {
        let has_number = |record: &StringRecord| record.iter().map(bare).any(is_number);
        let header = |separator| {
            let records = Records::new(text, separator).while_readable();
            let records: Vec<_> = records.take(HEADER_SEARCH).collect();
            let starts_data = |&first: &usize| {
                let widths = records[first..].iter().map(width).filter(|&it| it > 0);
                has_number(&records[first]) && widths.take(2).all(|it| it > 1)
            };
            (1..records.len()).filter(starts_data).find_map(|data| {
                let mut words = records[..data].iter().filter(|it| !has_number(it));
                words.find(|it| width(it) >= width(&records[data])).cloned()
            })
        };
        let headers = SEPARATORS.into_iter().rev().filter_map(header);
        let widest = headers.max_by_key(width);
        let header = widest.context(
            "found no header above rows of numbers: name each column, with the figure last",
        )?;
        let mut names: Vec<String> = header.iter().map(column_name).collect();
        names.retain(|name| !name.is_empty());
        Self::new(text, &names.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// Each named column's index and name.
    pub(crate) fn names(&self) -> impl Iterator<Item = (usize, &str)> {
        let names = self.header.iter().map(String::as_str).enumerate();
        names.filter(|(_, name)| !name.is_empty())
    }

    /// The index of a column, if it is there.
    pub(crate) fn column(&self, name: &str) -> Result<Option<usize>> {
        let mut matches = (0..self.header.len()).filter(|&index| self.header[index] == name);
        let first = matches.next();
        ensure!(
            matches.next().is_none(),
            "the header has two columns named {name}"
        );
        Ok(first)
    }

    /// The index of each of a format's columns. It warns of any others, which may be misspelt.
    pub(crate) fn columns<const N: usize>(&self, known: [&str; N]) -> Result<[Option<usize>; N]> {
        self.first_columns(&known)
    }

    /// Like [`columns`](Self::columns), for an earlier version of a format that has only the first of its `N` columns.
    pub(crate) fn first_columns<const N: usize>(
        &self,
        known: &[&str],
    ) -> Result<[Option<usize>; N]> {
        for (_, name) in self.names().filter(|(_, name)| !known.contains(name)) {
            let known = known.join(", ");
            tell!("warning: ignoring the column {name:?}: the columns are {known}");
        }
        let mut columns = [None; N];
        for (column, name) in columns.iter_mut().zip(known) {
            *column = self.column(name)?;
        }
        Ok(columns)
    }

    /// Refuses a table that is far too long before any row is parsed. The exact count is its reader's.
    pub(crate) fn check_length(&self, max_rows: usize) -> Result<()> {
        let bytes = self.text.as_bytes();
        let end = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
        let mut start = 0;
        let mut rows = memchr::memchr_iter(end, bytes).filter(|&end| {
            let line = &bytes[std::mem::replace(&mut start, end)..end];
            line.iter().any(u8::is_ascii_digit)
        });
        ensure!(
            rows.nth(max_rows + HEADER_SEARCH).is_none(),
            "the limit is {max_rows} rows"
        );
        Ok(())
    }

    /// Visits the rows that hold anything. An error gets the row's line.
    pub(crate) fn for_each_row(&self, mut visit: impl FnMut(&Row<'_>) -> Result<()>) -> Result<()> {
        let (mut reader, mut record) =
            (Records::new(self.text, self.separator), StringRecord::new());
        for _ in 0..=self.preamble.len() {
            reader.read(&mut record)?;
        }
        let columns = self.names().last().map_or(0, |(last, _)| last + 1);
        loop {
            let found = reader.read(&mut record);
            if !found.with_context(|| format!("line {}", self.line_of(&record)))? {
                return Ok(());
            }
            let repeats_header = record.iter().zip(&self.header).all(|(cell, name)| {
                bare(cell).len().abs_diff(name.len()) <= 2 && column_name(cell) == *name
            });
            let (sheet, record, cells) = (self, &record, record.len());
            let result = match width(record) {
                0 => Ok(()),
                _ if repeats_header && cells >= columns => Ok(()),
                filled if filled > columns || cells < columns => Err(anyhow!(
                    "it has {cells} cells, and the header has {columns}"
                )),
                _ => visit(&Row { sheet, record }),
            };
            result.with_context(|| format!("line {}", self.line_of(record)))?;
        }
    }

    /// The reader's own line numbers lag behind after empty lines and CRLF.
    fn line_of(&self, record: &StringRecord) -> usize {
        let start = record.position().map_or(0, |it| it.byte() as usize);
        let bytes = self.text.as_bytes();
        let blank = bytes[start..].iter().take_while(|it| b"\r\n".contains(it));
        let before = &bytes[..start + blank.count()];
        let count = |end: u8| memchr::memchr_iter(end, before).count();
        self.lines_before + 1 + count(b'\n').max(count(b'\r'))
    }
}
