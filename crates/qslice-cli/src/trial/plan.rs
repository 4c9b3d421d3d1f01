//! The order of runs as CSV, for times that are measured elsewhere.

use anyhow::{Result, ensure};
use qslice_drain::spreadsheet::escape;
use qslice_trial::{Protocol, Receipt, rounds};

pub(super) fn write(protocol: Protocol, arms: &[String]) -> Result<String> {
    Receipt::new(protocol, arms)?;
    for (index, arm) in arms.iter().enumerate() {
        let same = |other: &String| other.trim() == arm.trim();
        ensure!(
            !arms[..index].iter().any(same),
            "two arms are named {arm:?}"
        );
    }
    let (mut csv, mut runs) = (csv::Writer::from_writer(Vec::new()), 1..);
    csv.write_record(["run", "round", "arm", "role", "ms"])?;
    for (round, order) in (1..).zip(rounds(arms.len(), protocol.rounds(), protocol.seed())) {
        let role = |arm| {
            if arm == 0 {
                "baseline".into()
            } else {
                format!("candidate {arm}")
            }
        };
        let timed = order.iter().map(|&arm| (arm, role(arm)));
        for ((arm, role), run) in [(order[0], "warm-up".into())]
            .into_iter()
            .chain(timed)
            .zip(&mut runs)
        {
            csv.write_record([
                &*run.to_string(),
                &round.to_string(),
                &escape(&arms[arm]),
                &role,
                "",
            ])?;
        }
    }
    Ok(String::from_utf8(csv.into_inner()?)?.trim_end().into())
}
