//! Points and commas in numbers, which may mark decimals or group thousands.

use super::{Sheet, bare, records::Records};

/// Whether a number reads as well with its mark grouping thousands, as `1.200` does and `0.200` doesn't.
pub(crate) fn may_be_grouped(number: &str, mark: char) -> bool {
    let is_digits = |part: &str| part.bytes().all(|it| it.is_ascii_digit());
    let parts = number.trim_start_matches(['-', '+']).split_once(mark);
    parts.is_some_and(|(high, low)| {
        (1..=3).contains(&high.len())
            && !high.starts_with('0')
            && low.len() == 3
            && is_digits(high)
            && is_digits(low)
    })
}

/// Whether a cell is a number, with a point or a comma as its decimal mark.
pub(crate) fn is_number(text: &str) -> bool {
    text.replacen(',', ".", 1).parse::<f64>().is_ok()
}

impl Sheet<'_> {
    pub(crate) fn is_comma_separated(&self) -> bool {
        self.separator == b','
    }

    /// Whether some number in it can only be read with `mark` as its decimal mark.
    pub(crate) fn shows_decimal_mark(&self, mark: char) -> bool {
        let shows = |cell: &str| {
            let mut numbers =
                bare(cell).split(|it: char| !it.is_ascii_digit() && !"-.,".contains(it));
            let number = numbers.next().unwrap_or_default();
            number.contains(mark)
                && !may_be_grouped(number, mark)
                && number.replacen(mark, ".", 1).parse::<f64>().is_ok()
        };
        Records::new(self.text, self.separator)
            .while_readable()
            .skip(self.preamble.len() + 1)
            .any(|record| record.iter().any(shows))
    }
}
