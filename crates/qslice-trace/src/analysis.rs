//! Makes a timeline's report.

use crate::{
    Band, Bracket, GapReport, Gaps, Label, Timeline,
    host_work::{HostWork, host_late_within, rare_names},
    verdict,
};

const MAX_BANDS: usize = 1000;
const MAX_LABELS: usize = 1000;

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
    /// Analyses the gaps, in 1 to 1,000 bands of equally many iterations.
    pub fn gaps(&self, bands: usize) -> GapReport {
        let (mut health, wall_ms, busy_ms) = self.health();
        let all = Gaps::before(self, 0..self.buffers.len());
        let work = HostWork::of(self);
        let idle = busy_ms
            .map(|busy| wall_ms - busy)
            .filter(|idle| *idle > 0.0);
        health.reconciliation = all.gap_ms.zip(idle).map(|(gaps, idle)| gaps / idle);
        health.reasons.extend(self.clock_mismatch(&all, busy_ms));
        let bands = self.bands(bands.clamp(1, MAX_BANDS));
        let (labels, labelled_rare_ms) = self.labels(&work);
        let spreads = bands
            .iter()
            .filter_map(|band| band.gaps.gap)
            .map(|gap| (gap.n, gap.mean, gap.median));
        let mut report = GapReport {
            reliable: health.reasons.is_empty(),
            health,
            wall_ms,
            busy_ms,
            dominant: all.dominant(),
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
        report.verdict = verdict::explain(&report, self);
        report
    }

    fn bands(&self, count: usize) -> Vec<Band> {
        let is_numbered = self.buffers.iter().all(|it| it.iteration.is_some());
        let number = |index: usize| match self.buffers[index].iteration {
            Some(iteration) if is_numbered => iteration,
            _ => index as u64 + 1,
        };
        let widen = |(first, last): (u64, u64), it: u64| (first.min(it), last.max(it));
        let numbers = (0..self.buffers.len()).map(number);
        let (first, last) = numbers.fold((u64::MAX, 0), widen);
        let groups = groups(self.buffers.len(), count, |index| {
            let place = u128::from(number(index) - first);
            (place * count as u128 / (u128::from(last - first) + 1)) as usize
        });
        let band = |group: &Vec<u32>| {
            let (first, last) = each(group).map(number).fold((u64::MAX, 0), widen);
            let gaps = Gaps::before(self, each(group));
            Band { first, last, gaps }
        };
        let filled = groups.iter().filter(|group| !group.is_empty());
        filled.map(band).collect()
    }

    /// Gives the labels, and the idle time before the buffers whose labels are rare.
    fn labels(&self, work: &HostWork) -> (Vec<Label>, Option<f64>) {
        let mut counts = vec![0; self.names.len()];
        let mut idle = vec![0.0; self.names.len()];
        for &label in &self.labels {
            counts[label as usize] += 1;
        }
        for gap in self.each_gap() {
            idle[self.labels[gap.index()] as usize] += gap.ms();
        }
        let mut ranked: Vec<usize> = (0..counts.len()).filter(|&it| counts[it] > 0).collect();

        let is_rare = rare_names(&counts, self);
        let rare = ranked.iter().filter(|&&label| is_rare[label]);
        let rare_ms: f64 = rare.map(|&label| idle[label]).sum();

        ranked.sort_by(|&a, &b| idle[b].total_cmp(&idle[a]));
        ranked.truncate(MAX_LABELS);
        let mut places = vec![MAX_LABELS; counts.len()];
        for (place, &label) in ranked.iter().enumerate() {
            places[label] = place;
        }
        let place = |index: usize| places[self.labels[index] as usize];
        let groups = groups(self.buffers.len(), MAX_LABELS + 1, place);
        let names = ranked.iter().map(|&label| &*self.names[label]);
        let label = |(name, group): (&str, &Vec<u32>)| Label {
            label: name.into(),
            buffers: group.len() as u64,
            fill: self.fill(work, each(group), &is_rare),
            gaps: Gaps::before(self, each(group)),
        };
        let labels = names.chain(["(others)"]).zip(&groups);
        let labels = labels.filter(|(_, group)| !group.is_empty()).map(label);
        (labels.collect(), Some(rare_ms).filter(|ms| *ms > 0.0))
    }

    /// The host work behind some buffers over their running time, leaving out those before a rare label.
    fn fill(
        &self,
        work: &HostWork,
        indices: impl Iterator<Item = usize>,
        is_rare: &[bool],
    ) -> Option<f64> {
        let (mut host, mut running) = (0.0, 0.0);
        for index in indices {
            let next = self.labels.get(index + 1);
            if next.is_none_or(|&next| !is_rare[next as usize])
                && let Some(gpu) = &self.buffers[index].gpu
                && let Some(ms) = work.behind(self, index)
            {
                host += ms;
                running += gpu.end - gpu.start;
            }
        }
        (running > 0.0 && !self.source.lacks_submits).then(|| host / running)
    }
}
