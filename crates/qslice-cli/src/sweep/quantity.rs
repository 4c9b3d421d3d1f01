//! A figure as people write it in a table, such as `15.3 ± 1.5 ms`, `2m 30s` or `183 t/s (+22%)`.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex_lite::Regex;

use crate::time;

/// The numbers are still text, since their decimal mark is the table's to say.
#[derive(Default)]
pub(super) struct Quantity<'a> {
    pub(super) value: &'a str,
    pub(super) unit: &'a str,
    /// The parts of a duration that come before `value`, in its unit.
    pub(super) leading: f64,
    /// The deviation has its own unit, which may be `%`.
    pub(super) deviation: Option<(&'a str, &'a str)>,
}

impl<'a> Quantity<'a> {
    pub(super) fn split(text: &'a str) -> Option<Self> {
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
            let part = r"([-+]?\.?\d[\d.,]*(?:[eE][-+]?\d+)?)\s*([A-Za-zµμ%×][A-Za-z/]{0,11})?";
            Regex::new(&format!(
                r"^[~≈]?{part}\s*(?:(?:±|\+/?-)\s*{part})?\s*(?:\(.*\))?[^\x21-\x7e\xa0-\u{{2000}}]*$"
            ))
            .expect("the pattern is valid")
        });
        // Nearly all are plain, and a table may have a million.
        if text.parse::<f64>().is_ok() {
            return Some(Self {
                value: text,
                ..Self::default()
            });
        }
        let Some(parts) = PATTERN.captures(text) else {
            return Self::split_duration(text);
        };
        let [value, unit, deviation, its_unit] =
            [1, 2, 3, 4].map(|index| parts.get(index).map(|it| it.as_str()));
        let unit = unit.or(its_unit.filter(|it| *it != "%")).unwrap_or("");
        Some(Self {
            value: value?,
            unit,
            leading: 0.0,
            deviation: deviation.map(|it| (it, its_unit.unwrap_or(unit))),
        })
    }

    /// Whole numbers of ever shorter units of time, and then any quantity of time.
    fn split_duration(text: &'a str) -> Option<Self> {
        static FIRST: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^[~≈]?(\d+) ?([a-z]+),? ?(\d.{0,60})$").expect("the pattern is valid")
        });
        let (_, [count, unit, rest]) = FIRST.captures(text)?.extract();
        let rest = Self::split(rest)?;
        let ratio = nanoseconds(unit)? / nanoseconds(rest.unit)?;
        let leading = rest.leading + count.parse::<f64>().ok()? * ratio;
        (ratio > 1.0).then_some(Self { leading, ..rest })
    }
}

/// `m` is a minute only beside another unit of time.
fn nanoseconds(unit: &str) -> Option<f64> {
    let unit = match unit {
        "m" | "mins" | "minute" | "minutes" => "min",
        "hr" | "hrs" | "hour" | "hours" => "h",
        "secs" | "second" | "seconds" => "s",
        unit => unit,
    };
    time::nanoseconds(unit)
}

/// What turns a number in one unit into one in another.
pub(super) fn factor(from: &str, to: &str) -> Result<f64> {
    // Each reading of a unit: a base, and how many of that it is.
    fn readings(unit: &str) -> impl Iterator<Item = (String, f64)> {
        let time = nanoseconds(unit).map(|length| ("ns".into(), length));
        let multiple = [("k", 1), ("K", 1), ("M", 2), ("G", 3), ("T", 4)]
            .into_iter()
            .find_map(|(prefix, power)| {
                let rest = unit.strip_prefix(prefix)?;
                let (base, step) = rest
                    .strip_prefix('i')
                    .map_or((rest, 1000.0_f64), |base| (base, 1024.0));
                Some((base.to_lowercase(), step.powi(power)))
            });
        time.into_iter()
            .chain([(unit.to_lowercase(), 1.0)])
            .chain(multiple)
    }
    if from == to {
        return Ok(1.0);
    }
    let ratio = readings(from)
        .find_map(|(base, size)| readings(to).find(|it| it.0 == base).map(|it| size / it.1));
    ratio.with_context(|| {
        format!("the units {from:?} and {to:?} are mixed: write all figures in one")
    })
}

pub(super) fn is_time_unit(unit: &str) -> bool {
    time::nanoseconds(unit).is_some()
}
