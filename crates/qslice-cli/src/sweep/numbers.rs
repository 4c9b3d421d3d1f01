//! What the points and commas in a column mean. Levels that were written differently stay apart.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};

use super::columns::Survey;
use crate::sheet::{Sheet, is_number, may_be_grouped};

/// The greatest number over the least.
fn range(numbers: impl Iterator<Item = f64> + Clone) -> f64 {
    numbers.clone().fold(0.0, f64::max) / numbers.fold(f64::MAX, f64::min)
}

/// Refuses numbers such as 950, 1.100 and 1.200, which lie nearer together if the mark groups thousands.
pub(super) fn refuse_grouping(
    sheet: &Sheet<'_>,
    survey: &Survey<'_>,
    column: usize,
    mark: char,
) -> Result<()> {
    let units: HashSet<_> = survey.quantities(column).map(|it| it.unit).collect();
    let numbers: Vec<_> = survey.quantities(column).map(|it| it.value).collect();
    let mut marked = numbers.iter().filter(|it| it.contains(mark)).peekable();
    let Some(first) = marked.peek().copied() else {
        return Ok(());
    };
    // 950 ms may well stand beside 1.100 s.
    if units.len() > 1 || !marked.all(|it| may_be_grouped(it, mark)) {
        return Ok(());
    }
    let range_with = |replacement: &'static str| {
        let values = numbers
            .iter()
            .filter_map(move |it| it.replace(mark, replacement).parse().ok());
        range(values.filter(|value| *value > 0.0))
    };
    ensure!(
        2.0 * range_with("") > range_with(".") || sheet.shows_decimal_mark(mark),
        "{} has {first:?} among whole numbers, where {mark:?} may be the decimal mark or may group thousands: \
         write them without grouping, or all with decimals",
        sheet.titles[column],
    );
    Ok(())
}

/// How a spreadsheet may have respelt one knob's levels.
#[derive(Clone, Copy, Default)]
pub(super) struct Spelling {
    /// 0,5 is 0.5.
    has_decimal_commas: bool,
    /// 1.024 is 1024.
    has_grouping_points: bool,
}

impl Spelling {
    pub(super) fn of(sheet: &Sheet<'_>, survey: &Survey<'_>, column: usize) -> Result<Self> {
        if sheet.is_comma_separated() || !survey.cells(column).all(is_number) {
            return Ok(Self::default());
        }
        let marked = |mark| survey.cells(column).filter(move |it| it.contains(mark));
        // Where 64,1 stands beside 64,10 they are pairs, and no numbers.
        let mut spellings = HashMap::new();
        let is_distinct = marked(',')
            .all(|text| *spellings.entry(text.trim_end_matches('0')).or_insert(text) == text);
        let has_grouping_points = marked('.').next().is_some()
            && marked('.').all(|it| may_be_grouped(it, '.'))
            && sheet.shows_decimal_mark(',');
        if !has_grouping_points {
            refuse_grouping(sheet, survey, column, '.')?;
        }
        Ok(Self {
            has_decimal_commas: is_distinct && !marked(',').all(|it| may_be_grouped(it, ',')),
            has_grouping_points,
        })
    }

    /// The level in its plain spelling, in which 512.0 is also 512. Other digits stay, since version 3.10 is not 3.1.
    pub(super) fn level(self, text: &str) -> String {
        let text = if self.has_grouping_points && may_be_grouped(text, '.') {
            text.replace('.', "")
        } else if self.has_decimal_commas {
            text.replacen(',', ".", 1)
        } else {
            text.to_owned()
        };
        let (whole, zeros) = text.split_once('.').unwrap_or_default();
        let is_whole = whole.parse::<i64>().is_ok() && zeros.bytes().all(|it| it == b'0');
        if is_whole && !may_be_grouped(&text, '.') {
            whole.to_owned()
        } else {
            text
        }
    }
}
