use std::collections::HashMap;

use crate::{Cell, Error, error::ensure};

pub(crate) const MAX_SAMPLES: usize = 1_000_000;
const MAX_BYTES: usize = 1 << 30;
/// What a level or a sample takes besides its text.
const OVERHEAD_BYTES: usize = 112;

/// What one run of a cell measured.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Reading {
    pub(crate) figure: f64,
    pub(crate) deviation: f64,
    pub(crate) repeats: u32,
    pub(crate) cost: Option<f64>,
}

impl Reading {
    /// A speed or a time.
    pub fn new(figure: f64) -> Self {
        Self {
            figure,
            deviation: 0.0,
            repeats: 1,
            cost: None,
        }
    }

    /// Says that the figure is the mean of some repeats with this standard deviation. One of zero
    /// counts as a single run.
    pub fn spread(mut self, deviation: f64, repeats: u32) -> Self {
        if deviation != 0.0 && repeats >= 2 {
            (self.deviation, self.repeats) = (deviation, repeats);
        }
        self
    }

    /// Adds what the cell costs, such as its memory. Less is better.
    pub fn cost(mut self, cost: f64) -> Self {
        self.cost = Some(cost);
        self
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Sample {
    pub(crate) cell: Cell,
    pub(crate) outcome: Result<Reading, String>,
}

/// The samples of a sweep, in the order that they were taken.
#[derive(Clone, Debug, Default)]
pub struct Results {
    pub(crate) tests: Vec<(String, Vec<Sample>)>,
    indices: HashMap<String, usize>,
    len: usize,
    /// About how much memory the samples take.
    bytes: usize,
}

impl Results {
    /// No samples.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a reading, or why there is none. Tests are analysed apart, but a failure under the test
    /// `""` counts for all. A cell that has failed once is never recommended.
    ///
    /// # Errors
    /// Unless the figure is positive and the rest are finite, or past a million samples or 1 GiB of them.
    pub fn push(
        &mut self,
        test: &str,
        mut cell: Cell,
        outcome: Result<Reading, String>,
    ) -> Result<(), Error> {
        if let Ok(reading) = outcome {
            let (figure, deviation) = (reading.figure, reading.deviation);
            ensure!(
                (1e-100..1e100).contains(&figure),
                "the figure is {figure}, and not a positive number"
            );
            ensure!(
                (0.0..1e100).contains(&deviation),
                "the standard deviation is {deviation}"
            );
            ensure!(
                reading.cost.is_none_or(|cost| cost.abs() < 1e100),
                "the cost is not finite"
            );
        }
        ensure!(self.len < MAX_SAMPLES, "the limit is {MAX_SAMPLES} samples");
        let levels = cell.levels().map(|(knob, level)| knob.len() + level.len());
        let texts = levels.chain([test.len()]);
        let bytes: usize = texts.map(|text| text + OVERHEAD_BYTES).sum();
        ensure!(
            self.bytes + bytes <= MAX_BYTES,
            "the samples would take over 1 GiB of memory"
        );
        self.bytes += bytes;
        // A list that was collected has room to spare, and a million of them may be kept.
        cell.0.shrink_to_fit();
        let next = self.tests.len();
        let index = *self.indices.entry(test.to_owned()).or_insert(next);
        if index == next {
            self.tests.push((test.to_owned(), Vec::new()));
        }
        self.tests[index].1.push(Sample { cell, outcome });
        self.len += 1;
        Ok(())
    }

    /// How often each cell has run. One that has failed has had all its runs.
    pub(crate) fn runs(&self) -> HashMap<&Cell, usize> {
        let mut runs = HashMap::new();
        for (_, samples) in &self.tests {
            let mut counts: HashMap<&Cell, usize> = HashMap::new();
            for Sample { cell, outcome } in samples {
                let count = counts.entry(cell).or_default();
                *count = match outcome {
                    Ok(_) => count.saturating_add(1),
                    Err(_) => usize::MAX,
                };
                let most = runs.entry(cell).or_default();
                *most = (*count).max(*most);
            }
        }
        runs
    }
}
