//! Refuses an output path before any work is done.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

pub(crate) fn check(inputs: &[PathBuf], outputs: &[&Option<PathBuf>]) -> Result<()> {
    for output in outputs.iter().copied().flatten() {
        let (name, real) = (output.display(), output.canonicalize().ok());
        let is_input =
            real.is_some() && inputs.iter().any(|input| input.canonicalize().ok() == real);
        ensure!(
            !is_input,
            "{name} is also the input, and would be overwritten"
        );
        let folder = output.parent().filter(|folder| *folder != Path::new(""));
        ensure!(
            folder.is_none_or(Path::is_dir),
            "can't write {name}: there is no such folder"
        );
    }
    Ok(())
}
