use std::collections::HashSet;

use itertools::Itertools;

use crate::{
    Analysis, Cell, Error, Grid, Knob, Measured, Results, Test,
    cell::MAX_CELLS,
    error::ensure,
    results::Sample,
    scores::{Cells, Scored, figure_of},
    verdict,
};

/// A few samples can leave thousands of cells missing in each test. Past this many, later tests list none.
const MAX_MISSING: usize = 100_000;

/// How a sweep is judged.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    margin: f64,
    lower_is_better: bool,
    current: Vec<(String, String)>,
    constraints: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl Options {
    /// A margin of 2%, with higher figures better.
    pub fn new() -> Self {
        Self {
            margin: 0.02,
            lower_is_better: false,
            current: Vec::new(),
            constraints: Vec::new(),
        }
    }

    /// The difference that is too small to matter, as a fraction.
    pub fn margin(self, margin: f64) -> Self {
        Self { margin, ..self }
    }

    /// Whether the figures are times.
    pub fn lower_is_better(mut self, lower_is_better: bool) -> Self {
        self.lower_is_better = lower_is_better;
        self
    }

    /// The level that is in use, to say what a change would gain.
    pub fn current(mut self, knob: &str, level: impl ToString) -> Self {
        self.current.push((knob.to_owned(), level.to_string()));
        self
    }

    /// A constraint of the [`Grid`], whose excluded cells are neither judged nor missing.
    pub fn require(mut self, comparison: &str) -> Self {
        self.constraints.push(comparison.to_owned());
        self
    }

    fn sign(&self) -> f64 {
        if self.lower_is_better { -1.0 } else { 1.0 }
    }
}

impl Results {
    /// Judges each knob of each test.
    ///
    /// # Errors
    /// If there are no samples, the margin is not from 0 to 1, a current level was not compared, or
    /// a test has over 10,000 cells, 64 knobs or 256 levels of one.
    pub fn analyse(&self, options: &Options) -> Result<Analysis, Error> {
        let margin = options.margin;
        ensure!(
            (0.0..=1.0).contains(&margin),
            "the margin is {}%, and not 0 to 100%",
            100.0 * margin
        );
        ensure!(!self.tests.is_empty(), "there are no samples");
        let is_shared = |(name, samples): &&(String, Vec<Sample>)| {
            name.is_empty()
                && self.tests.len() > 1
                && samples.iter().all(|sample| sample.outcome.is_err())
        };
        let shared = self.tests.iter().find(is_shared);
        let shared = shared.map_or(&[][..], |(_, samples)| samples);
        let tests = self.tests.iter().filter(|test| !is_shared(test));
        let mut listed = 0;
        let tests = tests.map(|(name, samples)| {
            let samples: Vec<_> = samples.iter().chain(shared).collect();
            let test = test(name, &samples, options, listed < MAX_MISSING)?;
            listed += test.missing.as_ref().map_or(0, Vec::len);
            Ok(test)
        });
        let tests: Vec<Test> = tests.collect::<Result<_, Error>>()?;
        for (name, level) in &options.current {
            let knobs = || tests.iter().flat_map(|test| &test.knobs);
            if !knobs().any(|knob| knob.name == *name && knob.change.is_some()) {
                let known = knobs().take(8).map(|knob| {
                    let levels = knob.levels.iter().map(|it| &it.level).join(",");
                    format!("{}={levels}", knob.name)
                });
                let known = known.collect_vec();
                return Err(Error::Undetermined(format!(
                    "{name}={level} is not among the levels that were compared: {known:?}"
                )));
            }
        }
        Ok(Analysis {
            margin,
            lower_is_better: options.lower_is_better,
            tests,
        })
    }
}

fn test(
    name: &str,
    samples: &[&Sample],
    options: &Options,
    lists_missing: bool,
) -> Result<Test, Error> {
    let mut cells = Cells::new(samples, options.sign())?;
    let grid = grid(&cells, samples, options)?;
    if !options.constraints.is_empty() {
        let allowed = samples.iter().copied().filter(|it| grid.allows(&it.cell));
        cells = Cells::new(&allowed.collect_vec(), options.sign())?;
    }
    let varied = (0..cells.knobs.len()).filter(|&index| cells.knobs[index].1.len() > 1);
    let knobs = varied.map(|index| {
        let mut current = options.current.iter();
        let current = current.rfind(|(name, _)| *name == cells.knobs[index].0);
        let current = current.map(|(_, level)| &**level);
        verdict::of(&cells, index, (options.margin, options.sign()), current)
    });
    let knobs = knobs.collect_vec();
    let measured = |cell: &Scored| Measured {
        cell: cells.cell(&cell.key),
        figure: figure_of(options.sign() * cell.score),
        cost: cell.cost,
    };
    let mut ranked: Vec<&Scored> = cells.scored.iter().collect();
    let cost = |cell: &Scored| cell.cost.unwrap_or(f64::MAX);
    ranked.sort_by(|a, b| {
        let by_score = b.score.total_cmp(&a.score);
        by_score.then(cost(a).total_cmp(&cost(b)))
    });
    let (mut unbeaten, mut least) = (Vec::new(), f64::MAX);
    for cell in &ranked {
        if cost(cell) < least {
            least = cost(cell);
            unbeaten.push(measured(cell));
        }
    }
    // The fastest cell in which each knob has a level that `accepts` takes.
    let fastest = |accepts: fn(&Knob, Option<&str>) -> bool| {
        ranked.iter().find(|it| {
            let cell = cells.cell(&it.key);
            knobs.iter().all(|it| accepts(it, cell.level(&it.name)))
        })
    };
    let advised = fastest(|knob, level| level == knob.recommended.as_deref());
    let top = fastest(|knob, level| knob.levels.iter().any(|it| level == Some(&it.level)));
    // Each knob's advice may give up one margin.
    let knobs_interact = advised.zip(top).is_some_and(|(it, top)| {
        let noise = 2.0 * (it.variance + top.variance).sqrt();
        top.score - it.score > knobs.len() as f64 * options.margin + noise
    });
    Ok(Test {
        name: name.to_owned(),
        knobs_interact,
        knobs,
        best_cell: ranked.first().map(|cell| measured(cell)),
        unbeaten,
        missing: lists_missing.then(|| missing(&cells, &grid)).flatten(),
        noise: cells.noise,
        drift: cells.drift,
        failed: cells.failed.into_iter().map(|(_, failed)| failed).collect(),
    })
}

fn grid(cells: &Cells, samples: &[&Sample], options: &Options) -> Result<Grid, Error> {
    let mut grid = Grid::new();
    grid.knobs.clone_from(&cells.knobs);
    // A constraint may name a knob that never changes.
    for (name, level) in samples[0].cell.levels() {
        if cells.knobs.iter().all(|knob| knob.0 != name) {
            grid.knobs.push((name.to_owned(), vec![level.to_owned()]));
        }
    }
    let mut constraints = options.constraints.iter();
    constraints.try_fold(grid, |grid, comparison| grid.require(comparison))
}

fn missing(cells: &Cells, grid: &Grid) -> Option<Vec<Cell>> {
    let scored = cells.scored.iter().map(|cell| &cell.key);
    let keys = scored.chain(cells.failed.iter().map(|(key, _)| key));
    let present: HashSet<Cell> = keys.map(|key| cells.cell(key)).collect();
    let all = || grid.cells().map(|cell| cells.cell(&cells.key(&cell)));
    (grid.size() <= MAX_CELLS).then(|| all().filter(|cell| !present.contains(cell)).collect())
}
