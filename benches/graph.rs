//! The tiny DiT graph from a cold start, on wgpu or else on the CPU queue.
#![allow(missing_docs, reason = "criterion's macros make undocumented items")]

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use qslice::{CancelToken, bits::assert_bits_eq};
use qslice_workloads::{adapter::Gpu, dit::Scale, stage::Stage};

fn graph(c: &mut Criterion) {
    let gpu = Gpu::or_skip(wgpu::Features::TIMESTAMP_QUERY);
    let stage = gpu.map_or_else(
        || Stage::cpu(Scale::Tiny),
        |gpu| Stage::wgpu(gpu, Scale::Tiny),
    );
    eprintln!("graph: on {}", stage.label());
    let run = |policy: &str| {
        stage
            .run(policy.parse().unwrap(), &CancelToken::new(), |_| ())
            .unwrap()
    };
    let reference = run("batch=1").result;
    let mut group = c.benchmark_group("graph");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    for policy in [
        "batch=16,idle=1ms",
        "batch=1",
        "batch=32,depth=2",
        "batch=all",
        "bound=16ms",
    ] {
        group.bench_function(policy, |b| {
            b.iter_custom(|runs| {
                let checked = |_| {
                    let run = run(policy);
                    assert_bits_eq!(run.result, reference);
                    run.report.wall
                };
                (0..runs).map(checked).sum()
            });
        });
    }
}

criterion_group!(benches, graph);
criterion_main!(benches);
