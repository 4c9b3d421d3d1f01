//! Checks a policy against a workload, and says what would help where the bound was missed.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, ensure};
use qslice_drain::Policy;
use qslice_sim::{Row, Workload};

use super::workload::MAX_ROWS;
use crate::time::ms;

/// Refuses a replay that would have more slices than a workload may have quanta.
pub(super) fn check_size(workload: &Workload, policy: Policy) -> Result<()> {
    let slices = |row: &Row| {
        // A batch takes about half the bound.
        let by_time = |bound| 2.0 * row.cost.gpu.div_duration_f64(bound);
        let by_time = policy.bound().map_or(1.0, by_time);
        let by_work = |cap| row.work as f64 / cap as f64;
        let by_work = policy.rule().work().map_or(1.0, by_work);
        by_time.max(by_work).max(1.0).min(row.items as f64)
    };
    let slices: f64 = workload.rows().iter().map(slices).sum();
    ensure!(
        slices <= MAX_ROWS as f64,
        "{policy} would cut the workload into about {slices:.1e} slices, and the limit is {MAX_ROWS}: \
         give a --policy with a longer bound or a larger cap"
    );
    Ok(())
}

/// The parts of a policy that can have no effect on the workload, each with the reason.
pub(super) fn unused_parts(workload: &Workload, policy: Policy) -> Vec<&'static str> {
    let (rule, rows, mut unused) = (policy.rule(), workload.rows(), Vec::new());
    if rule.upload_bytes().is_some() {
        unused.push("upload= has no effect, since a workload has no uploads");
    }
    if rule.work().is_some() && rows.iter().all(|row| row.work == 0) {
        unused.push("work= has no effect, since no row has a work figure");
    }
    if rule.dispatches().is_some() && rows.iter().all(|row| row.cost.dispatches == 0) {
        unused.push("dispatches= has no effect, since no row has a dispatch");
    }
    unused
}

/// What would help, if single quanta or items are too long for `bound`.
pub(super) fn advice(workload: &Workload, round_trip: Duration, bound: Duration) -> Option<String> {
    let least = |row: &Row| row.cost.gpu.div_f64(row.items as f64);
    let longest = workload.rows().iter().max_by_key(|row| least(row))?;
    let too_long = |row: &&Row| least(row) + round_trip > bound;
    let count = workload.rows().iter().filter(too_long).count();

    // Where the round trip alone is too long, no cut helps, and the delay has a note of its own.
    let room = bound
        .checked_sub(round_trip)
        .filter(|room| !room.is_zero() && count > 0)?;
    let what = if longest.items == 1 {
        ""
    } else {
        "one item of "
    };
    let cure = match longest.items {
        1 => "Job::dispatch slices any shader, and the items column models that",
        _ => "That takes smaller workgroups, or less work in each",
    };
    Some(format!(
        "{count} of the quanta can't fit {} ms under any schedule. The longest piece is {what}{:?}, at {:.1} ms. \
         Raise the bound to {:.0} ms, or make that quantum divisible into {:.0} items or more. {cure}.",
        ms(bound),
        longest.kind,
        ms(least(longest)),
        ms(least(longest) + round_trip).ceil(),
        (2.0 * longest.cost.gpu.div_duration_f64(room)).ceil(),
    ))
}

/// What would help, if one kind's cost varies too much to be foreseen.
pub(super) fn advice_on_uneven_cost(workload: &Workload) -> Option<String> {
    let mut kinds = BTreeMap::<&str, (f64, f64)>::new();
    let rows = workload.rows().iter();
    for row in rows.filter(|row| !row.is_scattered && !row.cost.gpu.is_zero()) {
        let size = if row.work > 0 { row.work } else { row.items };
        let rate = row.cost.gpu.as_secs_f64() / size as f64;
        let weights = row.profile.iter().map(|&weight| f64::from(weight.max(1)));
        let mean = weights.clone().sum::<f64>() / row.profile.len() as f64;
        let (least, most) = kinds.entry(&row.kind).or_insert((rate, rate));
        for rate in weights.map(|weight| rate * weight / mean).chain([rate]) {
            (*least, *most) = (least.min(rate), most.max(rate));
        }
    }
    let ratios = kinds
        .into_iter()
        .map(|(kind, (least, most))| (kind, most / least));
    let (kind, ratio) = ratios.max_by(|a, b| a.1.total_cmp(&b.1))?;
    (ratio > 4.0).then(|| {
        format!(
            "The cost of {kind:?} varies {ratio:.0}-fold for the same work, and nothing foretells its first rise. \
             Later passes keep a margin for it. For the first, give each quantum a work figure that follows its cost, or \
             push the whole as one Job::dispatch, whose slices are scattered. The order column models that."
        )
    })
}
