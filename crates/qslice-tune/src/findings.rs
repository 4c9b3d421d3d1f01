//! What an analysis gives.

use serde::Serialize;

use crate::Cell;

/// What a sweep shows.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Analysis {
    /// The difference that is too small to matter, as a fraction.
    pub margin: f64,
    /// Whether the figures are times.
    pub lower_is_better: bool,
    /// Each test, in the order that they came.
    pub tests: Vec<Test>,
}

/// What one test shows.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Test {
    /// Its name.
    pub name: String,
    /// Each knob that has several levels.
    pub knobs: Vec<Knob>,
    /// Whether the recommended levels together trail the fastest cell by more than their margins.
    pub knobs_interact: bool,
    /// The fastest cell.
    pub best_cell: Option<Measured>,
    /// The cells that nothing beats on both figure and cost, from the fastest on.
    pub unbeaten: Vec<Measured>,
    /// Combinations of the levels that were not measured. `None` among more than 10,000, or once
    /// earlier tests have listed 100,000.
    pub missing: Option<Vec<Cell>>,
    /// Cells that failed.
    pub failed: Vec<Failed>,
    /// The relative standard deviation of one run. With `None` the figures are judged as they stand.
    pub noise: Option<f64>,
    /// The drift that was taken out: the machine at its best over the machine at its worst.
    pub drift: Option<f64>,
}

/// A cell's figure and cost.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Measured {
    /// Its levels.
    pub cell: Cell,
    /// Its figure, at the average drift.
    pub figure: f64,
    /// Its cost.
    pub cost: Option<f64>,
}

/// A cell that gave no figure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Failed {
    /// Its levels.
    pub cell: Cell,
    /// Why it failed.
    pub reason: String,
}

/// How a knob's levels differ. Each claim holds with 95% confidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// All lie within the margin of each other.
    Neutral,
    /// One leads every other by more than the margin.
    Optimum,
    /// Several, but not all, lie within the margin of the best.
    Plateau,
    /// The noise is too large to tell, or too few cells were measured with the other knobs equal.
    Inconclusive,
}

/// What a test shows of one knob.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Knob {
    /// Its name.
    pub name: String,
    /// How its levels differ.
    pub verdict: Verdict,
    /// The fastest level.
    pub best: String,
    /// Its lead over the runner-up, as a fraction.
    pub lead: f64,
    /// Whether that is its least or greatest number, so that a better one may lie beyond.
    pub at_edge: bool,
    /// The cheapest level within the margin of the best. Without costs, the least number.
    pub recommended: Option<String>,
    /// About how many more repeats of each cell would end an inconclusive verdict, up to 1,000.
    pub more_repeats: Option<u32>,
    /// Whether it is inconclusive for lack of cells, which no repeats would mend.
    pub needs_cells: bool,
    /// At how many settings of the other knobs any of its levels was measured.
    pub settings: usize,
    /// The levels that were compared with the best.
    pub levels: Vec<Level>,
    /// Those that failed, or were never measured beside the best with the other knobs equal.
    pub not_compared: Vec<String>,
    /// What a change from the current level would gain.
    pub change: Option<Change>,
}

/// One level, on average over the other knobs.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Level {
    /// The level, as it was written.
    pub level: String,
    /// Its figure. Where it lacks some settings, that is the best level's, scaled by their ratio at the others.
    pub figure: f64,
    /// The low end of its 95% interval.
    pub low: Option<f64>,
    /// The high end.
    pub high: Option<f64>,
    /// The best level's lead over it, as a fraction.
    pub behind: f64,
    /// Whether that is surely within the margin.
    pub within_margin: bool,
    /// Its cost.
    pub cost: Option<f64>,
    /// At how many settings of the other knobs it was compared with the best.
    pub settings: usize,
}

/// From the current level to the recommended one, or else to the best.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The current level.
    pub from: String,
    /// The one to take.
    pub to: String,
    /// How much faster that is, as a fraction.
    pub gain: f64,
    /// How much less it costs.
    pub cost_saved: Option<f64>,
}
