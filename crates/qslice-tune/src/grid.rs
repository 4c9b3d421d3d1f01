use std::{collections::HashMap, fmt};

use serde::{Serialize, Serializer};

use crate::{Error, Results, constraint::Constraint, error::ensure};

pub(crate) const MOST_CELLS: usize = 10_000;
pub(crate) const MOST_LEVELS: usize = 256;
pub(crate) const MOST_KNOBS: usize = 64;
pub(crate) const MOST_SAMPLES: usize = 1_000_000;

pub(crate) fn number(level: &str) -> Option<f64> {
    level.parse().ok().filter(|number: &f64| number.is_finite())
}

/// A level for each knob. It prints as `ubatch=512, batch=2048`, and is an object in JSON.
///
/// The order of the knobs counts in `==`, and so when [`Grid::plan`] looks for runs that are done.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cell(pub(crate) Vec<(String, String)>);

impl Cell {
    /// From the names of knobs and their levels.
    pub fn new(levels: impl IntoIterator<Item = (impl ToString, impl ToString)>) -> Self {
        Self(
            levels
                .into_iter()
                .map(|(knob, level)| (knob.to_string(), level.to_string()))
                .collect(),
        )
    }

    /// A knob's level.
    pub fn level(&self, knob: &str) -> Option<&str> {
        self.levels()
            .find(|(name, _)| *name == knob)
            .map(|(_, level)| level)
    }

    /// Each knob's name and level.
    pub fn levels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(knob, level)| (&**knob, &**level))
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<String> = self
            .levels()
            .map(|(knob, level)| format!("{knob}={level}"))
            .collect();
        f.pad(&parts.join(", "))
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.levels())
    }
}

/// Every combination of some knobs' levels, less those that a constraint rules out.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Grid {
    pub(crate) knobs: Vec<(String, Vec<String>)>,
    constraints: Vec<Constraint>,
}

impl Grid {
    /// A grid with no knobs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a knob.
    ///
    /// # Errors
    /// If its name or a level is empty or comes twice, or past 256 levels or 10,000 combinations.
    pub fn knob(
        mut self,
        name: &str,
        levels: impl IntoIterator<Item = impl ToString>,
    ) -> Result<Self, Error> {
        let levels: Vec<String> = levels
            .into_iter()
            .take(MOST_LEVELS + 1)
            .map(|level| level.to_string())
            .collect();
        ensure(!name.is_empty() && self.levels(name).is_none(), || {
            format!("the knob {name:?} needs a name of its own")
        })?;
        ensure((1..=MOST_LEVELS).contains(&levels.len()), || {
            format!("{name} needs 1 to {MOST_LEVELS} levels")
        })?;
        for (index, level) in levels.iter().enumerate() {
            ensure(
                !level.is_empty() && !levels[..index].contains(level),
                || format!("{name} has the level {level:?}, which is empty or comes twice"),
            )?;
        }
        self.knobs.push((name.to_owned(), levels));
        ensure(
            self.size() <= MOST_CELLS && self.knobs.len() <= MOST_KNOBS,
            || {
                format!(
                    "with {name} the grid has {} combinations, and the limits are {MOST_CELLS} of those and {MOST_KNOBS} knobs",
                    self.size()
                )
            },
        )?;
        Ok(self)
    }

    /// Keeps only the cells where a comparison holds, such as `ubatch <= batch` or `mode != fast`.
    ///
    /// # Errors
    /// Unless it compares a knob with a knob, a number or one of its levels.
    pub fn require(mut self, comparison: &str) -> Result<Self, Error> {
        let constraint = Constraint::parse(comparison, |name| self.levels(name))?;
        self.constraints.push(constraint);
        Ok(self)
    }

    fn levels(&self, name: &str) -> Option<&[String]> {
        self.knobs
            .iter()
            .find(|(knob, _)| knob == name)
            .map(|(_, levels)| &levels[..])
    }

    pub(crate) fn size(&self) -> usize {
        self.knobs
            .iter()
            .fold(1, |size, (_, levels)| size.saturating_mul(levels.len()))
    }

    /// Its cells, with the last knob changing fastest.
    pub fn cells(&self) -> impl Iterator<Item = Cell> {
        let cell = |mut index: usize| {
            let levels = self.knobs.iter().rev().map(|(knob, levels)| {
                let level = &levels[index % levels.len()];
                index /= levels.len();
                (knob, level)
            });
            Cell::new(levels.collect::<Vec<_>>().into_iter().rev())
        };
        (0..self.size()).map(cell).filter(|cell| self.allows(cell))
    }

    pub(crate) fn allows(&self, cell: &Cell) -> bool {
        self.constraints.iter().all(|it| it.allows(cell))
    }

    /// The runs to make, in order, each with its round: every cell once a round, in a fresh shuffle.
    /// Those that are `done` are left out, and so are cells that have failed, so a sweep can resume.
    ///
    /// # Errors
    /// If no cell is left by the constraints, or there are no rounds or over a million runs.
    pub fn plan(
        &self,
        rounds: usize,
        seed: u64,
        done: &Results,
    ) -> Result<Vec<(usize, Cell)>, Error> {
        let cells: Vec<Cell> = self.cells().collect();
        ensure(!cells.is_empty(), || {
            "the constraints rule out every cell".into()
        })?;
        ensure(
            (1..=MOST_SAMPLES).contains(&rounds.saturating_mul(cells.len())),
            || {
                format!(
                    "{rounds} rounds of {} cells are not 1 to {MOST_SAMPLES} runs",
                    cells.len()
                )
            },
        )?;
        let runs: HashMap<&Cell, usize> = done.runs();
        let orders = qslice_trial::rounds(cells.len(), rounds, seed).enumerate();
        let all =
            orders.flat_map(|(round, order)| order.into_iter().map(move |cell| (round, cell)));
        let left =
            all.filter(|&(round, cell)| runs.get(&cells[cell]).is_none_or(|&runs| runs <= round));
        Ok(left
            .map(|(round, cell)| (round, cells[cell].clone()))
            .collect())
    }
}
