//! The file in which a sweep saves its samples, and from which it resumes.

use std::{
    fs::{File, OpenOptions},
    io::{Read, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use qslice_drain::spreadsheet::escape;
use qslice_tune::Results;

use super::{Args, MOST_MIB, table};
use crate::{figure::Figure, sheet::check_version};

/// All that stands above the samples. Only a sweep with the same head may add to them.
pub(super) fn head(line: &str, args: &Args) -> Result<Vec<u8>> {
    let running = &args.running;
    let knobs = running.grid.iter().map(|(name, _)| &**name);
    let mut head = vec![
        vec!["# qslice sweep 1".into()],
        vec![format!("# command {line:?}")],
    ];
    // Cells that were added later would have been measured on another day's machine.
    head.extend(
        running
            .grid
            .iter()
            .map(|(name, levels)| vec![format!("# grid {name}={levels:?}")]),
    );
    head.extend(
        args.constraints
            .iter()
            .map(|it| vec![format!("{}{it}", table::WHERE)]),
    );
    head.extend(
        args.cost
            .iter()
            .map(|name| vec![format!("# cost {name:?}")]),
    );
    head.extend(
        (args.lower_is_better || running.figure == Figure::Wall)
            .then(|| vec![table::LOWER_IS_BETTER.into()]),
    );
    let figure = if running.figure == Figure::Wall {
        "wall_ms"
    } else {
        "figure"
    };
    head.push(
        ["round", "test"]
            .into_iter()
            .chain(knobs)
            .chain(["cost", "failure", figure])
            .map(str::to_owned)
            .collect(),
    );
    csv(head)
}

pub(super) fn csv(rows: impl IntoIterator<Item = Vec<String>>) -> Result<Vec<u8>> {
    let mut csv = csv::WriterBuilder::new()
        .flexible(true)
        .from_writer(Vec::new());
    rows.into_iter()
        .try_for_each(|row| csv.write_record(row.iter().map(|cell| escape(cell).into_owned())))?;
    Ok(csv.into_inner()?)
}

/// Opens the file for more samples, and reads those that it has. No other sweep can open it until it is dropped.
pub(super) fn open(path: &Path, head: &[u8], args: &Args) -> Result<(File, Results)> {
    let mut file = OpenOptions::new()
        .read(true)
        .append(true)
        .create(true)
        .open(path)?;
    // A file system without locks is no reason to refuse a sweep.
    ensure!(
        !matches!(
            fs4::FileExt::try_lock(&file),
            Err(fs4::TryLockError::WouldBlock)
        ),
        "another sweep is writing it: wait for that one, or give another --out"
    );
    let metadata = file.metadata()?;
    ensure!(
        metadata.is_file() && metadata.len() <= MOST_MIB << 20,
        "it must be a plain file of at most {MOST_MIB} MiB"
    );
    let (mut text, mut done) = (String::new(), Results::new());
    file.read_to_string(&mut text)
        .context("it is not the file of a sweep: give another --out")?;
    if text.is_empty() {
        file.write_all(head)?;
        return Ok((file, done));
    }
    check_version(&text, "sweep", 1)?;
    ensure!(
        text.as_bytes().starts_with(head),
        "it is not the file of this command, this grid and these constraints: give another --out"
    );
    // A crash may have cut the last line short.
    let whole = text.rfind('\n').map_or(0, |end| end + 1);
    file.set_len(whole as u64)?;
    if whole > head.len() {
        table::read_csv(&text[..whole], args, &mut table::Units::new(), &mut done)?;
    }
    Ok((file, done))
}
