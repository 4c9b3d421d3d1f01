//! Reads a plan whose times are filled in, or any list of runs.

use std::{collections::HashSet, path::Path, time::Duration};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use qslice_trial::{Phase, Protocol, Receipt, Run};

use super::Args;
use crate::{
    inputs::read_text,
    sheet::{Row, Sheet},
};

const COLUMNS: [&str; 8] = [
    "arm", "ms", "run", "round", "role", "digest", "stop_ms", "clean",
];
const MAX_MIB: u64 = 256;
const MAX_RUNS: usize = 1_100_000;
const LONGEST_MS: f64 = 1e15;

struct Line {
    run: Option<u64>,
    round: Option<u64>,
    arm: String,
    phase: Phase,
    /// Its arm's place among the arms, if its role says.
    place: Option<usize>,
    /// `None` where the time is empty.
    result: Option<Result<Run, String>>,
}

fn line(row: &Row<'_>, columns: [Option<usize>; 8]) -> Result<Line> {
    let [arm, ms, run, round, role, digest, stop, clean] = columns;
    let text = |column| row.optional(column);
    let (phase, place) = match &*text(role).to_lowercase().replace(['-', '_', ' '], "") {
        "warmup" => (Phase::WarmUp, None),
        "baseline" => (Phase::Timed, Some(0)),
        "" | "candidate" => (Phase::Timed, None),
        other => {
            let place = other
                .strip_prefix("candidate")
                .and_then(|it| it.parse().ok());
            let role = text(role);
            ensure!(
                place.is_some(),
                "role is {role:?}, and not warm-up, baseline or candidate"
            );
            (Phase::Timed, place)
        }
    };
    let evidence = |mut run: Run| {
        if !text(digest).is_empty() {
            run = run.digest(text(digest).to_lowercase());
        }
        if let Some(ms) = row.number(stop, 1e9)? {
            run = run.stop_time(Duration::from_secs_f64(ms / 1e3));
        }
        Ok(match &*text(clean).to_lowercase() {
            "" => run,
            "true" | "yes" | "1" => run.clean(true),
            "false" | "no" | "0" => run.clean(false),
            other => bail!("clean is {other:?}, and not true or false"),
        })
    };
    let result = if text(ms).eq_ignore_ascii_case("failed") {
        Some(Err("it is marked as failed".into()))
    } else {
        let time = row.number(ms, LONGEST_MS)?;
        ensure!(
            time != Some(0.0) || phase == Phase::WarmUp,
            "ms is 0: give a time, or the word failed"
        );
        time.map(|ms| evidence(Run::from_ms(ms)))
            .transpose()?
            .map(Ok)
    };
    ensure!(!text(arm).is_empty(), "arm is empty");
    let number = |column, name| {
        let number = row.count(column, u32::MAX.into())?;
        ensure!(number.is_some() == column.is_some(), "{name} is empty");
        Ok(number)
    };
    Ok(Line {
        run: number(run, "run")?,
        round: number(round, "round")?,
        arm: text(arm).into(),
        phase,
        place,
        result,
    })
}

pub(super) fn read(path: &Path, protocol: Protocol, args: &Args) -> Result<Receipt> {
    let text = read_text(path, MAX_MIB)?;
    let sheet = Sheet::new(&text, &COLUMNS[..2])?;
    let (columns, mut lines) = (sheet.columns(COLUMNS)?, Vec::new());
    sheet.for_each_row(|row| {
        ensure!(lines.len() < MAX_RUNS, "the limit is {MAX_RUNS} runs");
        lines.push(line(row, columns)?);
        Ok(())
    })?;
    // A spreadsheet may have been sorted by another column.
    lines.sort_by_key(|line| line.run);
    let numbers = lines.iter().filter_map(|line| line.run);
    if let Some((run, _)) = numbers.tuple_windows().find(|(a, b)| a == b) {
        bail!("run {run} is there twice");
    }
    let arms = arms(&lines, &args.arms)?;
    let runs = |arm: &String| lines.iter().filter(|line| line.arm == *arm).count();
    let is_stray = |arm: &&String| 3 * runs(arm) < lines.len() / arms.len();
    if is_planned(&lines)
        && let Some(stray) = arms.iter().find(is_stray)
    {
        bail!("the arm {stray:?} has far fewer runs than the others: is its name misspelt?");
    }
    drop_unfinished_rounds(&mut lines)?;

    let (mut runs, mut seen) = (Vec::new(), vec![0; arms.len()]);
    let first = lines.iter().filter_map(|it| it.round).min().unwrap_or(0);
    for line in lines {
        let arm = arms.iter().position(|arm| *arm == line.arm).unwrap_or(0);
        let round = line.round.map_or(seen[arm], |it| (it - first) as usize);
        seen[arm] += usize::from(line.phase == Phase::Timed);
        let result = line.result.unwrap_or(Ok(Run::from_ms(0.0)));
        runs.push((line.phase, round, arm, result));
    }
    let protocol = if args.early_stop {
        protocol
    } else {
        protocol.with_rounds(seen.into_iter().max().unwrap_or_default())?
    };
    let mut receipt = Receipt::new(protocol, arms)?;
    receipt.note("order and times", "read from a file");
    for (phase, round, arm, result) in runs {
        receipt.record(phase, round, arm, result)?;
    }
    Ok(receipt)
}

