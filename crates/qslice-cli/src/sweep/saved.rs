//! The file in which a sweep saves its samples, and from which it resumes.

use std::{
    fs::{File, OpenOptions},
    io::{Read, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use qslice_drain::spreadsheet::escape;
use qslice_tune::Results;

use super::{
    Args, MAX_MIB,
    table::{Importer, LOWER_IS_BETTER, WHERE},
};
use crate::{figure::Figure, sheet::check_version};

/// All that stands above the samples. Only a sweep with the same head may add to them.
pub(super) fn head(line: &str, args: &Args) -> Result<Vec<u8>> {
    let running = &args.running;
    let mut comments = vec!["# qslice sweep 1".into(), format!("# command {line:?}")];
    // Cells that were added later would have been measured on another day's machine.
    for (name, levels) in &running.grid {
        comments.push(format!("# grid {name}={levels:?}"));
    }
    comments.extend(args.constraints.iter().map(|it| format!("{WHERE}{it}")));
    comments.extend(args.cost.iter().map(|name| format!("# cost {name:?}")));
    let is_wall = running.figure == Figure::Wall;
    if args.lower_is_better || is_wall {
        comments.push(LOWER_IS_BETTER.into());
    }
    let mut header = vec!["round", "test"];
    header.extend(running.grid.iter().map(|(name, _)| &**name));
    header.extend(["cost", "failure"]);
    header.push(if is_wall { "wall_ms" } else { "figure" });
    csv(comments.iter().map(|it| vec![&**it]).chain([header]))
}

pub(super) fn csv(rows: impl IntoIterator<Item = Vec<impl AsRef<str>>>) -> Result<Vec<u8>> {
    let mut csv = csv::WriterBuilder::new()
        .flexible(true)
        .from_writer(Vec::new());
    for row in rows {
        csv.write_record(row.iter().map(|cell| escape(cell.as_ref()).into_owned()))?;
    }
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
    let lock = fs4::FileExt::try_lock(&file);
    ensure!(
        !matches!(lock, Err(fs4::TryLockError::WouldBlock)),
        "another sweep is writing it: wait for that one, or give another --out"
    );
    let metadata = file.metadata()?;
    ensure!(
        metadata.is_file() && metadata.len() <= MAX_MIB << 20,
        "it must be a plain file of at most {MAX_MIB} MiB"
    );
    let (mut text, mut importer) = (String::new(), Importer::new(args));
    file.read_to_string(&mut text)
        .context("it is not the file of a sweep: give another --out")?;
    if text.is_empty() {
        file.write_all(head)?;
        return Ok((file, importer.results));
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
        importer.read_csv(&text[..whole])?;
    }
    Ok((file, importer.results))
}
