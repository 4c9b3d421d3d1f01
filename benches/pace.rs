//! The pacer's cost for each batch.
#![allow(missing_docs, reason = "criterion's macros make undocumented items")]

use std::{hint::black_box, time::Duration};

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use qslice::pace::{Every, Pace, Pacer};

const BATCHES: u64 = 1000;
const MS: Duration = Duration::from_millis(1);

fn pace(c: &mut Criterion) {
    let mut group = c.benchmark_group("pace");
    group.throughput(Throughput::Elements(BATCHES));
    for (name, pace, idles) in [
        ("idle", Ok(Pace::idle(MS)), 999),
        (
            "idle-every",
            Pace::idle(MS).with_every(Every::Time(10 * MS)),
            99,
        ),
        ("duty", Pace::duty(0.7), 999),
    ] {
        let pace = pace.unwrap();
        group.bench_function(name, |b| {
            b.iter(|| {
                let (mut pacer, mut now) = (Pacer::new(black_box(pace)), Duration::ZERO);
                for _ in 0..BATCHES {
                    while let Some(until) = pacer.idle_until(now) {
                        now = until;
                    }
                    pacer.submitted(now);
                    now += black_box(MS);
                    pacer.drained(now);
                }
                assert_eq!(pacer.idle().count, idles);
            });
        });
    }
}

criterion_group!(benches, pace);
criterion_main!(benches);
