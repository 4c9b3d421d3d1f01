//! The small systems of equations behind the fits.

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The lower triangle `L` of a symmetric, positive definite matrix `L·Lᵀ`.
pub(crate) struct Cholesky(Vec<Vec<f64>>);

impl Cholesky {
    /// A matrix that is singular gets a tiny pivot, and so huge variances.
    pub(crate) fn new(matrix: &[Vec<f64>]) -> Self {
        let mut rows: Vec<Vec<f64>> = Vec::new();
        for (index, entries) in matrix.iter().enumerate() {
            let mut row = Vec::new();
            for (column, above) in rows.iter().enumerate() {
                row.push((entries[column] - dot(&row, above)) / above[column]);
            }
            row.push((entries[index] - dot(&row, &row)).max(1e-10).sqrt());
            rows.push(row);
        }
        Self(rows)
    }

    /// `L⁻¹·vector`, whose square is `vectorᵀ·matrix⁻¹·vector`.
    pub(crate) fn whiten(&self, vector: &[f64]) -> Vec<f64> {
        let mut result = Vec::new();
        for (row, value) in self.0.iter().zip(vector) {
            result.push((value - dot(row, &result)) / row[result.len()]);
        }
        result
    }

    pub(crate) fn solve(&self, vector: &[f64]) -> Vec<f64> {
        let mut result = self.whiten(vector);
        for (index, row) in self.0.iter().enumerate().rev() {
            result[index] /= row[index];
            for column in 0..index {
                result[column] -= row[column] * result[index];
            }
        }
        result
    }
}
