//! Times cancels from the call on one thread to the return on the other. Each job resumes the last.

use std::{
    thread,
    time::{Duration, Instant},
};

use qslice::{
    CancelToken, Error, Position,
    wgpu::v31::{Scheduler, Transfer},
};
use qslice_workloads::rounds::{ms, percentile};

use crate::{Args, Picture};

pub(crate) fn measure(
    gpu: &mut Scheduler,
    picture: &Picture,
    expected: &[u8],
    args: &Args,
    interrupt: &CancelToken,
) -> anyhow::Result<()> {
    let (mut position, mut times, mut pictures) = (Position::default(), Vec::new(), 0);
    let mut longest_delay = Duration::from_millis(100);
    while (times.len() < args.cancels || position != Position::default())
        && !interrupt.is_cancelled()
    {
        if position == Position::default() {
            let mut job = gpu.job(interrupt);
            job.transfer(&Transfer::clear_buffer(&picture.pixels, 0, None))?;
            job.finish()?;
        }
        let (cancel, delay) = (
            CancelToken::new(),
            longest_delay.mul_f64((times.len() as f64 * 0.618 + 0.5).fract()),
        );
        let (outcome, took) = thread::scope(|scope| {
            let canceller = scope.spawn(|| {
                thread::sleep(delay);
                let moment = Instant::now();
                cancel.cancel();
                moment
            });
            let outcome = picture.render(gpu.job(&cancel).resume_at(position));
            (
                outcome,
                Instant::now().saturating_duration_since(
                    canceller.join().expect("it only sleeps and cancels"),
                ),
            )
        });
        position = match outcome {
            Err(Error::Cancelled(report)) => {
                times.push(ms(took));
                report.position
            }
            outcome => {
                outcome?;
                anyhow::ensure!(picture.read(gpu)? == expected, "a resumed picture differs");
                // A fast GPU ends the picture before the cancel comes.
                if position == Position::default() {
                    longest_delay /= 2;
                }
                pictures += 1;
                Position::default()
            }
        };
    }
    let bound = args.policy.bound().map_or(f64::INFINITY, ms);
    let kept = times.iter().filter(|&&time| time <= bound).count();
    let [median, p95, longest] =
        [0.5, 0.95, 1.0].map(|share| percentile(times.iter().copied(), share));
    println!(
        "{kept} of {} cancels returned within the bound: median {median:.1} ms, p95 {p95:.1}, longest {longest:.1}. Each of {pictures} resumed pictures was the same.",
        times.len()
    );
    Ok(())
}
