//! Another thread that uses the device beside a job.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use qslice::{CancelToken, Quantum};
use qslice_workloads::{
    adapter::Gpu,
    setup::{pipeline, storage},
};

use super::{gpu, scheduler};

/// Runs `quanta` dispatches that each spin for `rounds`, while another thread repeats `other`.
fn beside(gpu: &Gpu, policy: &str, (quanta, rounds): (u32, u32), mut other: impl FnMut() + Send) {
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> state: vec2u;
        @compute @workgroup_size(1) fn main() {{
            var noise = state.y;
            for (var round = 0u; round < {rounds}u; round++) {{ noise = noise * noise + round; }}
            state = vec2u(state.x + 1u, noise);
        }}"
    );
    let (state, layout, bindings) = storage(&gpu.device, 8);
    let pipeline = pipeline(&gpu.device, &source, "main", &[Some(&layout)]);
    let (mut scheduler, done) = (scheduler(gpu, policy), AtomicBool::new(false));
    let mut job = scheduler.job(&CancelToken::new());
    let words = thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                other();
            }
        });
        let pushed = (0..quanta).try_for_each(|_| {
            job.compute(Quantum::new("spin"), |pass| {
                pass.set_pipeline(&pipeline);
                pass.set_bind_group(0, &bindings, &[]);
                pass.dispatch_workgroups(1, 1, 1);
            })
            .map(drop)
        });
        let words = pushed.and_then(|()| job.read::<u32>(&state));
        done.store(true, Ordering::Relaxed);
        words
    });
    assert_eq!(words.unwrap()[0], quanta);
}

/// `QSLICE_STRESS_BATCHES` makes it longer.
#[test]
fn a_thread_that_polls_all_the_time_fails_no_batch() {
    let Some(gpu) = gpu() else { return };
    let batches = std::env::var("QSLICE_STRESS_BATCHES").map_or(1000, |it| it.parse().unwrap());
    beside(&gpu, "batch=1", (batches, 1000), || {
        gpu.device.poll(wgpu::PollType::Poll).unwrap();
    });
}

#[test]
#[ignore = "it prints times, which need an idle machine and a driver whose submits don't block"]
fn how_long_another_thread_waits_beside_one_long_batch() {
    let Some(gpu) = gpu() else { return };
    let mut times = [Vec::new(), Vec::new()];
    beside(&gpu, "batch=all", (200, 1_000_000), || {
        thread::sleep(Duration::from_millis(3));
        let (buffer, ..) = storage(&gpu.device, 4);
        let start = Instant::now();
        buffer.destroy();
        times[0].push(start.elapsed());
        thread::sleep(Duration::from_millis(3));
        let empty = gpu
            .device
            .create_command_encoder(&Default::default())
            .finish();
        let start = Instant::now();
        gpu.queue.submit([empty]);
        times[1].push(start.elapsed());
    });
    for (call, mut times) in ["destroy", "submit"].into_iter().zip(times) {
        times.sort_unstable();
        let [median, p99, longest] = [50, 99, 100].map(|it| times[(times.len() - 1) * it / 100]);
        let (count, adapter) = (times.len(), gpu.label());
        println!(
            "{adapter}, {count} × {call}: median {median:.2?}, p99 {p99:.2?}, longest {longest:.2?}"
        );
    }
}
