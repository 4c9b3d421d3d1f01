//! One test's samples, gathered into cells. Scores are logarithms, with higher ones better.

use std::collections::HashMap;

use itertools::Itertools;

use crate::{
    Cell, Error, Failed, Reading,
    cell::{MAX_CELLS, MAX_KNOBS, MAX_LEVELS, number},
    drift,
    error::ensure,
    results::Sample,
};

/// A cell's own variance is drawn towards that of all cells, which counts as this many repeats.
const POOLING: f64 = 2.0;

/// The index of each knob's level, where the cell gives one.
pub(crate) type Key = Vec<Option<usize>>;

#[derive(Default)]
pub(crate) struct Scored {
    pub(crate) key: Key,
    pub(crate) score: f64,
    pub(crate) variance: f64,
    /// How the score depends on the independent errors of the drift's curve.
    pub(crate) loadings: Vec<f64>,
    pub(crate) runs: f64,
    pub(crate) cost: Option<f64>,
}

#[derive(Default)]
pub(crate) struct Cells {
    /// The knobs that vary, with their levels: in numeric order, or else as they came.
    pub(crate) knobs: Vec<(String, Vec<String>)>,
    pub(crate) scored: Vec<Scored>,
    pub(crate) failed: Vec<(Key, Failed)>,
    /// The degrees of freedom of the estimate of noise. With none, the figures are taken as they stand.
    pub(crate) freedom: f64,
    pub(crate) noise: Option<f64>,
    pub(crate) drift: Option<f64>,
}

/// Rounded to twelve digits, so that a figure comes back from its logarithm as it was written.
pub(crate) fn figure_of(logarithm: f64) -> f64 {
    format!("{:.11e}", logarithm.exp().min(1e300))
        .parse()
        .unwrap_or_default()
}

fn knobs(samples: &[&Sample]) -> Result<Vec<(String, Vec<String>)>, Error> {
    let mut knobs: Vec<(&str, Vec<&str>, usize)> = Vec::new();
    for (name, level) in samples.iter().flat_map(|sample| sample.cell.levels()) {
        let known = knobs.iter().position(|knob| knob.0 == name);
        let index = known.unwrap_or(knobs.len());
        if known.is_none() {
            knobs.push((name, Vec::new(), 0));
        }
        ensure!(knobs.len() <= MAX_KNOBS, "the limit is {MAX_KNOBS} knobs");
        let (_, levels, given) = &mut knobs[index];
        *given += 1;
        if !levels.contains(&level) {
            levels.push(level);
            ensure!(
                levels.len() <= MAX_LEVELS,
                "{name} has more than {MAX_LEVELS} levels: is it a knob?"
            );
        }
    }
    knobs.retain(|(_, levels, given)| levels.len() > 1 || *given < samples.len());
    let sorted = knobs.into_iter().map(|(name, mut levels, _)| {
        if levels.iter().all(|level| number(level).is_some()) {
            let value = |level: &str| number(level).unwrap_or_default();
            levels.sort_by(|a, b| value(a).total_cmp(&value(b)));
        }
        (name.to_owned(), levels.into_iter().map_into().collect())
    });
    Ok(sorted.collect())
}

impl Cells {
    pub(crate) fn new(samples: &[&Sample], sign: f64) -> Result<Self, Error> {
        let mut cells = Self {
            knobs: knobs(samples)?,
            ..Self::default()
        };
        let mut indices: HashMap<Key, Option<usize>> = HashMap::new();
        for sample in samples {
            let key = cells.key(&sample.cell);
            if let Err(reason) = &sample.outcome
                && indices.insert(key.clone(), None).is_none()
            {
                let failed = Failed {
                    cell: cells.cell(&key),
                    reason: reason.clone(),
                };
                cells.failed.push((key, failed));
            }
        }
        let mut readings = Vec::new();
        for Sample { cell, outcome } in samples {
            let Ok(reading) = *outcome else { continue };
            let index = *indices.entry(cells.key(cell)).or_insert_with_key(|key| {
                cells.scored.push(Scored {
                    key: key.clone(),
                    ..Scored::default()
                });
                Some(cells.scored.len() - 1)
            });
            readings.extend(index.map(|index| (index, sign * reading.figure.ln(), reading)));
        }
        ensure!(
            indices.len() <= MAX_CELLS,
            "the limit is {MAX_CELLS} cells in a test"
        );

        let mut costs = vec![(0.0, 0.0); cells.scored.len()];
        for (index, _, reading) in &readings {
            cells.scored[*index].runs += f64::from(reading.repeats);
            if let Some(cost) = reading.cost {
                let (sum, count) = &mut costs[*index];
                (*sum, *count) = (*sum + cost, *count + 1.0);
            }
        }
        for (cell, (sum, count)) in cells.scored.iter_mut().zip(costs) {
            cell.cost = (count > 0.0).then(|| sum / count);
        }
        let singles: Option<Vec<_>> = readings
            .iter()
            .map(|(index, score, it)| (it.repeats == 1).then_some((*index, *score)))
            .collect();
        match singles.and_then(|singles| drift::fit(&singles, cells.scored.len())) {
            Some(fit) => cells.adopt(fit),
            None => cells.average(&readings),
        }
        Ok(cells)
    }

    fn adopt(&mut self, fit: drift::Fit) {
        let deviation = fit.variance.sqrt();
        for (index, cell) in self.scored.iter_mut().enumerate() {
            (cell.score, cell.variance) = (fit.effects[index], fit.variance / fit.weights[index]);
            let loadings = fit.loadings[index].iter();
            cell.loadings = loadings.map(|loading| loading * deviation).collect();
        }
        (self.freedom, self.noise, self.drift) =
            (fit.freedom as f64, Some(deviation), Some(fit.range.exp()));
    }

    fn average(&mut self, readings: &[(usize, f64, Reading)]) {
        for (index, score, reading) in readings {
            let cell = &mut self.scored[*index];
            cell.score += score * (f64::from(reading.repeats) / cell.runs);
        }
        let mut squares = vec![0.0; self.scored.len()];
        for (index, score, it) in readings {
            let repeats = f64::from(it.repeats);
            squares[*index] += (repeats - 1.0) * (it.deviation / it.figure).powi(2)
                + repeats * (score - self.scored[*index].score).powi(2);
        }
        self.freedom = self.scored.iter().map(|cell| cell.runs - 1.0).sum();
        if self.freedom > 0.0 {
            let pooled = squares.iter().sum::<f64>() / self.freedom;
            self.noise = Some(pooled.sqrt());
            for (cell, squares) in self.scored.iter_mut().zip(squares) {
                cell.variance =
                    (squares + POOLING * pooled) / (cell.runs - 1.0 + POOLING) / cell.runs;
            }
        }
    }

    pub(crate) fn key(&self, cell: &Cell) -> Key {
        let index = |(name, levels): &(String, Vec<String>)| {
            cell.level(name)
                .and_then(|level| levels.iter().position(|it| it == level))
        };
        self.knobs.iter().map(index).collect()
    }

    /// The cell of a key, with only the knobs that have several levels.
    pub(crate) fn cell(&self, key: &Key) -> Cell {
        let knobs = self.knobs.iter().zip(key);
        let varied = knobs.filter(|((_, levels), _)| levels.len() > 1);
        Cell::new(varied.filter_map(|((name, levels), index)| Some((name, &levels[(*index)?]))))
    }
}
