//! Writes output files, and refuses a bad path before any work is done.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use same_file::Handle;

/// Linux follows this many symbolic links.
const MAX_LINKS: usize = 40;

/// What identifies a file. It is equal for all names of one file, hard links among them.
#[derive(PartialEq)]
enum Identity {
    Existing(Handle),
    /// Where it will be made.
    New(PathBuf),
}

/// `None` for a device or a pipe, which a write doesn't destroy.
fn identity(path: &Path) -> Result<Option<Identity>> {
    if let Ok(metadata) = fs::metadata(path) {
        ensure!(!metadata.is_dir(), "it is a folder");
        let handle = metadata.is_file().then(|| Handle::from_path(path).ok());
        return Ok(handle.flatten().map(Identity::Existing));
    }
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let folder = path.parent().and_then(|it| it.canonicalize().ok());
        let place = folder.filter(|it| it.is_dir()).zip(path.file_name());
        let (folder, name) = place.context("there is no such folder")?;
        match fs::read_link(&path) {
            Ok(target) => path = folder.join(target),
            Err(_) => return Ok(Some(Identity::New(folder.join(name)))),
        }
    }
    bail!("its links form a loop")
}

pub(crate) fn check(inputs: &[PathBuf], outputs: &[&Option<PathBuf>]) -> Result<()> {
    let inputs = inputs.iter().filter(|path| path.is_file());
    let mut taken: Vec<_> = inputs
        .filter_map(|path| Some((identity(path).ok()??, "the input")))
        .collect();
    for output in outputs.iter().copied().flatten() {
        let name = output.display();
        let Some(identity) = identity(output).with_context(|| format!("can't write {name}"))?
        else {
            continue;
        };
        if let Some((_, role)) = taken.iter().find(|(other, _)| *other == identity) {
            bail!("{name} is also {role}, and would be overwritten");
        }
        taken.push((identity, "another output"));
    }
    Ok(())
}

pub(crate) fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| format!("can't write {}", path.display()))
}
