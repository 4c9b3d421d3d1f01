//! Several threads that feed one queue.

use std::{
    sync::{Arc, Barrier},
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use qslice::{CancelToken, Error, Position, Quantum, Report, cpu::CpuQueue, drain};
use qslice_workloads::{adapter::Gpu, journal::Journal};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const PRODUCERS: u32 = 8;
const QUANTA: u32 = 400;
const POLICIES: [&str; 4] = [
    "batch=1",
    "batch=7,depth=3",
    "batch=16,idle=50us",
    "bound=4ms",
];

/// Each producer's entries must come whole and in order, though its jobs are cancelled at random:
/// by itself at some quantum, and by another thread at some moment.
///
/// `run` pushes the entries as a job from the position, and calls its last argument after each.
fn stress(
    run: impl Fn(&CancelToken, Position, std::ops::Range<u32>, &dyn Fn(u32)) -> Result<Report, Error>
    + Sync,
    journal: impl FnOnce() -> Vec<u32>,
) {
    let tokens = Mutex::new(vec![CancelToken::new(); PRODUCERS as usize]);
    let producer = |producer: u32| {
        let (mut rng, mut position, mut cancels) = (
            ChaCha8Rng::seed_from_u64(producer.into()),
            Position::default(),
            0,
        );
        loop {
            let (cancel, first) = (CancelToken::new(), producer * QUANTA);
            tokens.lock()[producer as usize] = cancel.clone();
            let from = first + position.quanta() as u32;
            let last = from + rng.random_range(0..150);
            let after = |entry| {
                if entry == last {
                    cancel.cancel();
                }
            };
            match run(&cancel, position, from..first + QUANTA, &after) {
                Ok(_) => return cancels,
                Err(Error::Cancelled(report)) => {
                    (position, cancels) = (report.position, cancels + 1)
                }
                Err(error) => panic!("{error}"),
            }
        }
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..PRODUCERS)
            .map(|index| scope.spawn(move || producer(index)))
            .collect();
        let mut rng = ChaCha8Rng::seed_from_u64(99);
        for _ in 0..100 {
            thread::sleep(Duration::from_micros(rng.random_range(0..1000)));
            tokens.lock()[rng.random_range(0..PRODUCERS) as usize].cancel();
        }
        threads
            .into_iter()
            .for_each(|thread| assert!(thread.join().unwrap() >= 2));
    });
    let mut entries = journal();
    // A stable sort keeps each producer's order.
    entries.sort_by_key(|entry| entry / QUANTA);
    assert_eq!(entries, (0..PRODUCERS * QUANTA).collect::<Vec<_>>());
}

fn on_cpu(policy: &str) -> drain::SharedScheduler<CpuQueue<Vec<u32>>> {
    drain::SharedScheduler::new(CpuQueue::new(Vec::new()).unwrap(), policy.parse().unwrap())
        .unwrap()
}

fn journal_of(scheduler: &drain::SharedScheduler<CpuQueue<Vec<u32>>>) -> Vec<u32> {
    qslice::cpu::read(&mut scheduler.job(&CancelToken::new()), Vec::clone).unwrap()
}

#[test]
fn eight_producers_with_random_cancels_lose_repeat_and_reorder_nothing_on_the_cpu() {
    for scheduler in POLICIES.map(on_cpu) {
        stress(
            |cancel, position, entries, after| {
                let mut job = scheduler.job(cancel).resume_at(position);
                for entry in entries {
                    job.push(Quantum::new("append"), |batch| {
                        batch.run(move |journal| journal.push(entry))
                    })?;
                    after(entry);
                }
                job.finish()
            },
            || journal_of(&scheduler),
        );
    }
}

#[test]
fn eight_producers_with_random_cancels_lose_repeat_and_reorder_nothing_on_wgpu() {
    let Some(gpu) = Gpu::or_skip(wgpu::Features::TIMESTAMP_QUERY) else {
        return;
    };
    for policy in POLICIES {
        let scheduler = qslice::wgpu::v31::SharedScheduler::new(
            &gpu.device,
            &gpu.queue,
            policy.parse().unwrap(),
        )
        .unwrap();
        let journal = Journal::new(&gpu.device);
        stress(
            |cancel, position, entries, after| {
                let mut job = scheduler.job(cancel).resume_at(position);
                for entry in entries {
                    job.compute(Quantum::new("append"), |pass| journal.append(entry, pass))?;
                    after(entry);
                }
                job.finish()
            },
            || {
                Journal::entries(
                    &scheduler
                        .job(&CancelToken::new())
                        .read(&journal.buffer)
                        .unwrap(),
                )
            },
        );
    }
}

#[test]
fn a_producer_that_panics_does_not_stop_the_others() {
    for scheduler in POLICIES.map(on_cpu) {
        let midway = Arc::new(Barrier::new(3));
        // The first panics in a closure, and the second in its observer.
        let threads = [0, 1, 2].map(|producer| {
            let (scheduler, midway) = (scheduler.clone(), midway.clone());
            thread::spawn(move || {
                let job = scheduler.job(&CancelToken::new());
                let mut job = job.on_progress(|batch| {
                    assert!(producer != 1 || batch.positions.end.quanta() <= 50)
                });
                for entry in 0..200 {
                    if entry == 50 {
                        midway.wait();
                    }
                    job.push(Quantum::new("append"), |batch| {
                        batch.run(move |journal| journal.extend((producer == 2).then_some(entry)));
                        assert!(producer != 0 || entry < 60, "planted");
                    })
                    .unwrap();
                }
                job.finish().unwrap();
            })
        });
        assert_eq!(
            threads.map(|thread| thread.join().is_ok()),
            [false, false, true]
        );
        assert_eq!(journal_of(&scheduler), (0..200).collect::<Vec<_>>());
    }
}

#[test]
fn one_token_stops_jobs_on_several_devices() {
    let (cancel, started) = (CancelToken::new(), Barrier::new(4));
    thread::scope(|scope| {
        for policy in ["batch=1,idle=1day", "batch=4", "bound=4ms"] {
            scope.spawn(|| {
                let mut job = on_cpu(policy).job(&cancel);
                job.push(Quantum::new("step"), |_| ()).unwrap();
                started.wait();
                let error = std::iter::repeat_with(|| job.push(Quantum::new("step"), |_| ()))
                    .find_map(Result::err);
                assert!(matches!(error, Some(Error::Cancelled(_))));
            });
        }
        started.wait();
        cancel.cancel();
    });
}

#[cfg(unix)]
#[test]
fn a_signal_cancels_a_job_and_the_next_one_runs() {
    let (cancel, scheduler) = (CancelToken::new(), on_cpu("bound=16ms"));
    let on_interrupt = cancel.clone();
    ctrlc::set_handler(move || on_interrupt.cancel()).unwrap();
    let mut job = scheduler.job(&cancel);
    let kill = format!("kill -INT {}", std::process::id());
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &kill])
            .status()
            .unwrap()
            .success()
    );
    let step = || {
        job.push(Quantum::new("step"), |batch| {
            batch.run(|journal| journal.push(0))
        })
    };
    let error = std::iter::repeat_with(step).find_map(Result::err).unwrap();
    assert!(
        matches!(&error, Error::Cancelled(report) if report.position.quanta() == journal_of(&scheduler).len() as u64)
    );
}
