//! The coalescer's cost for each quantum of the DiT graph.
#![allow(missing_docs, reason = "criterion's macros make undocumented items")]

use std::{hint::black_box, time::Duration};

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use qslice::coalesce::{Coalescer, Rule};
use qslice_workloads::{dit, stage::quantum};

fn coalesce(c: &mut Criterion) {
    let graph = dit::graph();
    let mut group = c.benchmark_group("coalesce");
    group.throughput(Throughput::Elements(graph.len() as u64));
    for (name, rule) in [
        ("count", Rule::unlimited().max_quanta(32)),
        ("caps", Rule::unlimited().max_work(200_000_000_000)),
        ("time", Rule::unlimited().max_time(Duration::from_millis(4))),
    ] {
        let mut coalescer = Coalescer::new(rule.unwrap());
        group.bench_function(name, |b| {
            b.iter(|| {
                let mut dispatches = 0;
                let mut close = |coalescer: &mut Coalescer| {
                    let batch = coalescer.close();
                    dispatches += batch.tally().dispatches;
                    let took = Duration::from_micros(20 * batch.tally().dispatches);
                    coalescer.observe(&batch, took..=took);
                    coalescer.recycle(batch);
                };
                for node in black_box(&graph) {
                    while !coalescer.push(&quantum(node)) {
                        close(&mut coalescer);
                    }
                }
                close(&mut coalescer);
                assert_eq!(dispatches, 6833);
            });
        });
    }
}

criterion_group!(benches, coalesce);
criterion_main!(benches);
