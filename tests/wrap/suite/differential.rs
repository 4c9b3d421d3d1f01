//! Random programs must give the same bytes and the same errors on a wrapped device as on the real one, also where
//! their calls are spread over its two queues.

use std::{
    sync::mpsc::{self, RecvTimeoutError::Timeout},
    thread,
    time::Duration,
};

use qslice_workloads::adapter::Gpu;

use super::{background_of, pipelines::Pipelines, program::Program, real, wrap};
use crate::wrapped::Handle;

const THREADS: u64 = 3;

/// Each thread has its own memory, so its log doesn't depend on the others.
fn logs(queues: [&Gpu; 2], seed: u64) -> Vec<Vec<String>> {
    let pipelines = &Pipelines::new(queues[0]);
    thread::scope(|scope| {
        let run = |index| {
            scope.spawn(move || Program::new(queues, pipelines, seed * THREADS + index).run(150))
        };
        let threads: Vec<_> = (0..THREADS).map(run).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

#[test]
fn random_programs_give_the_same_bytes_and_errors() {
    compare(wrap, false);
}

#[test]
fn random_programs_on_two_queues_give_the_bytes_and_errors_of_one() {
    compare(wrap, true);
}

/// `wrap` is given a real device and a policy.
pub(crate) fn compare(mut wrap: impl FnMut(&Gpu, &str) -> (Gpu, Handle), has_two_queues: bool) {
    let Some(real) = real() else { return };
    if !real
        .device
        .features()
        .contains(wgpu::Features::IMMEDIATES | wgpu::Features::CLEAR_TEXTURE)
    {
        return qslice_workloads::adapter::skipped("the adapter has no immediates");
    }
    let seeds = std::env::var("QSLICE_SEEDS").map_or(16, |count| count.parse().unwrap());
    let (mut lines, mut errors) = (0, 0);
    for (seed, policy) in (0..seeds).zip(
        ["bound=1ms", "batch=1", "bound=16ms", "batch=7,depth=2"]
            .iter()
            .cycle(),
    ) {
        let (gpu, handle) = wrap(&real, policy);
        let background = has_two_queues.then(|| background_of(&gpu));
        let (running, ended) = mpsc::channel::<()>();
        let wrapped = thread::scope(|scope| {
            // Pauses make replay lag behind the program.
            let (handle, queue) = (&handle, background.as_ref().map(|it| &it.1));
            scope.spawn(move || {
                while ended.recv_timeout(Duration::from_millis(2)) == Err(Timeout) {
                    handle.pause();
                    thread::sleep(Duration::from_millis(2));
                    queue.inspect(|it| it.pause());
                    handle.resume();
                    thread::sleep(Duration::from_millis(queue.map_or(0, |_| 2)));
                    queue.inspect(|it| it.resume());
                }
            });
            let _running = running;
            logs([&gpu, background.as_ref().map_or(&gpu, |it| &it.0)], seed)
        });
        assert_eq!(handle.error(), None, "seed {seed}");
        for (plain, wrapped) in logs([&real; 2], seed).iter().zip(&wrapped) {
            for (index, line) in plain.iter().enumerate() {
                let before = &plain[index.saturating_sub(3)..index];
                assert_eq!(
                    Some(line),
                    wrapped.get(index),
                    "seed {seed}, line {index}, after {before:#?}"
                );
            }
            assert_eq!(plain.len(), wrapped.len());
            lines += plain.len();
            errors += plain.iter().filter(|line| line.contains("Error")).count();
        }
    }
    assert!(
        (lines / 20..lines / 2).contains(&errors),
        "{errors} of {lines} lines are errors"
    );
}
