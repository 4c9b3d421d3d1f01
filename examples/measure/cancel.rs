//! How long a real cancel takes, from the call on one thread to the return on the other.

use std::{
    thread,
    time::{Duration, Instant},
};

use qslice::{CancelToken, Error, Policy, Position, bits, wgpu::v31::Scheduler};
use qslice_workloads::{
    dit::{self, GpuModel, Scale},
    rounds::{ms, percentile},
    stage,
};
use rand::{RngExt, SeedableRng};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value = "small")]
    pub(crate) scale: Scale,
    #[arg(long, default_value_t = 200)]
    pub(crate) count: usize,
    #[arg(long, default_value = "bound=16ms")]
    pub(crate) policy: Policy,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let (gpu, graph) = (crate::open_gpu()?, dit::graph());
    let model = GpuModel::new(&gpu.device, &gpu.queue, args.scale);
    let new = || Scheduler::new(&gpu.device, &gpu.queue, args.policy);
    let reference = stage::run_on_wgpu(
        &mut new(),
        (&gpu, &model),
        &graph,
        &CancelToken::new(),
        |_| (),
    )?;

    // Each job resumes the last, so the cancels fall all over the graph, and its end is checked.
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let (mut scheduler, mut position, mut times) = (new(), Position::default(), Vec::new());
    stage::reset(&gpu, &model);
    while times.len() < args.count {
        let (cancel, delay) = (
            CancelToken::new(),
            reference.report.wall.mul_f64(rng.random_range(0.0..0.2)),
        );
        let token = cancel.clone();
        let canceller = thread::spawn(move || {
            thread::sleep(delay);
            let moment = Instant::now();
            token.cancel();
            moment
        });
        let mut job = scheduler.job(&cancel).resume_at(position);
        let result = (position.quanta() as usize..graph.len())
            .try_for_each(|index| {
                job.compute(stage::quantum(&graph[index]), |pass| {
                    model.encode(index, pass)
                })
                .map(drop)
            })
            .and_then(|()| job.finish());
        let returned = Instant::now();
        let cancelled = canceller
            .join()
            .expect("the canceller only sleeps and cancels");
        match result {
            Err(Error::Cancelled(report)) => {
                times.push(ms(returned - cancelled));
                position = report.position;
            }
            result => {
                result?;
                bits::assert_bits_eq!(stage::latent(&gpu, &model)?, reference.result);
                stage::reset(&gpu, &model);
                (scheduler, position) = (new(), Position::default());
            }
        }
    }

    print_times(args.policy, &times);
    Ok(())
}

pub(crate) fn print_times(policy: Policy, times: &[f64]) {
    let bound = ms(policy.bound().unwrap_or(Duration::from_millis(16)));
    let at = |share| format!("{:.1}", percentile(times.iter().copied(), share));
    let within = times.iter().filter(|&&time| time <= bound).count();
    crate::print_table(
        [
            "Policy",
            &format!("Within {bound} ms"),
            "Median ms",
            "p99 ms",
            "Longest ms",
        ],
        [[
            policy.to_string(),
            format!("{within} of {}", times.len()),
            at(0.5),
            at(0.99),
            at(1.0),
        ]],
    );
}
