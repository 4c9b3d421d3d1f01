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
pub(crate) use marks::may_be_grouped;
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
    match found {
        Some(found)
            if !found
                .parse()
                .is_ok_and(|found| (1..=latest).contains(&found)) =>
        {
            bail!(
                "it is in version {found:?} of the {format} format, and the latest that this qslice reads is version {latest}"
            )
        }
        found => Ok(found.and_then(|found| found.parse().ok()).unwrap_or(latest)),
    }
}

impl<'a> Sheet<'a> {
    /// Takes as the header the first row that names all the `required` columns.
    pub(crate) fn new(text: &'a str, required: &[&str]) -> Result<Self> {
        for separator in SEPARATORS {
            let mut preamble = Vec::new();
            let records = Records::new(text, separator).while_readable();
            for record in records.take(HEADER_SEARCH) {
                let header: Vec<String> = record.iter().map(column_name).collect();
                if required
                    .iter()
                    .all(|&name| header.iter().any(|cell| cell == name))
                {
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
        let first: String = text
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .take(80)
            .collect();
        bail!(
            "found no header with the columns {}. The first line is {first:?}",
            required.join(" and ")
        )
    }

    /// For a format whose columns have any names. The header is the first row of words that is as
    /// wide as the first row with a number in it.
    pub(crate) fn of_any_columns(text: &'a str) -> Result<Self> {
        let is_number = |cell: &str| bare(cell).replacen(',', ".", 1).parse::<f64>().is_ok();
        let width = |record: &StringRecord| {
            (0..record.len())
                .rfind(|&index| !bare(&record[index]).is_empty())
                .map_or(0, |last| last + 1)
        };
        let header = |separator| {
            let records: Vec<_> = Records::new(text, separator)
                .while_readable()
                .take(HEADER_SEARCH)
                .collect();
            let usual = |first: &usize| {
                records[*first..]
                    .iter()
                    .map(width)
                    .filter(|&it| it > 0)
                    .take(2)
                    .all(|it| it > 1)
            };
            let mut data = (1..records.len())
                .filter(|&index| records[index].iter().any(is_number))
                .filter(usual);
            data.find_map(|data| {
                let mut words = records[..data]
                    .iter()
                    .filter(|record| !record.iter().any(is_number));
                words
                    .find(|record| width(record) >= width(&records[data]))
                    .cloned()
            })
        };
        let widest = SEPARATORS
            .into_iter()
            .rev()
            .filter_map(header)
            .max_by_key(width);
        let header = widest.context(
            "found no header above rows of numbers: name each column, with the figure last",
        )?;
        let names: Vec<String> = header
            .iter()
            .map(column_name)
            .filter(|name| !name.is_empty())
            .collect();
        Self::new(text, &names.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// Each named column's index and name.
    pub(crate) fn names(&self) -> impl Iterator<Item = (usize, &str)> {
        self.header
            .iter()
            .map(String::as_str)
            .enumerate()
            .filter(|(_, name)| !name.is_empty())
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
        for name in self
            .header
            .iter()
            .filter(|name| !name.is_empty() && !known.contains(&&***name))
        {
            tell!(
                "warning: ignoring the column {name:?}: the columns are {}",
                known.join(", ")
            );
        }
        let mut columns = [None; N];
        for (column, name) in columns.iter_mut().zip(known) {
            *column = self.column(name)?;
        }
        Ok(columns)
    }

    /// Refuses a table that is far too long before any row is parsed. The exact count is its reader's.
    pub(crate) fn check_length(&self, most_rows: usize) -> Result<()> {
        let bytes = self.text.as_bytes();
        let end = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
        let mut start = 0;
        let mut rows = memchr::memchr_iter(end, bytes).filter(|&end| {
            let line = &bytes[std::mem::replace(&mut start, end)..end];
            line.iter().any(u8::is_ascii_digit)
        });
        ensure!(
            rows.nth(most_rows + HEADER_SEARCH).is_none(),
            "the limit is {most_rows} rows"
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
        let width = self
            .header
            .iter()
            .rposition(|name| !name.is_empty())
            .map_or(0, |last| last + 1);
        while reader
            .read(&mut record)
            .with_context(|| format!("line {}", self.line_of(&record)))?
        {
            let filled = (0..record.len()).rfind(|&index| !bare(&record[index]).is_empty());
            let repeats_header = record.iter().zip(&self.header).all(|(cell, name)| {
                bare(cell).len().abs_diff(name.len()) <= 2 && column_name(cell) == *name
            });
            let result = match filled {
                None => Ok(()),
                Some(_) if repeats_header && record.len() >= width => Ok(()),
                Some(last) if last >= width || record.len() < width => Err(anyhow!(
                    "it has {} cells, and the header has {width}",
                    record.len()
                )),
                Some(_) => visit(&Row {
                    sheet: self,
                    record: &record,
                }),
            };
            result.with_context(|| format!("line {}", self.line_of(&record)))?;
        }
        Ok(())
    }

    /// The reader's own line numbers lag behind after empty lines and CRLF.
    fn line_of(&self, record: &StringRecord) -> usize {
        let start = record
            .position()
            .map_or(0, |position| position.byte() as usize);
        let bytes = self.text.as_bytes();
        let blank = bytes[start..]
            .iter()
            .take_while(|byte| b"\r\n".contains(byte))
            .count();
        let count = |end: u8| {
            bytes[..start + blank]
                .iter()
                .filter(|&&byte| byte == end)
                .count()
        };
        self.lines_before + 1 + count(b'\n').max(count(b'\r'))
    }
}
