//! 30 ms of urgent work and its read, behind many jobs of low priority.

use std::{
    thread,
    time::{Duration, Instant},
};

use qslice::{CancelToken, Error, Policy, Priority, wgpu::v31::SharedScheduler};
use qslice_workloads::rounds::{interleave, ms, percentile};

use crate::hashing::Hashing;

/// How often the urgent job runs in each round.
const URGENT_RUNS: u32 = 5;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value_t = 21)]
    rounds: usize,
    /// How many low jobs there are, each with 90 ms of work and a thread
    #[arg(long, default_value_t = 30)]
    jobs: u32,
    #[arg(long, default_value = "bound=16ms")]
    policy: Policy,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let (gpu, work) = (crate::open_gpu()?, Duration::from_millis(30));
    let (kernel, scheduler) = (
        Hashing::lasting(&gpu, 32, work)?,
        SharedScheduler::new(&gpu.device, &gpu.queue, args.policy)?,
    );
    let job = |priority, kind, dispatches| {
        let (start, mut job) = (
            Instant::now(),
            scheduler.job(&CancelToken::new()).with_priority(priority),
        );
        (0..dispatches).try_for_each(|_| kernel.push(&mut job, kind).map(drop))?;
        job.read_range::<u32>(&kernel.words, 0..256)?;
        Ok::<_, Error>(ms(start.elapsed()))
    };
    let arms = [
        ("High, alone", 0, Some(Priority::High)),
        ("None", args.jobs, None),
        ("High", args.jobs, Some(Priority::High)),
        ("Low, like the others", args.jobs, Some(Priority::Low)),
    ];
    let round = |arm: usize| {
        let ((_, lows, urgent), start) = (arms[arm], Instant::now());
        thread::scope(|scope| {
            let threads: Vec<_> = (0..lows)
                .map(|_| scope.spawn(|| job(Priority::Low, "low", 3)))
                .collect();
            let mut times = Vec::new();
            for priority in (0..URGENT_RUNS).filter_map(|_| urgent) {
                thread::sleep(work * lows * 2 / URGENT_RUNS);
                times.push(job(priority, "urgent", 1)?);
            }
            for thread in threads {
                thread.join().expect("a job doesn't panic")?;
            }
            anyhow::Ok((times, ms(start.elapsed())))
        })
    };
    round(2)?;
    let samples = interleave(arms.len(), args.rounds, round)?;
    let row = |arm: usize| {
        let times = samples[arm].iter().flat_map(|run| run.0.clone());
        let urgent = |share| format!("{:.1}", percentile(times.clone(), share)).replace("NaN", "-");
        let rest = samples[arm]
            .iter()
            .zip(&samples[1])
            .map(|(run, alone)| (run.1 - run.0.iter().sum::<f64>()) / alone.1);
        let wall = percentile(samples[arm].iter().map(|run| run.1), 0.5);
        let rest = if arms[arm].1 > 0 {
            format!("{:.3}", percentile(rest, 0.5))
        } else {
            "-".into()
        };
        [
            arms[arm].0.into(),
            urgent(0.5),
            urgent(0.95),
            urgent(1.0),
            format!("{wall:.0}"),
            rest,
        ]
    };
    crate::print_table(
        [
            "Urgent job",
            "Median ms",
            "p95 ms",
            "Longest ms",
            "Wall of all ms",
            "Wall less the urgent jobs, ÷ None",
        ],
        (0..arms.len()).map(row),
    );
    Ok(())
}
