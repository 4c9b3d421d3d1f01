//! A long read: its speed, and how soon a cancel stops it.

use std::{thread, time::Instant};

use anyhow::ensure;
use qslice::{CancelToken, Error, Policy, wgpu::v31::Scheduler};
use qslice_workloads::rounds::{interleave, ms, percentile};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value_t = 256)]
    mib: u32,
    #[arg(long, default_value_t = 11)]
    rounds: usize,
    #[arg(default_values = ["batch=all", "bound=16ms"])]
    policies: Vec<Policy>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let gpu = crate::open_gpu()?;
    let size = u64::from(args.mib) << 20;
    ensure!(
        size <= gpu.device.limits().max_buffer_size,
        "the device has no buffer that large"
    );
    let words: Vec<u32> = (0..args.mib << 18).collect();
    let buffer = gpu.device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage: wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST,
        mapped_at_creation: false,
    });
    let new = |policy| Scheduler::new(&gpu.device, &gpu.queue, policy);
    let mut uploader = new(Policy::batch(1)?);
    let mut job = uploader.job(&CancelToken::new());
    job.write_buffer(&buffer, 0, &words)?;
    job.finish()?;

    let mut phase = 0.0_f64;
    let samples = interleave(args.policies.len(), args.rounds, |index| {
        let (mut scheduler, start) = (new(args.policies[index]), Instant::now());
        let read: Vec<u32> = scheduler.job(&CancelToken::new()).read(&buffer)?;
        let (wall, cancel) = (start.elapsed(), CancelToken::new());
        ensure!(read == words, "the read is wrong");
        phase = (phase + 0.618).fract();
        let delay = wall.mul_f64(phase / 2.0);
        let mut scheduler = new(args.policies[index]);
        let stop = thread::scope(|scope| {
            let cancelled_at = scope.spawn(|| {
                thread::sleep(delay);
                cancel.cancel();
                Instant::now()
            });
            let outcome = scheduler.job(&cancel).read::<u32>(&buffer);
            let returned = Instant::now();
            ensure!(
                matches!(outcome, Err(Error::Cancelled(_))),
                "the read ended before its cancel"
            );
            Ok(returned - cancelled_at.join().expect("it can't panic"))
        })?;
        anyhow::Ok([ms(wall), ms(stop)])
    })?;
    let rows = args.policies.iter().zip(&samples).map(|(policy, runs)| {
        let cell = |column: usize, share| {
            format!(
                "{:.1}",
                percentile(runs.iter().map(|run| run[column]), share)
            )
        };
        [policy.to_string(), cell(0, 0.5), cell(1, 0.5), cell(1, 1.0)]
    });
    crate::print_table(
        ["Policy", "Wall ms", "Median cancel ms", "Longest cancel ms"],
        rows,
    );
    Ok(())
}
