use serde::Serialize;

use crate::{
    Bracket, Cause, Ceilings, Gaps, Health, Timeline,
    host_work::{HostWork, host_late_within, is_rare},
    verdict,
};

const MOST_BANDS: usize = 1000;
const MOST_LABELS: usize = 1000;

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
    /// What it all means, in plain words.
    pub verdict: String,
}

/// The gaps of one stretch of the run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Band {
    /// Its first iteration. Unless all buffers have one, its first buffer, from 1.
    pub first: u64,
    /// Its last.
    pub last: u64,
    /// Its figures.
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
    /// Its figures.
    #[serde(flatten)]
    pub gaps: Gaps,
}

/// The indices of the buffers in each of `count` groups.
fn groups(buffers: usize, count: usize, group: impl Fn(usize) -> usize) -> Vec<Vec<u32>> {
    let mut groups = vec![Vec::new(); count];
    (0..buffers).for_each(|index| groups[group(index)].push(index as u32));
    groups
}

fn each(group: &[u32]) -> impl Iterator<Item = usize> + Clone {
    group.iter().map(|&index| index as usize)
}

impl Timeline {
    /// Analyses it, in 1 to 1,000 bands of equally many iterations.
    pub fn gaps(&self, bands: usize) -> GapReport {
        let (mut health, wall_ms, busy_ms) = self.health();
        let (all, work) = (
            Gaps::before(self, 0..self.buffers.len()),
            HostWork::of(self),
        );
        let idle = busy_ms
            .map(|busy| wall_ms - busy)
            .filter(|idle| *idle > 0.0);
        health.reconciliation = all.gap_ms.zip(idle).map(|(gaps, idle)| gaps / idle);
        health.reasons.extend(self.clock_doubt(&all, busy_ms));
        let bands = self.bands(bands.clamp(1, MOST_BANDS));
        let (labels, labelled_rare_ms) = self.labels(&work);
        let spreads = bands
            .iter()
            .filter_map(|band| band.gaps.gap)
            .map(|gap| (gap.n, gap.mean, gap.median));
        let causes = [
            (Cause::Handoff, all.handoff_ms),
            (Cause::Driver, all.driver_ms),
            (Cause::HostLate, all.host_late_ms),
        ];
        let causes = causes
            .into_iter()
            .filter_map(|(cause, ms)| Some((cause, ms.filter(|ms| *ms > 0.0)?)));
        let mut report = GapReport {
            reliable: health.reasons.is_empty(),
            health,
            wall_ms,
            busy_ms,
            dominant: causes
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .map(|(cause, _)| cause),
            bracket: all
                .gap
                .map(|_| Bracket::new(spreads, host_late_within(self, &work.rare))),
            all,
            bands,
            labels,
            labelled_rare_ms,
            fill_from_spans: !work.ordinary.is_empty(),
            ceilings: None,
            verdict: String::new(),
        };
        report.ceilings = verdict::ceilings(&report, self, &work);
        report.verdict = verdict::words(&report, self);
        report
    }

    fn bands(&self, count: usize) -> Vec<Band> {
        let numbered = self.buffers.iter().all(|buffer| buffer.iteration.is_some());
        let number = |index: usize| {
            self.buffers[index]
                .iteration
                .filter(|_| numbered)
                .unwrap_or(index as u64 + 1)
        };
        let ends = |indices: &mut dyn Iterator<Item = usize>| {
            indices
                .map(number)
                .fold((u64::MAX, 0), |(first, last), number| {
                    (number.min(first), number.max(last))
                })
        };
        let (first, last) = ends(&mut (0..self.buffers.len()));
        let band = |index| {
            u128::from(number(index) - first) * count as u128 / (u128::from(last - first) + 1)
        };
        let groups = groups(self.buffers.len(), count, |index| band(index) as usize);
        let bands = groups
            .iter()
            .filter(|group| !group.is_empty())
            .map(|group| {
                let (first, last) = ends(&mut each(group));
                Band {
                    first,
                    last,
                    gaps: Gaps::before(self, each(group)),
                }
            });
        bands.collect()
    }

    fn labels(&self, work: &HostWork) -> (Vec<Label>, Option<f64>) {
        let mut totals = vec![(0, 0.0); self.names.len()];
        self.labels
            .iter()
            .for_each(|&label| totals[label as usize].0 += 1);
        self.each_gap()
            .for_each(|gap| totals[self.labels[gap.index] as usize].1 += gap.ms());
        let mut ranked: Vec<usize> = (0..totals.len())
            .filter(|&label| totals[label].0 > 0)
            .collect();
        ranked.sort_by(|&a, &b| totals[b].1.total_cmp(&totals[a].1));
        let mut places = vec![MOST_LABELS; totals.len()];
        ranked
            .iter()
            .take(MOST_LABELS)
            .enumerate()
            .for_each(|(place, &label)| places[label] = place);

        // Where labels seldom repeat, they can't say which buffers are rare.
        let rare = || {
            totals
                .iter()
                .filter(|(count, _)| *count > 0 && is_rare(*count, self))
        };
        let has_rare = is_rare(rare().map(|(count, _)| count).sum(), self);
        let rare_ms = rare()
            .map(|(_, ms)| *ms)
            .reduce(|a, b| a + b)
            .filter(|ms| has_rare && *ms > 0.0);
        let precedes_rare = |index: usize| {
            self.labels
                .get(index + 1)
                .is_some_and(|&next| has_rare && is_rare(totals[next as usize].0, self))
        };
        let groups = groups(self.buffers.len(), MOST_LABELS + 1, |index| {
            places[self.labels[index] as usize]
        });
        let labels = groups
            .iter()
            .enumerate()
            .filter(|(_, group)| !group.is_empty())
            .map(|(place, group)| {
                let shares = each(group)
                    .filter(|&index| !precedes_rare(index))
                    .filter_map(|index| {
                        let gpu = self.buffers[index].gpu.as_ref()?;
                        Some((work.behind(self, index)?, gpu.end - gpu.start))
                    });
                let (host, running) =
                    shares.fold((0.0, 0.0), |sum, share| (sum.0 + share.0, sum.1 + share.1));
                Label {
                    label: if place < MOST_LABELS {
                        self.names[ranked[place]].to_string()
                    } else {
                        "(others)".into()
                    },
                    buffers: group.len() as u64,
                    fill: (running > 0.0 && !self.lacks_submits).then(|| host / running),
                    gaps: Gaps::before(self, each(group)),
                }
            });
        (labels.collect(), rare_ms)
    }
}
