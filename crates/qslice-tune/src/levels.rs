//! One knob's levels, compared only within groups of cells whose other knobs are equal.
//!
//! It is a least-squares fit of an effect for each level plus one for each group, so a level gains
//! nothing by being measured only beside good levels of the others.

use std::collections::BTreeMap;

use crate::{
    cells::{Cells, Scored},
    linear::{Cholesky, dot},
};

pub(crate) struct Levels<'a> {
    /// The knob's levels that can be compared with each other, by their indices.
    pub(crate) linked: Vec<usize>,
    pub(crate) cells: Vec<&'a Scored>,
    /// Each linked level's figure, as weights on the cells.
    weights: Vec<Vec<f64>>,
}

impl<'a> Levels<'a> {
    pub(crate) fn new(all: &'a Cells, knob: usize) -> Self {
        let mut groups: BTreeMap<_, Vec<(usize, &Scored)>> = BTreeMap::new();
        for (cell, level) in all
            .scored
            .iter()
            .filter_map(|cell| Some((cell, cell.key[knob]?)))
        {
            groups
                .entry((&cell.key[..knob], &cell.key[knob + 1..]))
                .or_default()
                .push((level, cell));
        }
        let mut groups: Vec<_> = groups
            .into_values()
            .filter(|group| group.len() > 1)
            .collect();
        let mut family: Vec<usize> = (0..all.knobs[knob].1.len()).collect();
        for pair in groups.iter().flat_map(|group| group.windows(2)) {
            let (kept, joined) = (family[pair[0].0], family[pair[1].0]);
            family
                .iter_mut()
                .filter(|it| **it == joined)
                .for_each(|it| *it = kept);
        }
        let members = |of: usize| {
            (0..family.len())
                .filter(|&level| family[level] == of)
                .collect::<Vec<_>>()
        };
        let families = groups.iter().map(|group| family[group[0].0]);
        let linked = families
            .max_by_key(|&of| members(of).len())
            .map(members)
            .unwrap_or_default();
        groups.retain(|group| linked.contains(&group[0].0));

        // The effects are only known relative to each other. The ones make them sum to zero.
        let (count, place) = (linked.len(), |level: usize| {
            linked.partition_point(|&other| other < level)
        });
        let mut matrix = vec![vec![1.0; count]; count];
        for group in &groups {
            for (level, _) in group {
                matrix[place(*level)][place(*level)] += 1.0;
                group.iter().for_each(|(other, _)| {
                    matrix[place(*level)][place(*other)] -= 1.0 / group.len() as f64
                });
            }
        }
        let (matrix, total) = (
            Cholesky::new(&matrix),
            groups.iter().map(Vec::len).sum::<usize>() as f64,
        );
        // Adding the cells' mean, less the mean of their effects, turns an effect into a figure.
        let mut shares = vec![0.0; count];
        groups
            .iter()
            .flatten()
            .for_each(|(level, _)| shares[place(*level)] -= 1.0 / total);
        let weights = (0..count).map(|level| {
            let mut wanted = shares.clone();
            wanted[level] += 1.0;
            let row = matrix.solve(&wanted);
            let mut weights = Vec::new();
            for group in &groups {
                let mean = group
                    .iter()
                    .map(|(level, _)| row[place(*level)])
                    .sum::<f64>()
                    / group.len() as f64;
                weights.extend(
                    group
                        .iter()
                        .map(|(level, _)| row[place(*level)] - mean + 1.0 / total),
                );
            }
            weights
        });
        Self {
            weights: weights.collect(),
            cells: groups.iter().flatten().map(|(_, cell)| *cell).collect(),
            linked,
        }
    }

    /// A figure of the cells at each linked level.
    pub(crate) fn fit(&self, figure: impl Fn(&Scored) -> Option<f64>) -> Option<Vec<f64>> {
        let values: Vec<f64> = self
            .cells
            .iter()
            .map(|cell| figure(cell))
            .collect::<Option<_>>()?;
        Some(
            self.weights
                .iter()
                .map(|weights| dot(weights, &values))
                .collect(),
        )
    }

    /// The standard error of a level's score, or of its distance from another's.
    pub(crate) fn error(&self, level: usize, from: Option<usize>) -> f64 {
        let (mut variance, mut shared) = (0.0, vec![0.0; self.cells[0].loadings.len()]);
        for (index, cell) in self.cells.iter().enumerate() {
            let weight =
                self.weights[level][index] - from.map_or(0.0, |from| self.weights[from][index]);
            variance += weight * weight * cell.variance;
            shared
                .iter_mut()
                .zip(&cell.loadings)
                .for_each(|(sum, loading)| *sum += weight * loading);
        }
        (variance + dot(&shared, &shared)).sqrt()
    }
}
