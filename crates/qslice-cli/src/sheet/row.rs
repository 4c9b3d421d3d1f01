//! The cells of one row, as text or as numbers.

use std::ops::RangeInclusive;

use anyhow::{Result, anyhow, ensure};
use csv::StringRecord;
use qslice_drain::spreadsheet::unescape;

use super::{Sheet, bare, may_be_grouped};

/// A row below the header.
pub(crate) struct Row<'a> {
    pub(super) sheet: &'a Sheet<'a>,
    pub(super) record: &'a StringRecord,
}

impl Row<'_> {
    pub(crate) fn text(&self, column: usize) -> &str {
        unescape(bare(self.record.get(column).unwrap_or_default()))
    }

    /// The text of a column, which is empty if the table lacks that.
    pub(crate) fn optional(&self, column: Option<usize>) -> &str {
        column.map_or("", |column| self.text(column))
    }

    /// A number from 0 to `most`, or `None` for an absent column or an empty cell.
    ///
    /// Where commas don't separate the cells, the decimal mark may be a comma.
    pub(crate) fn number(&self, column: Option<usize>, most: f64) -> Result<Option<f64>> {
        self.within(column, 0.0..=most)
    }

    /// A number within a range, or `None` for an absent column or an empty cell.
    pub(crate) fn within(
        &self,
        column: Option<usize>,
        range: RangeInclusive<f64>,
    ) -> Result<Option<f64>> {
        let parse = |(column, text)| self.parse(column, text, range);
        self.filled(column).map(parse).transpose()
    }

    /// A number that is all or a part of a cell.
    pub(crate) fn parse(
        &self,
        column: usize,
        text: &str,
        range: RangeInclusive<f64>,
    ) -> Result<f64> {
        let name = &self.sheet.header[column];
        let mark = text.bytes().find(|it| matches!(it, b'.' | b','));
        if let Some(mark) = mark.map(char::from) {
            let known = self.sheet.decimal_mark.replace(Some(mark));
            let usual = known.unwrap_or(mark);
            // Semicolons go with decimal commas, and other separators with decimal points.
            let is_unusual = (mark == '.') == (self.sheet.separator == b';');
            ensure!(
                known.is_some()
                    || !(is_unusual && may_be_grouped(text, mark))
                    || self.sheet.shows_decimal_mark(mark),
                "{name} is {text:?}, where {mark:?} may be the decimal mark or may group thousands: write numbers \
                     without grouping, or give one of them another number of decimals",
            );
            ensure!(
                usual == mark,
                "{name} is {text:?}, but this file's decimal mark is {usual:?}: write numbers with that mark and no grouping",
            );
        }
        let number = match mark {
            Some(b',') => text.replacen(',', ".", 1).parse(),
            _ => text.parse(),
        };
        let number: f64 =
            number.map_err(|_| anyhow!("{name} is {text:?}, which is not a plain number"))?;
        ensure!(
            range.contains(&number),
            "{name} is {text:?}, outside {:?} to {:?}",
            range.start(),
            range.end()
        );
        Ok(number)
    }

    /// A whole number from 0 to `most`. A spreadsheet may have written it as `2.9E+10` or `3.0`.
    pub(crate) fn count(&self, column: Option<usize>, most: u64) -> Result<Option<u64>> {
        let Some((index, text)) = self.filled(column) else {
            return Ok(None);
        };
        if let Some(count) = text.parse().ok().filter(|&count| count <= most) {
            return Ok(Some(count));
        }
        let name = &self.sheet.header[index];
        let grouped = text.ends_with(".000") || text.ends_with(",000");
        ensure!(
            !grouped,
            "{name} is {text:?}, which may or may not be in thousands: write only its digits"
        );
        let number = self.number(column, most as f64)?.unwrap_or_default();
        ensure!(
            number.fract() == 0.0,
            "{name} is {text:?}, which is not a whole number"
        );
        Ok(Some(number as u64))
    }

    fn filled(&self, column: Option<usize>) -> Option<(usize, &str)> {
        Some((column?, self.optional(column))).filter(|(_, text)| !text.is_empty())
    }
}

/// Refuses a spreadsheet's last row, whose `value` is the `sum` of those above it.
pub(crate) fn refuse_total(label: &str, value: f64, sum: f64) -> Result<()> {
    let named = ["total", "totals", "sum"]
        .iter()
        .any(|name| label.eq_ignore_ascii_case(name));
    ensure!(
        !(named && sum > 0.0 && (value - sum).abs() <= sum / 1000.0),
        "this row is the total of those above it: remove it, or give it another name"
    );
    Ok(())
}
