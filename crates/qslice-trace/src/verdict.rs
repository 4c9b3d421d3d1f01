//! Which remedies would help, and the verdict in words.

use crate::{
    Cause, Ceilings, GapReport, Timeline,
    health::total,
    host_work::{HostWork, host_late_within},
    source::Terms,
};

/// A host that is ahead of a smaller share of the buffers than this is taken to wait for each one.
const WAITS_FOR_EACH: f64 = 0.1;
/// Less idle time than this share of the wall is not worth a remedy.
const NEGLIGIBLE: f64 = 0.01;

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

pub(crate) fn explain(report: &GapReport, timeline: &Timeline) -> String {
    let (all, source) = (&report.all, &timeline.source);
    let Terms {
        buffer,
        submit,
        submitted,
        coalescing,
        larger_buffers,
        depth,
        queue_deeper,
        drains,
        to_get_submits,
    } = source.platform.terms();
    let of_wall = |ms: f64| format!("{:.1}%", 100.0 * ms / report.wall_ms.max(f64::MIN_POSITIVE));
    let caveat = if report.reliable {
        ""
    } else {
        "The timeline is unreliable, so this may be wrong. "
    };
    if let Some(gaps) = all.gap_ms.filter(|_| source.lacks_submits) {
        return format!(
            "{caveat}The GPU sat idle between {buffer}s for {} of the wall. The trace doesn't say when each was {submitted}, \
             so the causes are left out. {to_get_submits}",
            of_wall(gaps)
        );
    }
    let (Some(ceilings), Some(gaps), Some(requested)) =
        (report.ceilings, all.gap_ms, all.requested_idle_ms)
    else {
        return match report.busy_ms {
            Some(_) if source.is_concurrent => {
                format!("The GPU was never idle between its first {buffer} and its last.")
            }
            Some(_) => "No verdict: no two consecutive buffers have valid GPU times.".into(),
            None => {
                "No verdict: without GPU times, only the length of the submits is known.".into()
            }
        };
    };
    let of_gaps = |ms: Option<f64>| 100.0 * ms.unwrap_or_default() / (gaps - requested);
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
            "The host was late for {:.0}% of that, and was hardly ever ahead of the GPU. If it waits for each \
             {buffer}, {depth} or {coalescing} would help. If not, its own work is the limit.",
            of_gaps(all.host_late_ms),
        ),
        Some(Cause::HostLate) => format!(
            "The host was late for {:.0}% of that: it had not begun to {submit} the next {buffer}. The cure for \
             that is not {coalescing}. {queue_deeper}, or move the host's work.",
            of_gaps(all.host_late_ms),
        ),
        Some(Cause::Driver) => format!(
            "The driver took {:.0}% of that, inside each {submit}. {larger_buffers} would help.",
            of_gaps(all.driver_ms)
        ),
        Some(_) => format!(
            "Handoff took {:.0}% of that: the {buffer} was {submitted}, and the GPU had not started it. {larger_buffers} \
             would help, unless another program had the GPU.",
            of_gaps(all.handoff_ms),
        ),
    };

    format!(
        "{caveat}The GPU sat idle between {buffer}s for {} of the wall{asked}. {finding} The most that each remedy could save: \
         {coalescing} {}, {depth} {}, moving host work {}, {drains} {}.",
        of_wall(gaps - requested),
        of_wall(ceilings.coalescing_ms),
        of_wall(ceilings.more_depth_ms),
        of_wall(ceilings.moving_host_work_ms),
        of_wall(ceilings.fewer_drains_ms),
    )
}
