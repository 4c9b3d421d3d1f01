//! The comparator against `memcmp`, with hashing and statistics timed apart.
//!
//! On equal inputs, `compare` should reach 0.8× the speed of `memcmp` at both
//! sizes. Throughput counts the bytes of one input. Every iteration checks its
//! answer. The 1 GiB group needs 2 GiB of memory.

use std::{cell::LazyCell, env, hint::black_box};

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use qslice_bits::{compare, sha256, statistics};

/// Fits in cache, so the comparator's own overhead shows.
const SMALL_WORDS: usize = 288_000;

/// Far beyond any cache, so memory sets the pace.
const GIB_WORDS: usize = (1 << 30) / size_of::<f32>();

/// The digest of `input(SMALL_WORDS)`, from Python's `hashlib`.
const SMALL_SHA256: &str = "aa0c0ce6ecd1f8cd71e813f3700e8cdc4692c1377d83deaab4b011233499cf5b";

/// Counts from −500 to 499 over and over. Writing every word matters: the
/// untouched pages of a zeroed allocation all map to one page, which stays in
/// cache.
fn input(words: usize) -> Vec<f32> {
    (0..words)
        .map(|index| (index % 1_000) as f32 - 500.0)
        .collect()
}

/// Whether criterion will take samples, rather than run each bench once as a
/// test. It decides by these flags, but doesn't expose its decision.
fn is_measuring() -> bool {
    let has = |flag| env::args().any(|argument| argument == flag);
    has("--bench") && !has("--test")
}

fn equal_inputs(criterion: &mut Criterion, name: &str, words: usize) {
    // Lazy, so that a run that filters this group out doesn't allocate it.
    let inputs = LazyCell::new(|| (input(words), input(words)));
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Bytes((words * size_of::<f32>()) as u64));
    if words == GIB_WORDS {
        group.sample_size(10).sampling_mode(SamplingMode::Flat);
    }
    group.bench_function("memcmp", |bencher| {
        // `==` calls `memcmp` on bytes, but not on floats.
        let left: &[u8] = bytemuck::cast_slice(&inputs.0);
        let right: &[u8] = bytemuck::cast_slice(&inputs.1);
        bencher.iter(|| assert!(black_box(left) == black_box(right)));
    });
    group.bench_function("compare", |bencher| {
        let (left, right) = &*inputs;
        bencher.iter(|| {
            let comparison = compare(black_box(left), black_box(right));
            assert!(comparison.is_identical());
            assert_eq!(comparison.compared(), words as u64);
        });
    });
    group.finish();
}

fn equal(criterion: &mut Criterion) {
    equal_inputs(criterion, "bits/equal/288000", SMALL_WORDS);
    if is_measuring() {
        equal_inputs(criterion, "bits/equal/1GiB", GIB_WORDS);
    }
}

fn mismatched(criterion: &mut Criterion) {
    let left = input(SMALL_WORDS);
    let mut group = criterion.benchmark_group("bits/mismatched/288000");
    group.throughput(Throughput::Bytes(size_of_val(&left[..]) as u64));
    for (name, stride) in [("one", SMALL_WORDS), ("1_in_1000", 1_000), ("all", 1)] {
        let mut right = left.clone();
        for word in right.iter_mut().rev().step_by(stride) {
            *word = word.next_up();
        }
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                let comparison = compare(black_box(&left), black_box(&right));
                assert_eq!(comparison.mismatches(), (SMALL_WORDS / stride) as u64);
                assert_eq!(comparison.first_mismatches()[0].index(), stride as u64 - 1);
            });
        });
    }
    group.finish();
}

fn summaries(criterion: &mut Criterion) {
    let words = input(SMALL_WORDS);
    let mut group = criterion.benchmark_group("bits/summary/288000");
    group.throughput(Throughput::Bytes(size_of_val(&words[..]) as u64));
    group.bench_function("sha256", |bencher| {
        let expected = sha256(&words);
        assert_eq!(expected.to_string(), SMALL_SHA256);
        bencher.iter(|| assert_eq!(sha256(black_box(&words)), expected));
    });
    group.bench_function("statistics", |bencher| {
        bencher.iter(|| {
            let found = statistics(black_box(&words));
            assert_eq!(found.non_finite(), 0);
            assert_eq!(found.nonzero(), (SMALL_WORDS - SMALL_WORDS / 1_000) as u64);
            assert_eq!(found.max_abs(), 500.0);
        });
    });
    group.finish();
}

criterion_group!(benches, equal, mismatched, summaries);
criterion_main!(benches);
