//! Names the files of a sweep, which become the levels of a knob where their figures disagree.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use itertools::Itertools;

/// The name of that knob.
pub(super) const FILE: &str = "file";

/// The shortest names that tell them apart: without folder and extension, without folder, or whole.
pub(super) fn names(files: &[PathBuf]) -> Vec<String> {
    let forms: [fn(&Path) -> Option<&OsStr>; 2] = [Path::file_stem, Path::file_name];
    let shortened = forms.into_iter().find_map(|form| {
        let name = |path: &PathBuf| Some(form(path)?.to_string_lossy().into_owned());
        let names: Vec<_> = files.iter().map(name).collect::<Option<_>>()?;
        names.iter().all_unique().then_some(names)
    });
    shortened.unwrap_or_else(|| files.iter().map(|it| it.display().to_string()).collect())
}
