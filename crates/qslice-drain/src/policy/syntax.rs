//! Policy strings.

use std::{fmt, str::FromStr, time::Duration};

use qslice_coalesce::Rule;
use qslice_pace::{Every, Pace, Rest};

use super::{Policy, PolicyError};

const KEYS: &str = "bound, batch, dispatches, work, upload, depth, idle, idle-every and duty";
/// Longer names first, since `B` ends them all.
const BYTE_UNITS: [(&str, u64); 7] = [
    ("GiB", 1 << 30),
    ("MiB", 1 << 20),
    ("KiB", 1 << 10),
    ("GB", 1_000_000_000),
    ("MB", 1_000_000),
    ("kB", 1_000),
    ("B", 1),
];

impl FromStr for Policy {
    type Err = PolicyError;

    fn from_str(text: &str) -> Result<Self, PolicyError> {
        let mut policy = Self::new(Rule::unlimited());
        let mut every = None;
        let mut keys = Vec::new();
        for part in text.split(',').map(str::trim) {
            let expected = |what: &str| syntax(part, format!("expected {what}"));
            let (key, value) = part
                .split_once('=')
                .ok_or_else(|| expected("key=value, such as bound=16ms"))?;
            let (key, value) = (key.trim(), value.trim());
            if keys.contains(&key) {
                return Err(syntax(part, format!("{key} is given twice")));
            }
            keys.push(key);
            let number = |what| count(value).ok_or_else(|| expected(what));
            let length = || time(value).ok_or_else(|| expected("a time with a unit, such as 16ms"));
            let rule = policy.rule;
            match key {
                "bound" => policy = policy.with_bound(length()?)?,
                "batch" if value == "all" => {}
                "batch" => policy.rule = rule.max_quanta(number("a whole number or `all`")?)?,
                "dispatches" => policy.rule = rule.max_dispatches(number("a whole number")?)?,
                "work" => policy.rule = rule.max_work(number("a whole number, such as 200e9")?)?,
                "upload" => {
                    let size = bytes(value).ok_or_else(|| expected("a size, such as 64MiB"))?;
                    policy.rule = rule.max_upload_bytes(size)?;
                }
                "depth" if value == "unbounded" => policy = policy.with_depth(usize::MAX)?,
                "depth" => {
                    let depth = number("a whole number or `unbounded`")?;
                    policy = policy.with_depth(depth.try_into().unwrap_or(usize::MAX))?;
                }
                "idle" | "duty" if policy.pace.is_some() => {
                    return Err(syntax(part, "give idle or duty, not both".into()));
                }
                "idle" => policy.pace = Some(Pace::idle(length()?)),
                "duty" => {
                    let share = percent(value).ok_or_else(|| expected("a share, such as 70%"))?;
                    policy.pace = Some(Pace::duty(share)?);
                }
                "idle-every" => {
                    let interval = count(value).map(Every::Batches);
                    let interval = interval.or_else(|| time(value).map(Every::Time));
                    let what = "a time or a number of batches";
                    every = Some((part, interval.ok_or_else(|| expected(what))?));
                }
                _ => {
                    return Err(syntax(
                        part,
                        format!("unknown key {key:?}: the keys are {KEYS}"),
                    ));
                }
            }
        }
        if let Some((part, every)) = every {
            let alone = || syntax(part, "idle-every needs idle or duty beside it".into());
            policy.pace = Some(policy.pace.ok_or_else(alone)?.with_every(every)?);
        }
        if policy.rule == Rule::unlimited() && !keys.contains(&"batch") {
            policy.rule = policy.rule.max_quanta(1)?;
        }
        Ok(policy)
    }
}

fn syntax(part: &str, problem: String) -> PolicyError {
    let part = part.to_owned();
    PolicyError::Syntax { part, problem }
}

fn whole(number: f64) -> Option<u64> {
    (number >= 0.0 && number < u64::MAX as f64 && number.fract() == 0.0).then_some(number as u64)
}

fn count(text: &str) -> Option<u64> {
    text.parse().ok().or_else(|| whole(text.parse().ok()?))
}

fn time(text: &str) -> Option<Duration> {
    // Only a longer text can reach the sum at which `humantime` panics.
    (text.len() <= 20).then(|| humantime::parse_duration(text).ok())?
}

fn percent(text: &str) -> Option<f64> {
    Some(text.strip_suffix('%')?.trim().parse::<f64>().ok()? / 100.0)
}

fn bytes(text: &str) -> Option<u64> {
    let (number, unit) = BYTE_UNITS
        .iter()
        .find_map(|&(name, unit)| Some((text.strip_suffix(name)?.trim(), unit)))
        .unwrap_or((text, 1));
    match count(number) {
        Some(count) => count.checked_mul(unit),
        None => whole((number.parse::<f64>().ok()? * unit as f64).ceil()),
    }
}

/// A time in the largest unit that shows it exactly.
fn show_time(time: Duration) -> String {
    let nanos = time.as_nanos();
    let (name, unit) = [("s", 1_000_000_000), ("ms", 1_000_000), ("us", 1_000)]
        .into_iter()
        .find(|(_, unit)| nanos.is_multiple_of(*unit))
        .unwrap_or(("ns", 1));
    format!("{}{name}", nanos / unit)
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rule = self.rule;
        let pace = self.pace.as_ref();
        let parts = [
            rule.time()
                .map(|bound| format!("bound={}", show_time(bound))),
            (rule == Rule::unlimited()).then(|| "batch=all".to_owned()),
            rule.quanta().map(|quanta| format!("batch={quanta}")),
            rule.dispatches().map(|count| format!("dispatches={count}")),
            rule.work().map(|work| format!("work={work}")),
            rule.upload_bytes().and_then(|size| {
                let (name, unit) = BYTE_UNITS.iter().find(|(_, unit)| size % unit == 0)?;
                Some(format!("upload={}{name}", size / unit))
            }),
            self.depth.map(|depth| match depth {
                usize::MAX => "depth=unbounded".to_owned(),
                _ => format!("depth={depth}"),
            }),
            pace.and_then(|pace| match pace.rest() {
                Rest::Fixed(length) => Some(format!("idle={}", show_time(length))),
                Rest::Duty(share) => {
                    // Twelve digits hide the error of the division by 100.
                    let percent: f64 = format!("{:.11e}", share * 100.0).parse().ok()?;
                    Some(format!("duty={percent}%"))
                }
                _ => None,
            }),
            pace.and_then(|pace| match pace.every() {
                Every::Batches(count @ 2..) => Some(format!("idle-every={count}")),
                Every::Time(interval) => Some(format!("idle-every={}", show_time(interval))),
                _ => None,
            }),
        ];
        f.pad(&parts.into_iter().flatten().collect::<Vec<_>>().join(","))
    }
}
