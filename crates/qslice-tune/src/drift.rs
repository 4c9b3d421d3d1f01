//! Takes the drift out: a robust fit of an effect for each cell, plus a curve in time.
//!
//! The curve is a cubic spline, with one step where that fits far better, as after a pause or when
//! a chip begins to throttle. Time is the order of the samples.

use itertools::{Itertools, izip};
use nalgebra::{Cholesky, DMatrix, DVector};

/// The curve gets one term for each this many repeats.
const REPEATS_PER_TERM: usize = 7;
const MAX_TERMS: usize = 8;
/// An error past this many deviations counts for less.
const OUTLIER: f64 = 2.0;
/// Twice the log of the likelihood ratio that a step must reach. The best of a hundred places
/// reaches about 9 by luck.
const STEP_EVIDENCE: f64 = 25.0;
/// A step is looked for only in sweeps up to this long, since each place takes a fit.
const MAX_FOR_STEP: usize = 600;

/// A term that the samples can't tell gets this pivot, and so a huge variance.
const MIN_PIVOT: f64 = 1e-10;

pub(crate) struct Fit {
    /// Each cell's value at the average drift, and how many samples that is worth.
    pub(crate) effects: Vec<f64>,
    pub(crate) weights: Vec<f64>,
    /// How each cell's effect depends on independent errors of the curve, in deviations of a sample.
    pub(crate) loadings: Vec<Vec<f64>>,
    pub(crate) variance: f64,
    pub(crate) freedom: usize,
    /// The curve's highest value less its lowest.
    pub(crate) range: f64,
    errors: Vec<f64>,
}

/// `samples` are each one's cell and value. `None` if there are too few repeats, or if each cell's
/// runs came in a row, so that drift can't be told from the cells.
pub(crate) fn fit(samples: &[(usize, f64)], cells: usize) -> Option<Fit> {
    let repeats = samples.len() - cells;
    if repeats < 4 || samples.chunk_by(|a, b| a.0 == b.0).count() == cells {
        return None;
    }
    let terms = (repeats / REPEATS_PER_TERM).clamp(1, MAX_TERMS);
    let basis = |step: Option<usize>| -> Vec<Vec<f64>> {
        let row = |index: usize| {
            let time = index as f64 / (samples.len() - 1) as f64;
            let powers = (1..=terms.min(3)).map(|power| (2.0 * time - 1.0).powi(power as i32));
            let knot_time = |knot: usize| (knot - 2) as f64 / (terms - 2) as f64;
            let knots = (3..terms).map(|it| (2.0 * (time - knot_time(it))).max(0.0).powi(3));
            let step = step.map(|step| f64::from(index >= step));
            powers.chain(knots).chain(step).collect()
        };
        (0..samples.len()).map(row).collect()
    };
    let misfit = |step| robust(samples, cells, &basis(step), 3).misfit();
    let places = (2..samples.len() - 1)
        .filter(|_| samples.len() <= MAX_FOR_STEP && repeats >= REPEATS_PER_TERM);
    let best = places
        .map(|step| (misfit(Some(step)), step))
        .min_by(|a, b| a.0.total_cmp(&b.0));
    let step = best.filter(|(with, _)| {
        2.0 * (repeats - terms) as f64 * (misfit(None) / with).ln() > STEP_EVIDENCE
    });
    let basis = basis(step.map(|(_, step)| step));
    Some(robust(samples, cells, &basis, 12))
}

impl Fit {
    fn error_sizes(&self) -> Vec<f64> {
        let mut sizes: Vec<f64> = self.errors.iter().map(|error| error.abs()).collect();
        sizes.sort_by(f64::total_cmp);
        sizes
    }

    /// The sum of the errors but the largest few, since a stall would hide a step.
    fn misfit(&self) -> f64 {
        let sizes = self.error_sizes();
        sizes.iter().rev().skip(self.freedom / 20).sum::<f64>() + 1e-9
    }

    /// A standard deviation that outliers can't move. Each fitted term can take one error to zero,
    /// so it comes from the median of the others.
    fn deviation(&self) -> f64 {
        let sizes = self.error_sizes();
        (1.4826 * sizes[sizes.len() - self.freedom.div_ceil(2)]).max(1e-9)
    }
}

/// Iteratively reweighted least squares.
fn robust(samples: &[(usize, f64)], cells: usize, basis: &[Vec<f64>], passes: u32) -> Fit {
    let mut fit = solve(samples, cells, basis, &vec![1.0; samples.len()]);
    for _ in 0..passes {
        // Weights fall as the square, so that a stall adds nothing to the variance either.
        let limit = OUTLIER * fit.deviation();
        let weight = |error: &f64| (limit / error.abs()).min(1.0).powi(2);
        let weights = fit.errors.iter().map(weight).collect_vec();
        fit = solve(samples, cells, basis, &weights);
    }
    fit
}

/// Weighted least squares, with each cell's mean taken out first.
fn solve(samples: &[(usize, f64)], cells: usize, basis: &[Vec<f64>], weights: &[f64]) -> Fit {
    let terms = basis[0].len();
    let rows = || izip!(samples.iter().copied(), basis, weights.iter().copied());
    let (mut totals, mut means) = (vec![0.0; cells], vec![0.0; cells]);
    let mut centres = vec![vec![0.0; terms]; cells];
    rows().for_each(|((cell, _), _, weight)| totals[cell] += weight);
    let mut middle = vec![0.0; terms];
    for ((cell, value), row, weight) in rows() {
        means[cell] += value * weight / totals[cell];
        for term in 0..terms {
            centres[cell][term] += row[term] * weight / totals[cell];
            middle[term] += row[term] / samples.len() as f64;
        }
    }
    let less = |a: &[f64], b: &[f64]| DVector::from_fn(terms, |term, _| a[term] - b[term]);
    let (mut matrix, mut right) = (DMatrix::zeros(terms, terms), DVector::zeros(terms));
    for ((cell, value), row, weight) in rows() {
        let row = less(row, &centres[cell]);
        right.axpy(weight * (value - means[cell]), &row, 1.0);
        matrix.ger(weight, &row, &row, 1.0);
    }
    matrix += DMatrix::identity(terms, terms) * MIN_PIVOT;
    let factors =
        Cholesky::new_with_substitute(matrix, MIN_PIVOT).expect("every pivot is positive");
    let (curve, lower) = (factors.solve(&right), factors.l());
    let at = |row: &[f64]| {
        (0..terms)
            .map(|term| (row[term] - middle[term]) * curve[term])
            .sum::<f64>()
    };
    let effects = izip!(&means, &centres).map(|(mean, centre)| mean - at(centre));
    let effects = effects.collect_vec();
    let errors: Vec<f64> = rows()
        .map(|((cell, value), row, _)| value - effects[cell] - at(row))
        .collect();
    let freedom = samples.len() - cells - terms;
    let (low, high) = basis.iter().fold((0.0, 0.0), |(low, high), row| {
        (at(row).min(low), at(row).max(high))
    });
    let loadings = centres.iter().map(|centre| {
        let loading = lower.solve_lower_triangular_unchecked(&less(centre, &middle));
        loading.data.into()
    });
    let squares = izip!(&errors, weights).map(|(error, weight)| weight * error * error);
    Fit {
        effects,
        weights: totals,
        loadings: loadings.collect(),
        variance: squares.sum::<f64>() / freedom as f64,
        freedom,
        range: high - low,
        errors,
    }
}
