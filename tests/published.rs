//! The structure of the published coalescing experiment, from real runs.

use std::time::Duration;

use qslice::{CancelToken, Policy, bits, cpu::CpuQueue, drain::Scheduler};
use qslice_workloads::{
    adapter::Gpu,
    dit::{self, CpuModel, Scale},
    experiment::PUBLISHED_ARMS,
    stage::{Stage, quantum},
};

fn gives_the_published_structure(stage: &Stage) {
    let run = |policy: &str| {
        stage
            .run(policy.parse().unwrap(), &CancelToken::new(), |_| ())
            .unwrap()
    };
    let runs = PUBLISHED_ARMS.map(run);
    let published = [
        (2553, 2552, 14, 28_588_376_064),
        (320, 319, 40, 124_334_546_944),
        (160, 159, 79, 235_121_401_856),
    ];
    for (run, (buffers, idle_ms, dispatches, work)) in runs.iter().zip(published) {
        let (report, tally) = (&run.report, run.report.tally);
        assert_eq!(
            (tally.quanta, tally.dispatches, tally.work),
            (2553, 6833, 26_840_955_355_136)
        );
        assert_eq!(
            (report.command_buffers, report.drains, report.readbacks),
            (buffers, buffers, 1)
        );
        assert_eq!(report.idle.requested, Duration::from_millis(idle_ms));
        assert_eq!(
            (report.largest_batch.dispatches, report.largest_batch.work),
            (dispatches, work)
        );
        assert_eq!(report.digest, runs[0].report.digest);
    }
    let comparisons = [1, 2].map(|arm| bits::compare(&runs[0].result, &runs[arm].result));
    assert_eq!(
        comparisons
            .iter()
            .map(bits::Comparison::compared)
            .sum::<u64>(),
        576_000
    );
    assert!(comparisons.iter().all(bits::Comparison::is_identical));
    let statistics = bits::statistics(&runs[0].result);
    assert_eq!(
        (statistics.non_finite(), statistics.nonzero()),
        (0, 288_000)
    );

    for policy in ["bound=16ms", "batch=all"] {
        let run = run(policy);
        bits::assert_bits_eq!(run.result, runs[0].result, "under {policy}");
        assert_eq!(run.report.digest, runs[0].report.digest);
    }
}

#[test]
fn wgpu_gives_the_published_structure() {
    if let Some(gpu) = Gpu::or_skip(wgpu::Features::TIMESTAMP_QUERY) {
        gives_the_published_structure(&Stage::wgpu(gpu, Scale::Tiny));
    }
}

#[test]
fn the_cpu_queue_gives_the_published_structure() {
    gives_the_published_structure(&Stage::cpu(Scale::Tiny));
}

#[test]
fn the_simulator_gives_the_published_structure() {
    gives_the_published_structure(&Stage::sim(Scale::Full));
}

#[test]
fn a_wrong_schedule_changes_both_digests() {
    let graph = dit::graph();
    let digests = |order: &[usize]| {
        let queue = CpuQueue::new(CpuModel::new(Scale::Tiny)).unwrap();
        let mut scheduler = Scheduler::new(queue, Policy::batch(256).unwrap());
        let mut job = scheduler.job(&CancelToken::new());
        for &index in order {
            job.push(quantum(&graph[index]), |batch| {
                batch.run(move |model| model.run(index))
            })
            .unwrap();
        }
        let latent = qslice::cpu::read(&mut job, |model| bits::sha256(model.latent())).unwrap();
        (latent, job.finish().unwrap().digest)
    };
    let right: Vec<usize> = (0..graph.len()).collect();
    let (latent, descriptors) = digests(&right);
    for place in (0..graph.len() - 1).step_by(319).chain([graph.len() - 2]) {
        let mut wrong = [right.clone(), right.clone(), right.clone()];
        wrong[0].remove(place);
        wrong[1].insert(place, place);
        wrong[2].swap(place, place + 1);
        for order in wrong {
            let found = digests(&order);
            assert_ne!(found.0, latent, "at {place}");
            let alike = order
                .iter()
                .map(|&index| quantum(&graph[index]))
                .eq(graph.iter().map(quantum));
            assert_eq!(found.1 == descriptors, alike, "at {place}");
        }
    }
}
