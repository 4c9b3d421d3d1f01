use std::collections::HashMap;

use itertools::Itertools;

use crate::{
    Error, Results,
    cell::{Cell, MAX_CELLS, MAX_KNOBS, MAX_LEVELS},
    constraint::Constraint,
    error::ensure,
    results::MAX_SAMPLES,
};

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
        let levels = levels.into_iter().take(MAX_LEVELS + 1);
        let levels = levels.map(|level| level.to_string()).collect_vec();
        ensure!(
            !name.is_empty() && self.levels(name).is_none(),
            "the knob {name:?} needs a name of its own"
        );
        ensure!(
            (1..=MAX_LEVELS).contains(&levels.len()),
            "{name} needs 1 to {MAX_LEVELS} levels"
        );
        for (index, level) in levels.iter().enumerate() {
            ensure!(
                !level.is_empty() && !levels[..index].contains(level),
                "{name} has the level {level:?}, which is empty or comes twice"
            );
        }
        self.knobs.push((name.to_owned(), levels));
        ensure!(
            self.size() <= MAX_CELLS && self.knobs.len() <= MAX_KNOBS,
            "with {name} the grid has {} combinations, and the limits are {MAX_CELLS} of those and {MAX_KNOBS} knobs",
            self.size()
        );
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
        Some(&self.knobs.iter().find(|(knob, _)| knob == name)?.1)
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
        ensure!(!cells.is_empty(), "the constraints rule out every cell");
        ensure!(
            (1..=MAX_SAMPLES).contains(&rounds.saturating_mul(cells.len())),
            "{rounds} rounds of {} cells are not 1 to {MAX_SAMPLES} runs",
            cells.len()
        );
        let runs: HashMap<&Cell, usize> = done.runs();
        let orders = qslice_trial::rounds(cells.len(), rounds, seed).enumerate();
        let mut plan = Vec::new();
        for (round, order) in orders {
            let order = order.into_iter().map(|index| &cells[index]);
            let left = order.filter(|cell| runs.get(cell).is_none_or(|&runs| runs <= round));
            plan.extend(left.map(|cell| (round, cell.clone())));
        }
        Ok(plan)
    }
}
