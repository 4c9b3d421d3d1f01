//! A figure as people write it in a table, such as `15.3 ± 1.5 ms` or `183 t/s (+22%)`.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex_lite::Regex;

/// Each with its length in nanoseconds.
const TIME_UNITS: [(&str, f64); 8] = [
    ("ns", 1.0),
    ("us", 1e3),
    ("µs", 1e3),
    ("μs", 1e3),
    ("ms", 1e6),
    ("s", 1e9),
    ("sec", 1e9),
    ("min", 6e10),
];

/// The numbers are still text, since their decimal mark is the table's to say.
pub(super) struct Quantity<'a> {
    pub(super) value: &'a str,
    pub(super) unit: &'a str,
    /// With its own unit, which may be `%`.
    pub(super) deviation: Option<(&'a str, &'a str)>,
}

impl<'a> Quantity<'a> {
    pub(super) fn split(text: &'a str) -> Option<Self> {
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
            let part = r"([-+]?\.?\d[\d.,]*(?:[eE][-+]?\d+)?)\s*([A-Za-zµμ%×][A-Za-z/]{0,11})?";
            Regex::new(&format!(
                r"^[~≈]?{part}\s*(?:(?:±|\+/?-)\s*{part})?\s*(?:\(.*\))?$"
            ))
            .expect("the pattern is valid")
        });
        // Nearly all are plain, and a table may have a million.
        if text.parse::<f64>().is_ok() {
            return Some(Self {
                value: text,
                unit: "",
                deviation: None,
            });
        }
        let parts = PATTERN.captures(text)?;
        let [value, unit, deviation, its_unit] =
            [1, 2, 3, 4].map(|index| parts.get(index).map(|it| it.as_str()));
        let unit = unit
            .or(its_unit.filter(|it| *it != "%"))
            .unwrap_or_default();
        Some(Self {
            value: value?,
            unit,
            deviation: deviation.map(|it| (it, its_unit.unwrap_or(unit))),
        })
    }
}

/// What turns a number in one unit into one in another.
pub(super) fn factor(from: &str, to: &str) -> Result<f64> {
    let length = |unit| {
        TIME_UNITS
            .iter()
            .find(|(name, _)| *name == unit)
            .map(|(_, length)| length)
    };
    let ratio = length(from).zip(length(to)).map(|(from, to)| from / to);
    ratio
        .or(from.eq_ignore_ascii_case(to).then_some(1.0))
        .with_context(|| {
            format!("the units {from:?} and {to:?} are mixed: write all figures in one")
        })
}

/// Whether a title or a unit names a time, such as `Mean [ms]` or `s/it`, and not a rate, such as `tokens per second`.
pub(super) fn is_time(name: &str) -> bool {
    let name = name.to_lowercase().replace('/', " per ");
    let words: Vec<_> = name
        .split(|it: char| !it.is_alphanumeric())
        .filter(|it| !it.is_empty())
        .collect();
    let is_unit = |word: &&str| {
        TIME_UNITS[..7].iter().any(|(unit, _)| unit == word) || ["second", "seconds"].contains(word)
    };
    let is_named = |word: &&str| ["time", "latency", "duration", "elapsed", "ttft"].contains(word);
    match words.iter().position(|word| *word == "per") {
        Some(per) => {
            !words.get(per + 1).is_some_and(is_unit)
                && words[..per].iter().any(|it| is_unit(it) || is_named(it))
        }
        // `tok_s` is a rate.
        None => {
            words
                .iter()
                .any(|it| is_named(it) || (is_unit(it) && !["s", "sec"].contains(it)))
                || name.ends_with("(s)")
                || name.ends_with("[s]")
                || name == "s"
        }
    }
}