/// Whether the runs are in rounds, and not a plain list.
fn is_planned(lines: &[Line]) -> bool {
    lines
        .iter()
        .any(|line| line.phase == Phase::WarmUp || line.round != lines[0].round)
}

/// The names, with the baseline first.
fn arms(lines: &[Line], named: &[String]) -> Result<Vec<String>> {
    let mut arms: Vec<String> = Vec::new();
    for line in lines {
        if !arms.contains(&line.arm) {
            let folded = line.arm.to_lowercase();
            if let Some(alike) = arms.iter().find(|arm| arm.to_lowercase() == folded) {
                bail!("the arms {alike:?} and {:?} differ only in case", line.arm);
            }
            ensure!(arms.len() < 100, "it names more than 100 arms");
            arms.push(line.arm.clone());
        }
    }
    ensure!(!arms.is_empty(), "it has a header and no runs");
    let is_known = |name: &String| arms.iter().any(|arm| arm == name.trim());
    if let Some(unknown) = named.iter().find(|name| !is_known(name)) {
        bail!("it has no arm {unknown:?}, only {arms:?}");
    }
    let role = |arm: &String| {
        let mut own = lines.iter().filter(|line| line.arm == *arm);
        own.find_map(|line| line.place)
    };
    let baselines = arms.iter().filter(|arm| role(arm) == Some(0)).count();
    if named.is_empty() && baselines != 1 {
        // Only in a fixed order is the first to run likely to be the baseline.
        let shuffled = is_planned(lines);
        ensure!(
            baselines == 0 && !shuffled,
            "it doesn't say which one arm is the baseline: name it, as in --samples FILE BASELINE"
        );
        let first = &arms[0];
        tell!("warning: taking the first arm, {first:?}, as the baseline");
    }
    arms.sort_by_cached_key(|arm| {
        let given = named.iter().position(|name| name.trim() == arm);
        (given.unwrap_or(usize::MAX), role(arm).unwrap_or(usize::MAX))
    });
    Ok(arms)
}

/// A plan may be judged before its end. A hole before that is an error, as it could hide a slow run.
fn drop_unfinished_rounds(lines: &mut Vec<Line>) -> Result<()> {
    let failed: HashSet<String> = lines
        .iter()
        .filter(|line| matches!(line.result, Some(Err(_))))
        .map(|line| line.arm.clone())
        .collect();
    lines.retain(|line| line.result.is_some() || !failed.contains(&line.arm));
    let is_hole = |line: &Line| line.phase == Phase::Timed && line.result.is_none();
    let Some(hole) = lines.iter().position(is_hole) else {
        return Ok(());
    };
    let Line { run, round, .. } = lines[hole];
    let run = run.unwrap_or(hole as u64 + 1);
    ensure!(
        lines[hole..].iter().all(|line| line.result.is_none()),
        "run {run} has no time, and later ones do: fill it in, or write failed"
    );
    let end = lines
        .iter()
        .position(|line| round.is_some() && line.round == round);
    lines.truncate(end.unwrap_or(hole));
    ensure!(
        !lines.is_empty(),
        "no round has all its times: fill in the ms column"
    );
    tell!("warning: the times end before run {run}, so only the rounds before its own are judged");
    Ok(())
}
