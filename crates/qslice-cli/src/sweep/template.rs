//! Puts a cell's levels into a shell command, as text and never as syntax.

use std::process::Command;

use anyhow::{Result, ensure};
use qslice_tune::Cell;

use crate::command::shell;

/// A level of plain characters goes in as it is, which is right inside `$(( ))` too. Any other goes
/// through a variable, whose value the shell doesn't parse.
pub(super) fn fill(template: &str, cell: &Cell) -> Result<Command> {
    let (mut line, mut rest, mut quote, mut variables) =
        (String::new(), template, None, Vec::new());
    while let Some(letter) = rest.chars().next() {
        let found = cell.levels().find_map(|(knob, level)| {
            let after = rest.strip_prefix('{')?.strip_prefix(knob)?;
            Some((after.strip_prefix('}')?, level))
        });
        if let Some((after, level)) = found {
            let is_plain = |it: char| it.is_ascii_alphanumeric() || "_.+/:-".contains(it);
            if level.chars().all(is_plain) && !line.ends_with('$') {
                line += level;
            } else {
                ensure!(
                    cfg!(unix),
                    "the level {level:?} can't be passed safely to this system's shell"
                );
                ensure!(!line.ends_with('$'), "write {{knob}} with no $ before it");
                let name = format!("QSLICE_LEVEL_{}", variables.len());
                line += &match quote {
                    Some('"') => format!("${{{name}}}"),
                    Some(_) => format!("'\"${{{name}}}\"'"),
                    None => format!("\"${{{name}}}\""),
                };
                variables.push((name, level));
            }
            rest = after;
            continue;
        }
        let is_escape = letter == '\\' && quote != Some('\'');
        let escaped = rest.chars().nth(1).filter(|_| is_escape);
        if "'\"".contains(letter) && quote.is_none_or(|open| open == letter) {
            quote = quote.xor(Some(letter));
        }
        let length = letter.len_utf8() + escaped.map_or(0, char::len_utf8);
        line += &rest[..length];
        rest = &rest[length..];
    }
    let mut command = shell(&line);
    command.envs(variables);
    Ok(command)
}
