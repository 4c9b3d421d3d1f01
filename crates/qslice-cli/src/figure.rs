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
    // Colour codes hold digits too. So do names such as f32 and p99, which are matched whole.
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"\x1b\[[0-9;]*[A-Za-z]|[A-Za-z_][\w-]*|((?:(?:±|\+/-) ?)?-?\.?\d+(?:[.,:hm]\d+)*(?:[eE][-+]?\d+)?)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let last = TOKEN
        .captures_iter(output)
        .filter_map(|token| token.get(1))
        .last();
    let text = last.context("it printed no number")?.as_str();
    text.parse().ok().with_context(|| {
        format!("its last number is {text:?}, which is ambiguous: print one plain number, such as 1234.5")
    })
}
