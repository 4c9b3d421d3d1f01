//! What a workload and a policy say of each other before a replay.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, ensure};
use qslice_drain::Policy;
use qslice_sim::{Row, Workload};

use super::workload::MOST_ROWS;

/// Refuses a replay that would have more slices than a workload may have quanta.
pub(super) fn check_size(workload: &Workload, policy: Policy) -> Result<()> {
    let slices = |row: &Row| {
        // A batch takes about half the bound.
        let by_time = policy
            .bound()
            .map(|bound| 2.0 * row.cost.gpu.div_duration_f64(bound));
        let by_work = policy.rule().work().map(|cap| row.work as f64 / cap as f64);
        by_time
            .into_iter()
            .chain(by_work)
            .fold(1.0, f64::max)
            .min(row.items as f64)
    };
    let slices: f64 = workload.rows().iter().map(slices).sum();
    ensure!(
        slices <= MOST_ROWS as f64,
        "{policy} would cut the workload into about {slices:.1e} slices, and the limit is {MOST_ROWS}: \
         give a --policy with a longer bound or a larger cap"
    );
    Ok(())
}

/// The parts of a policy that can have no effect on the workload, each with the reason.
pub(super) fn unused_parts(workload: &Workload, policy: Policy) -> Vec<&'static str> {
    let (rule, any) = (policy.rule(), |has: fn(&Row) -> bool| {
        workload.rows().iter().any(has)
    });
    let parts = [
        (
            rule.upload_bytes().is_some(),
            "upload= has no effect, since a workload has no uploads",
        ),
        (
            rule.work().is_some() && !any(|row| row.work > 0),
            "work= has no effect, since no row has a work figure",
        ),
        (
            rule.dispatches().is_some() && !any(|row| row.cost.dispatches > 0),
            "dispatches= has no effect, since no row has a dispatch",
        ),
    ];
    parts
        .into_iter()
        .filter(|part| part.0)
        .map(|part| part.1)
        .collect()
}

/// What would help, if single quanta or items are too long for `bound`.
pub(super) fn advice(workload: &Workload, round_trip: Duration, bound: Duration) -> Option<String> {
    let least = |row: &Row| row.cost.gpu.div_f64(row.items as f64);
    let longest = workload.rows().iter().max_by_key(|row| least(row))?;
    let too_long = |row: &&Row| least(row) + round_trip > bound;
    let count = workload.rows().iter().filter(too_long).count();
    let ms = |time: Duration| time.as_secs_f64() * 1e3;
    // Where the round trip alone is too long, no cut helps, and the delay has a note of its own.
    let room = bound
        .checked_sub(round_trip)
        .filter(|room| !room.is_zero() && count > 0)?;
    let (what, cure) = match longest.items {
        1 => (
            "",
            "Job::dispatch slices any shader, and the items column models that",
        ),
        _ => (
            "one item of ",
            "That takes smaller workgroups, or less work in each",
        ),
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
    for row in workload
        .rows()
        .iter()
        .filter(|row| !row.is_scattered && !row.cost.gpu.is_zero())
    {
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
