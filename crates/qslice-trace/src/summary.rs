use serde::Serialize;

use crate::{Cause, Timeline};

/// The spread of one figure, in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// How many values there are.
    pub n: u64,
    /// Their mean.
    pub mean: f64,
    /// Their median.
    pub median: f64,
    /// Their 90th percentile.
    pub p90: f64,
    /// The largest.
    pub max: f64,
}

impl Summary {
    /// Summarises the values, and reorders them.
    pub(crate) fn of(values: &mut [f64]) -> Option<Self> {
        let (n, max) = (values.len(), values.iter().copied().reduce(f64::max)?);
        let mean = values.iter().sum::<f64>() / n as f64;
        let mut quantile = |share: f64| {
            let place = share * (n - 1) as f64;
            let (_, below, above) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
            let next = above.iter().copied().reduce(f64::min).unwrap_or(*below);
            *below + place.fract() * (next - *below)
        };
        Some(Self {
            n: n as u64,
            mean,
            median: quantile(0.5),
            p90: quantile(0.9),
            max,
        })
    }
}

/// The figures of some gaps. Those that take GPU times, or the times of submits, are `None` without any.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Gaps {
    /// How many there are.
    pub gaps: u64,
    /// Their sum. The next four add up to it.
    pub gap_ms: Option<f64>,
    /// The time before the next submit began.
    pub host_late_ms: Option<f64>,
    /// The time during that submit.
    pub driver_ms: Option<f64>,
    /// The time after that submit.
    pub handoff_ms: Option<f64>,
    /// The time that was left empty on purpose.
    pub requested_idle_ms: Option<f64>,
    /// The share whose next submit had begun before the gap did.
    pub host_ahead_fraction: Option<f64>,
    /// Their lengths.
    pub gap: Option<Summary>,
    /// How long before each gap the next submit began, which is negative if the host was late.
    /// A gap is driver + handoff − host lead. The means of the last two cancel, and are no idle time.
    pub host_lead: Option<Summary>,
    /// The lengths of the submits. This takes no GPU times.
    pub driver: Option<Summary>,
    /// From the end of that submit to the gap's end, with any wait behind earlier work.
    pub handoff: Option<Summary>,
}

impl Gaps {
    /// The largest of host-late, driver and handoff, unless all are zero.
    pub(crate) fn dominant(&self) -> Option<Cause> {
        let causes = [
            (Cause::Handoff, self.handoff_ms?),
            (Cause::Driver, self.driver_ms?),
            (Cause::HostLate, self.host_late_ms?),
        ];
        let present = causes.into_iter().filter(|(_, ms)| *ms > 0.0);
        Some(present.max_by(|a, b| a.1.total_cmp(&b.1))?.0)
    }

    /// Sums up the gaps before the buffers with these indices.
    pub(crate) fn before(
        timeline: &Timeline,
        indices: impl Iterator<Item = usize> + Clone,
    ) -> Self {
        let mut columns: [Vec<f64>; 4] = Default::default();
        let (mut parts, mut ahead) = ([0.0; 4], 0_u32);
        let each_gap = indices.clone().filter_map(|it| timeline.gap_before(it));
        for gap in each_gap {
            let (time, submit) = (gap.time(), &gap.buffer.submit);
            let (lead, driver) = (time.start - submit.start, submit.end - submit.start);
            let figures = [gap.ms(), lead, driver, time.end - submit.end];
            for (column, figure) in columns.iter_mut().zip(figures) {
                column.push(figure);
            }
            for (sum, (_, time)) in parts.iter_mut().zip(gap.parts()) {
                *sum += time.end - time.start;
            }
            ahead += u32::from(lead > 0.0);
        }
        let gaps = columns[0].len() as u64;
        if gaps == 0 {
            let submits = indices.map(|index| &timeline.buffers[index].submit);
            let lengths = submits.map(|submit| submit.end - submit.start);
            columns[2].extend(lengths.filter(|ms| *ms >= 0.0));
        }
        let [gap, host_lead, driver, handoff] = columns.map(|mut column| Summary::of(&mut column));
        if timeline.source.lacks_submits {
            return Self {
                gaps,
                gap_ms: gap.map(|gap| gap.mean * gaps as f64),
                gap,
                ..Self::default()
            };
        }
        let [requested_idle_ms, host_late_ms, driver_ms, handoff_ms] =
            parts.map(|ms| gap.and(Some(ms)));
        Self {
            gaps,
            gap_ms: gap.map(|_| parts.iter().sum()),
            host_late_ms,
            driver_ms,
            handoff_ms,
            requested_idle_ms,
            host_ahead_fraction: gap.map(|_| f64::from(ahead) / gaps as f64),
            gap,
            host_lead,
            driver,
            handoff,
        }
    }
}
