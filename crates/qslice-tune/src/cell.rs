use std::fmt;

use itertools::Itertools;
use serde::{Serialize, Serializer};

pub(crate) const MAX_CELLS: usize = 10_000;
pub(crate) const MAX_LEVELS: usize = 256;
pub(crate) const MAX_KNOBS: usize = 64;

/// A level as a number, if it is one.
pub(crate) fn number(level: &str) -> Option<f64> {
    level.parse().ok().filter(|number: &f64| number.is_finite())
}

/// A level for each knob. It prints as `ubatch=512, batch=2048`, and is an object in JSON.
///
/// The order of the knobs counts in `==`, and so when [`Grid::plan`](crate::Grid::plan) looks for runs that are done.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cell(pub(crate) Vec<(String, String)>);

impl Cell {
    /// A cell from the names of knobs and their levels.
    pub fn new(levels: impl IntoIterator<Item = (impl ToString, impl ToString)>) -> Self {
        let levels = levels.into_iter();
        let texts = levels.map(|(knob, level)| (knob.to_string(), level.to_string()));
        Self(texts.collect())
    }

    /// A knob's level.
    pub fn level(&self, knob: &str) -> Option<&str> {
        Some(self.levels().find(|(name, _)| *name == knob)?.1)
    }

    /// Each knob's name and level.
    pub fn levels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(knob, level)| (&**knob, &**level))
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = self.levels().map(|(knob, level)| format!("{knob}={level}"));
        f.pad(&parts.join(", "))
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.levels())
    }
}
