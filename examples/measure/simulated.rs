//! The time bound on the simulator, from a cold start.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use anyhow::Context;
use qslice::{CancelToken, Policy, Recording, drain::Scheduler, sim::SimQueue};
use qslice_workloads::{
    devices, random,
    rounds::{ms, percentile},
    scenarios::{self, Scenario, keeps, with_stalls},
};

pub(crate) fn scenarios(seed: u64) -> anyhow::Result<()> {
    let (mut rows, mut logs) = (Vec::new(), 0.0);
    for Scenario {
        name,
        device,
        bound,
        workload,
    } in scenarios::all(seed)
    {
        let (floor, policy) = (workload.floor(device), Policy::stop_within(bound)?);
        let replay = |policy| workload.replay(SimQueue::new(device), policy);
        let cell = |policy| {
            let run = replay(policy)?;
            anyhow::Ok(format!(
                "{:.3} / {}",
                run.wall().div_duration_f64(floor),
                run.overruns(bound)
            ))
        };
        logs += replay(policy)?.wall().div_duration_f64(floor).ln();
        let stalled = with_stalls(&workload, 0.02, seed)
            .replay(SimQueue::new(device).with_late_notice(), policy)?;
        rows.push([
            name,
            ms(bound).to_string(),
            cell("batch=16,idle=1ms".parse()?)?,
            cell("batch=32,depth=unbounded".parse()?)?,
            cell(policy.with_depth(1)?)?,
            cell(policy)?,
            format!("{} of {}", stalled.overruns(bound), stalled.batches.len()),
        ]);
    }
    let mean = (logs / rows.len() as f64).exp();
    crate::print_table(
        [
            "Scenario",
            "Bound ms",
            "`batch=16,idle=1ms`",
            "`batch=32,depth=unbounded`",
            "Bound, depth 1",
            "Bound",
            "Overruns with stalls",
        ],
        rows,
    );
    println!("Simulated. The geometric mean of the Bound column is {mean:.4}.");
    Ok(())
}

pub(crate) fn export(name: &str) -> anyhow::Result<()> {
    let found = scenarios::all(1)
        .into_iter()
        .find(|scenario| scenario.name == name);
    let Scenario {
        mut device,
        workload,
        ..
    } = found.context("no scenario has that name")?;
    // A replay adds the time of encoding again.
    device.encode = Duration::ZERO;
    let (mut scheduler, mut recording) = (
        Scheduler::new(SimQueue::new(device), Policy::batch(1)?),
        Recording::new(),
    );
    let mut job = scheduler
        .job(&CancelToken::new())
        .with_recording(&mut recording);
    for row in workload.rows() {
        job.push(row.quantum(), |encoder| encoder.run(row.cost))?;
    }
    job.finish()?;
    Ok(recording.write_csv(std::io::stdout())?)
}

pub(crate) fn random(seeds: Range<u64>, scattered: bool) -> anyhow::Result<()> {
    let mut groups = BTreeMap::<String, Vec<(bool, f64)>>::new();
    for seed in seeds {
        let Scenario {
            name,
            device,
            bound,
            workload,
        } = if scattered {
            random::scattered(seed)
        } else {
            random::scenario(seed)
        };
        let run = workload.replay(
            SimQueue::new(device).with_seed(seed).with_late_notice(),
            Policy::stop_within(bound)?,
        )?;
        let kept = if scattered {
            devices::judged_stop_time(&run)
                <= devices::allowed_stop_time(device, bound).mul_f64(1.1)
        } else {
            keeps(&run, bound)
        };
        let ratio = run.wall().div_duration_f64(workload.floor(device));
        for group in name.split(", ").chain(["(all)"]) {
            groups
                .entry(group.to_owned())
                .or_default()
                .push((kept, ratio));
        }
    }
    let row = |(group, runs): (String, Vec<(bool, f64)>)| {
        let kept = runs.iter().filter(|run| run.0).count() as f64 / runs.len() as f64;
        let at = |share| format!("{:.3}", percentile(runs.iter().map(|run| run.1), share));
        [
            group,
            runs.len().to_string(),
            format!("{:.1}%", 100.0 * kept),
            at(0.5),
            at(0.9),
            at(0.99),
            at(1.0),
        ]
    };
    crate::print_table(
        [
            "Workloads",
            "Runs",
            "Keep the bound",
            "Median",
            "p90",
            "p99",
            "Worst",
        ],
        groups.into_iter().map(row),
    );
    println!("Simulated. The last four columns are wall ÷ floor.");
    Ok(())
}

pub(crate) fn devices(seeds: u64, mixes: Option<u64>) -> anyhow::Result<()> {
    anyhow::ensure!(seeds > 0 && mixes != Some(0), "that leaves nothing to run");
    let named: Vec<_> = match mixes {
        Some(count) => (0..count)
            .map(|seed| (format!("mix {seed}"), devices::random(seed)))
            .collect(),
        None => devices::presets()
            .iter()
            .map(|&(name, device)| (name.to_owned(), device))
            .collect(),
    };
    let (bound, workloads) = (Duration::from_millis(16), devices::workloads(1));
    let (mut rows, mut all) = (Vec::new(), Vec::new());
    for (name, device) in named {
        let [a, b, c, d] = workloads.each_ref().map(|(_, workload)| {
            let runs = devices::judge(workload, device, bound, 1..=seeds);
            let slowdown = percentile(runs.iter().map(|run| run.slowdown), 0.5);
            let stop = percentile(runs.iter().map(|run| run.stop), 1.0);
            all.extend(runs.iter().map(|run| (run.slowdown, run.stop)));
            format!("{slowdown:.2} / {stop:.2}")
        });
        let allowed = ms(devices::allowed_stop_time(device, bound));
        rows.push([name, format!("{allowed:.0}"), a, b, c, d]);
    }
    let [a, b, c, d] = workloads.map(|(name, _)| name);
    crate::print_table(["Device", "Allowed ms", a, b, c, d], rows);
    let mean = (all.iter().map(|run| run.0.ln()).sum::<f64>() / all.len() as f64).exp();
    println!(
        "Simulated. A cell is the median wall ÷ the best fixed rule's, then the worst p99 stop time ÷ the allowed.\n\
         A lone quantum on an idle GPU doesn't count there, since no schedule could shorten it.\n\
         Of {} runs the geometric mean is {mean:.3} and the worst {:.2}. In {} the p99 is over 1.1 times the allowed.",
        all.len(),
        percentile(all.iter().map(|run| run.0), 1.0),
        all.iter().filter(|run| run.1 > 1.1).count(),
    );
    if mixes.is_none() {
        starved(seeds);
    }
    Ok(())
}

fn starved(seeds: u64) {
    let (bound, workloads) = (Duration::from_millis(16), devices::workloads(1));
    let row = |(name, device)| {
        let [a, b, c, d] = workloads.each_ref().map(|(_, workload)| {
            let (wall, stop) = devices::judge_starved(workload, device, bound, 1..=seeds);
            format!("{wall:.2} / {stop:.2}")
        });
        let allowed = ms(devices::allowed_stop_time(device, bound));
        [name, format!("{allowed:.0}"), a, b, c, d]
    };
    let [a, b, c, d] = workloads.each_ref().map(|(name, _)| *name);
    crate::print_table(
        ["Starved device", "Allowed ms", a, b, c, d],
        devices::starved().into_iter().map(row),
    );
    println!(
        "Simulated, as medians. A cell is the wall ÷ (1.3 × the work + 25 mean round trips), then the p99 stop time ÷ twice the allowed."
    );
}
