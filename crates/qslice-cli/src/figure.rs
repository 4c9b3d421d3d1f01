//! The figure of a command's run.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex_lite::Regex;

/// What is measured of a command.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Figure {
    Wall,
    Stdout,
}

/// The last number in a command's output.
pub(crate) fn last_number(output: &str) -> Result<f64> {
    Ok(last_number_in_line(output)?.1)
}

/// The last number, between the text that its line has before it and after it.
pub(crate) fn last_number_in_line(output: &str) -> Result<(&str, f64, &str)> {
    // Colour codes hold digits too. So do names such as f32 and p99, which are matched whole.
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"\x1b\[[0-9;]*[A-Za-z]|[A-Za-z_][\w-]*|((?:(?:±|\+/-) ?)?-?\.?\d+(?:[.,:hm]\d+)*(?:[eE][-+]?\d+)?)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let numbers = TOKEN.captures_iter(output).filter_map(|it| it.get(1));
    let last = numbers.last().context("it printed no number")?;
    let text = last.as_str();
    let number = text.parse().ok().with_context(|| {
        format!("its last number is {text:?}, which is ambiguous: print one plain number, such as 1234.5")
    })?;
    let before = output[..last.start()].rsplit('\n').next().unwrap_or("");
    let after = output[last.end()..].lines().next().unwrap_or("");
    Ok((before, number, after))
}
