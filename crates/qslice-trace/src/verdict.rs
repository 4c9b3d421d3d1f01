//! What the figures mean.

use serde::Serialize;

use crate::{
    Cause, GapReport, Timeline,
    health::total,
    host_work::{HostWork, host_late_within},
};

/// With the host ahead of fewer buffers than this, it is taken to wait for each one.
const WAITS_FOR_EACH: f64 = 0.1;
/// Less idle time than this share of the wall is not worth a remedy.
const NEGLIGIBLE: f64 = 0.01;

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

impl Ceilings {
    /// Each remedy's name and its ceiling.
    fn by_name(&self) -> [(&'static str, f64); 4] {
        [
            ("coalescing", self.coalescing_ms),
            ("more depth", self.more_depth_ms),
            ("moving host work", self.moving_host_work_ms),
            ("fewer drains", self.fewer_drains_ms),
        ]
    }
}

pub(crate) fn ceilings(
    report: &GapReport,
    timeline: &Timeline,
    work: &HostWork,
) -> Option<Ceilings> {
    let (all, rare) = (&report.all, report.bracket?.rare_ms);
    let late = (all.host_late_ms? - rare[0]).max(0.0);
    let submits = all.driver_ms? + all.handoff_ms?;
    let round_trips = if all.host_ahead_fraction? < WAITS_FOR_EACH {
        (late - host_late_within(timeline, &work.ordinary)).max(0.0) + all.requested_idle_ms?
    } else {
        0.0
    };
    Some(Ceilings {
        coalescing_ms: submits + round_trips,
        more_depth_ms: (late + submits)
            .min(report.wall_ms - total(&work.ordinary))
            .max(0.0),
        moving_host_work_ms: late,
        fewer_drains_ms: report
            .labelled_rare_ms
            .map_or(rare[1], |labelled| labelled.max(rare[0])),
    })
}

pub(crate) fn words(report: &GapReport, is_concurrent: bool) -> String {
    let all = &report.all;
    let (Some(ceilings), Some(gaps), Some(requested)) =
        (report.ceilings, all.gap_ms, all.requested_idle_ms)
    else {
        return match report.busy_ms {
            Some(_) if is_concurrent => {
                "The GPU was never idle between its first kernel and its last.".into()
            }
            Some(_) => "No verdict: no two consecutive buffers have valid GPU times.".into(),
            None => {
                "No verdict: without GPU times, only the length of the submits is known.".into()
            }
        };
    };
    let of_wall = |ms: f64| format!("{:.1}%", 100.0 * ms / report.wall_ms.max(f64::MIN_POSITIVE));
    let of_gaps = |ms: Option<f64>| {
        format!(
            "{:.0}%",
            100.0 * ms.unwrap_or_default() / (gaps - requested)
        )
    };
    let doubt = if report.reliable {
        ""
    } else {
        "The timeline is unreliable, so this may be wrong. "
    };
    let asked = if requested > 0.0 {
        format!(", besides {} that was requested", of_wall(requested))
    } else {
        String::new()
    };
    let finding = match report
        .dominant
        .filter(|_| gaps - requested >= NEGLIGIBLE * report.wall_ms)
    {
        None => "There is little to gain from scheduling.".into(),
        Some(Cause::HostLate) if all.host_ahead_fraction < Some(WAITS_FOR_EACH) => format!(
            "The host was late for {} of that, and was hardly ever ahead of the GPU. If it waits for each \
             buffer, more depth or coalescing would help. If not, its own work is the limit.",
            of_gaps(all.host_late_ms),
        ),
        Some(Cause::HostLate) => format!(
            "The host was late for {} of that: it had not begun to submit the next buffer. Coalescing is not \
             the cure for that. Queue deeper, or move the host's work.",
            of_gaps(all.host_late_ms),
        ),
        Some(Cause::Driver) => format!(
            "The driver took {} of that, inside the submits. Fewer, larger buffers would help.",
            of_gaps(all.driver_ms)
        ),
        Some(_) => format!(
            "Handoff took {} of that: the buffer was submitted, and the GPU had not started it. Fewer, larger \
             buffers would help, unless another program had the GPU.",
            of_gaps(all.handoff_ms),
        ),
    };
    let savings = ceilings
        .by_name()
        .map(|(remedy, ms)| format!("{remedy} {}", of_wall(ms)));
    format!(
        "{doubt}The GPU sat idle between buffers for {} of the wall{asked}. {finding} The most that each remedy could save: {}.",
        of_wall(gaps - requested),
        savings.join(", "),
    )
}
