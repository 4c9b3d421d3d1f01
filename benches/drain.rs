//! The scheduler's own cost for each quantum, beside what wgpu takes to encode one dispatch.
#![allow(missing_docs, reason = "criterion's macros make undocumented items")]

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use qslice::{CancelToken, Quantum, drain::Scheduler};
use qslice_workloads::{adapter::Gpu, dit, journal::Journal, null::NullQueue, stage::quantum};

const QUANTA: usize = 100_000;

fn run<'a>(scheduler: &mut Scheduler<NullQueue>, quanta: impl Iterator<Item = Quantum<'a>>) {
    let mut job = scheduler.job(&CancelToken::new());
    for quantum in quanta.take(QUANTA) {
        job.push(quantum, |()| ()).unwrap();
    }
    assert_eq!(job.finish().unwrap().tally.quanta, QUANTA as u64);
}

fn drain(c: &mut Criterion) {
    let graph = dit::graph();
    let labels: Vec<String> = (0..10 * QUANTA)
        .map(|index| format!("node-{index}"))
        .collect();
    let scheduler = |policy: &str| Scheduler::new(NullQueue::default(), policy.parse().unwrap());
    let mut group = c.benchmark_group("drain");
    group.throughput(Throughput::Elements(QUANTA as u64));
    for policy in ["batch=1", "batch=32", "batch=256,depth=2", "bound=16ms"] {
        let mut scheduler = scheduler(policy);
        group.bench_function(policy, |b| {
            b.iter(|| {
                run(
                    &mut scheduler,
                    black_box(&graph).iter().cycle().map(quantum),
                )
            });
        });
    }
    // A million labels are far more than the cost model keeps, so each is new when it comes.
    for (name, kinds) in [("10000 kinds", 10_000), ("new labels", labels.len())] {
        let (mut scheduler, mut labels) = (scheduler("bound=16ms"), labels[..kinds].iter().cycle());
        group.bench_function(format!("bound=16ms, {name}"), |b| {
            b.iter(|| {
                run(
                    &mut scheduler,
                    labels.by_ref().map(|label| Quantum::new(label)),
                )
            });
        });
    }
    if let Some(Gpu { device, .. }) = Gpu::or_skip(wgpu::Features::empty()) {
        let journal = Journal::new(&device);
        group.throughput(Throughput::Elements(1000));
        group.bench_function("wgpu encodes a dispatch", |b| {
            b.iter(|| {
                let mut encoder = device.create_command_encoder(&Default::default());
                let mut pass = encoder.begin_compute_pass(&Default::default());
                (0..1000).for_each(|entry| journal.append(entry, &mut pass));
                drop(pass);
                encoder.finish()
            });
        });
    }
}

criterion_group!(benches, drain);
criterion_main!(benches);
