//! The order of runs as CSV, for times that are measured elsewhere.

use std::iter::once;

use anyhow::{Result, bail};
use itertools::Itertools;
use qslice_drain::spreadsheet::escape;
use qslice_trial::{Protocol, Receipt, rounds};

pub(super) fn write(protocol: Protocol, seed: u64, arms: &[String]) -> Result<String> {
    Receipt::new(protocol, arms)?;
    if let Some(arm) = arms.iter().duplicates_by(|arm| arm.trim()).next() {
        bail!("two arms are named {arm:?}");
    }
    let (mut csv, mut run) = (csv::Writer::from_writer(Vec::new()), 0);
    csv.write_record(["run", "round", "arm", "role", "ms"])?;
    for (round, order) in (1..).zip(rounds(arms.len(), protocol.rounds(), seed)) {
        let timed = order.iter().map(|&arm| match arm {
            0 => (arm, "baseline".into()),
            _ => (arm, format!("candidate {arm}")),
        });
        for (arm, role) in once((order[0], "warm-up".into())).chain(timed) {
            run += 1;
            csv.serialize((run, round, escape(&arms[arm]), role, ""))?;
        }
    }
    Ok(String::from_utf8(csv.into_inner()?)?)
}
