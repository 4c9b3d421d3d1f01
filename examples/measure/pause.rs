//! How long a real pause takes, from the call on one thread until the queue holds none of the job.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::ensure;
use qslice::{CancelToken, PauseToken, bits, wgpu::v31::Scheduler};
use qslice_workloads::{
    dit::{self, GpuModel},
    rounds::ms,
    stage,
};
use rand::{RngExt, SeedableRng};

use crate::cancel::{Args, print_times};

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let (gpu, graph, cancel) = (crate::open_gpu()?, dit::graph(), CancelToken::new());
    let model = GpuModel::new(&gpu.device, &gpu.queue, args.scale);
    let new = || Scheduler::new(&gpu.device, &gpu.queue, args.policy);
    let reference = stage::run_on_wgpu(&mut new(), (&gpu, &model), &graph, &cancel, |_| ())?;

    let (mut rng, mut times) = (rand_chacha::ChaCha8Rng::seed_from_u64(0), Vec::new());
    while times.len() < args.count {
        stage::reset(&gpu, &model);
        let (mut scheduler, token) = (new(), PauseToken::new());
        thread::scope(|scope| {
            let worker = scope.spawn(|| {
                let mut job = scheduler.job(&cancel).with_pause(&token);
                for (index, node) in graph.iter().enumerate() {
                    job.compute(stage::quantum(node), |pass| model.encode(index, pass))?;
                }
                job.finish()
            });
            loop {
                thread::sleep(reference.report.wall.mul_f64(rng.random_range(0.0..0.2)));
                if worker.is_finished() || times.len() == args.count {
                    return Ok(worker.join().expect("a job doesn't panic")?);
                }
                let start = Instant::now();
                token.pause();
                let is_idle = token.wait_until_idle(Duration::from_secs(60));
                times.push(ms(start.elapsed()));
                token.resume();
                ensure!(is_idle, "a pause took no effect");
            }
        })?;
        bits::assert_bits_eq!(stage::latent(&gpu, &model)?, reference.result);
    }
    print_times(args.policy, &times);
    Ok(())
}
