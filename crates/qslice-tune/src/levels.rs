//! One knob's levels, compared in pairs, and only at the settings of the other knobs where both were measured.
//!
//! No cell is ever filled in. Where a pair lacks some settings, the ones that it has are a sample of all `G`.
//! If the knobs interact, so that a pair's difference has the variance `s²` from setting to setting, the mean
//! of `n` of them may miss that of all by a variance of `s² (1/n − 1/G)`.

use std::{cmp::Ordering, collections::BTreeMap};

use crate::scores::{Cells, Scored};

/// Sums of some cells' scores, each with a sign.
#[derive(Clone, Default)]
pub(crate) struct Sums {
    /// The settings that it covers.
    pub(crate) count: usize,
    score: f64,
    squares: f64,
    variance: f64,
    loadings: Vec<f64>,
    cost: f64,
    lacks_cost: bool,
}

impl Sums {
    /// Adds a cell, less another.
    fn add(&mut self, cell: &Scored, less: Option<&Scored>) {
        let score = cell.score - less.map_or(0.0, |it| it.score);
        self.count += 1;
        self.score += score;
        self.squares += score * score;
        self.loadings.resize(cell.loadings.len(), 0.0);
        for (sign, cell) in [(1.0, cell)].into_iter().chain(less.map(|it| (-1.0, it))) {
            self.variance += cell.variance;
            for (sum, loading) in self.loadings.iter_mut().zip(&cell.loadings) {
                *sum += sign * loading;
            }
            self.cost += sign * cell.cost.unwrap_or_default();
            self.lacks_cost |= cell.cost.is_none();
        }
    }

    pub(crate) fn score(&self) -> f64 {
        self.score / self.count as f64
    }

    pub(crate) fn cost(&self) -> Option<f64> {
        (!self.lacks_cost).then(|| self.cost / self.count as f64)
    }

    /// The standard error of the score, from noise and from the estimate of drift.
    pub(crate) fn error(&self) -> f64 {
        let shared: f64 = self.loadings.iter().map(|loading| loading * loading).sum();
        (self.variance + shared).sqrt() / self.count as f64
    }
}

pub(crate) struct Levels {
    /// Each level's cells, at the settings where another level has one too.
    pub(crate) own: Vec<Sums>,
    /// `[a][b]` has `a` less `b`.
    pub(crate) pairs: Vec<Vec<Sums>>,
    /// The score of each level's fastest cell, at any setting.
    pub(crate) fastest: Vec<f64>,
    /// The settings of the other knobs at which any level has a figure.
    pub(crate) settings: usize,
    /// The mean number of runs of the cells that are compared.
    pub(crate) runs: f64,
    /// The variance `s²` of the interaction, and its degrees of freedom. Without any, `s²` is zero.
    pub(crate) interaction: (f64, f64),
}

impl Levels {
    pub(crate) fn new(all: &Cells, knob: usize) -> Self {
        let count = all.knobs[knob].1.len();
        let (mut settings, mut fastest) = (BTreeMap::<_, Vec<_>>::new(), vec![f64::MIN; count]);
        for cell in &all.scored {
            let Some(level) = cell.key[knob] else {
                continue;
            };
            let setting = (&cell.key[..knob], &cell.key[knob + 1..]);
            settings.entry(setting).or_default().push((level, cell));
            fastest[level] = cell.score.max(fastest[level]);
        }
        let mut own = vec![Sums::default(); count];
        let mut pairs = vec![own.clone(); count];
        let (mut cells, mut groups, mut runs) = (0, 0, 0.0);
        for group in settings.values().filter(|group| group.len() > 1) {
            (cells, groups) = (cells + group.len(), groups + 1);
            for &(level, cell) in group {
                runs += cell.runs;
                own[level].add(cell, None);
                group
                    .iter()
                    .for_each(|&(other, less)| pairs[level][other].add(cell, Some(less)));
            }
        }
        let (mut excess, mut weight) = (0.0, 0.0);
        let rows = pairs.iter().enumerate();
        let distinct = rows.flat_map(|(level, row)| &row[..level]);
        for pair in distinct.filter(|pair| pair.count > 1) {
            let freedom = pair.count as f64 - 1.0;
            excess += pair.squares
                - pair.score * pair.score()
                - pair.variance * freedom / pair.count as f64;
            weight += freedom;
        }
        // Pairs share cells, so they have no more freedom than a fit of levels and settings would leave.
        let compared = own.iter().filter(|it| it.count > 0).count();
        let freedom = (cells + 1).saturating_sub(groups + compared).max(1) as f64;
        Self {
            own,
            pairs,
            fastest,
            settings: settings.len(),
            runs: runs / cells as f64,
            interaction: if weight > 0.0 {
                ((excess / weight).max(0.0), freedom.min(weight))
            } else {
                (0.0, 0.0)
            },
        }
    }

    /// How far a pair's difference may be from that over all settings, as a standard error.
    pub(crate) fn unmeasured_error(&self, pair: &Sums) -> f64 {
        (self.interaction.0 * (1.0 / pair.count as f64 - 1.0 / self.settings as f64)).sqrt()
    }

    /// Among the levels that no other beats by more than `margin`, finds the one with the greatest sum of leads.
    /// If each is beaten, it finds the one that is beaten by least.
    pub(crate) fn best(&self, margin: f64) -> Option<usize> {
        let rank = |level: &usize| {
            let pairs = || self.pairs[*level].iter().filter(|pair| pair.count > 0);
            let worst = pairs().map(Sums::score).fold(-margin, f64::min);
            (worst, pairs().map(|pair| pair.score).sum::<f64>())
        };
        let compared = (0..self.own.len())
            .rev()
            .filter(|&level| self.own[level].count > 0);
        compared.max_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(Ordering::Equal))
    }
}
