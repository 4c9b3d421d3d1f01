//! What an analysis of a timeline gives.

use serde::Serialize;

use crate::{Bracket, Cause, Gaps, Health};

/// Where the GPU sat idle, and what could be done about it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GapReport {
    /// False if its health gives any reason.
    pub reliable: bool,
    /// Whether the timeline can be believed.
    #[serde(flatten)]
    pub health: Health,
    /// From the first submit to the end of the last buffer.
    pub wall_ms: f64,
    /// The union of the GPU's intervals.
    pub busy_ms: Option<f64>,
    /// All the gaps.
    #[serde(flatten)]
    pub all: Gaps,
    /// The largest of host-late, driver and handoff.
    pub dominant: Option<Cause>,
    /// The gaps by stretch of the run.
    pub bands: Vec<Band>,
    /// The gaps by the label of the buffer after them, with the most idle time first.
    pub labels: Vec<Label>,
    /// Ordinary bubbles against rare drains.
    pub bracket: Option<Bracket>,
    /// The gaps before buffers whose labels are rare: a count of what the bracket estimates.
    pub labelled_rare_ms: Option<f64>,
    /// Whether the labels' `fill` comes from spans of host work. If not, it counts waits as work.
    pub fill_from_spans: bool,
    /// The most that each remedy could save.
    pub ceilings: Option<Ceilings>,
    /// What the figures mean, in plain words.
    pub verdict: String,
}

/// The gaps of one stretch of the run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Band {
    /// Its first iteration. Unless all buffers have one, its first buffer, from 1.
    pub first: u64,
    /// Its last iteration or buffer.
    pub last: u64,
    /// The figures of its gaps.
    #[serde(flatten)]
    pub gaps: Gaps,
}

/// The buffers with one label, and the gaps before them.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Label {
    /// The label. Past 1,000, those with the least idle time are joined as "(others)".
    pub label: String,
    /// How many buffers have it.
    pub buffers: u64,
    /// The host work that has to hide behind them, as a share of their running time.
    pub fill: Option<f64>,
    /// The figures of its gaps.
    #[serde(flatten)]
    pub gaps: Gaps,
}

/// The most that each remedy could save, in milliseconds.
///
/// These are ceilings, not predictions: a remedy has costs of its own. They overlap, so they don't
/// add up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Ceilings {
    /// Driver and handoff time. Where the host waits for each buffer, also its late time outside
    /// any span of work, and the idle that it asks for between them.
    pub coalescing_ms: f64,
    /// All but the rare drains, as far as the host's own work leaves room.
    pub more_depth_ms: f64,
    /// The host-late time, less that in rare drains.
    pub moving_host_work_ms: f64,
    /// The rare drains: as labelled, or else at the top of their bracket.
    pub fewer_drains_ms: f64,
}
