//! Where batches end, and what is learned from their times.

use std::time::Duration;

use proptest::prelude::*;
use qslice_coalesce::{Batch, Coalescer, Quantum, Rule, Slices};

const US: fn(u64) -> Duration = Duration::from_micros;

fn timed() -> Coalescer {
    Coalescer::new(
        Rule::unlimited()
            .max_time(Duration::from_millis(10))
            .unwrap(),
    )
}

fn batch_of(coalescer: &mut Coalescer, quantum: Quantum<'_>) -> Batch {
    assert!(coalescer.push(&quantum));
    coalescer.close()
}

fn teach(coalescer: &mut Coalescer, quantum: Quantum<'_>, micros: u64, times: usize) {
    for _ in 0..times {
        let batch = batch_of(coalescer, quantum);
        coalescer.observe(&batch, US(micros)..=US(micros));
    }
}

fn expected_micros(coalescer: &mut Coalescer, quantum: Quantum<'_>) -> u128 {
    let batch = batch_of(coalescer, quantum);
    Duration::from_secs_f64(coalescer.estimate(&batch).unwrap().mean).as_micros()
}

#[test]
fn a_slowdown_of_one_kind_is_expected_of_the_others() {
    let (mut coalescer, [a, b]) = (timed(), ["a", "b"].map(Quantum::new));
    teach(&mut coalescer, a, 1000, 10);
    teach(&mut coalescer, b, 1000, 10);
    teach(&mut coalescer, a, 2000, 1);
    assert!(expected_micros(&mut coalescer, b) > 1300);
}

#[test]
fn a_compile_in_the_first_run_is_forgotten() {
    let (mut coalescer, quantum) = (timed(), Quantum::new("a"));
    teach(&mut coalescer, quantum, 20_000, 1);
    teach(&mut coalescer, quantum, 10, 4);
    assert!(expected_micros(&mut coalescer, quantum) < 50);
}

#[test]
fn a_new_size_of_a_known_kind_is_scaled_by_its_work() {
    let mut coalescer = timed();
    teach(&mut coalescer, Quantum::new("a").work(100), 50, 5);
    assert!((1950..2050).contains(&expected_micros(
        &mut coalescer,
        Quantum::new("a").work(4000)
    )));
}

#[test]
fn a_late_notice_teaches_nothing_wrong() {
    let (mut coalescer, quantum) = (timed(), Quantum::new("a"));
    teach(&mut coalescer, quantum, 1000, 5);
    let before = expected_micros(&mut coalescer, quantum);
    let batch = batch_of(&mut coalescer, quantum);
    coalescer.observe(&batch, US(0)..=US(20_000));
    assert_eq!(expected_micros(&mut coalescer, quantum), before);
}

#[test]
fn a_kind_in_use_survives_a_flood_of_new_labels() {
    let (mut coalescer, quantum) = (timed(), Quantum::new("steady"));
    for label in 0..50_000 {
        teach(&mut coalescer, Quantum::new(&label.to_string()), 10, 1);
        if label % 1000 == 0 {
            teach(&mut coalescer, quantum, 3000, 1);
        }
    }
    assert!((2700..3300).contains(&expected_micros(&mut coalescer, quantum)));
}

#[test]
fn the_adapter_grows_its_batches_from_observed_times() {
    let rule = Rule::unlimited().max_time(US(10_000)).unwrap();
    let (mut batches, mut sizes) = (rule.batches(0..3000, |_| Quantum::new("step")), Vec::new());
    while let Some(batch) = batches.next() {
        batches.observe(US(100 * batch.len() as u64));
        sizes.push(batch.len());
    }
    assert_eq!((sizes[0], sizes.iter().sum()), (1, 3000));
    assert!((80..=100).contains(sizes.iter().max().unwrap()));
}

proptest! {
    #[test]
    fn a_batch_closes_just_before_it_would_pass_a_cap(
        works in prop::collection::vec(0..100_u64, 0..200), count in 1..20_usize, cap in 1..300_u64,
    ) {
        let rule = Rule::unlimited().max_quanta(count as u64)?.max_work(cap)?;
        let batches: Vec<_> = rule.batches(works.clone(), |&work| Quantum::new("a").work(work)).collect();
        prop_assert_eq!(batches.concat(), works);
        for (index, batch) in batches.iter().enumerate() {
            let work: u64 = batch.iter().sum();
            prop_assert!(batch.len() <= count && (work <= cap || batch.len() == 1));
            if let Some(next) = batches.get(index + 1) {
                prop_assert!(batch.len() == count || work + next[0] > cap);
            }
        }
    }

    #[test]
    fn slices_tile_any_range_and_share_out_its_work_exactly(
        start in any::<u64>(), len in any::<u64>(), granularity in 1..1000_u64, work in any::<u64>(),
    ) {
        let (range, quantum) = (start..start.saturating_add(len), Quantum::new("a").work(work));
        let mut coalescer = Coalescer::new(Rule::unlimited().max_work(work / 7 + 1)?);
        let mut slices = Slices::new(range.clone()).granularity(granularity);
        let (mut next, mut total) = (start, 0);
        while next == start && total == 0 || !slices.remaining().is_empty() {
            let slice = coalescer.push_slice(&quantum, &mut slices).unwrap();
            prop_assert!(slice.start == next && (slice.start - start).is_multiple_of(granularity));
            (next, total) = (slice.end, total + coalescer.close().tally().work);
        }
        prop_assert_eq!((next, total), (range.end, work.into()));
    }

    #[test]
    fn estimates_stay_ordered_whatever_is_observed(
        runs in prop::collection::vec((0..3_usize, any::<u64>(), 0..64_u32, any::<u32>(), 0..32_u32), 1..300),
    ) {
        let mut coalescer = timed();
        for (kind, work, shift, micros, micros_shift) in runs {
            let quantum = Quantum::new(["a", "b", "c"][kind]).work(work >> shift);
            let micros = u64::from(micros >> micros_shift);
            teach(&mut coalescer, quantum, micros, 1);
            let batch = batch_of(&mut coalescer, quantum);
            let estimate = coalescer.estimate(&batch).unwrap();
            prop_assert!(estimate.low() <= estimate.mean && estimate.mean <= estimate.high());
        }
        // It can still learn.
        teach(&mut coalescer, Quantum::new("a"), 500, 60);
        prop_assert!((400..600).contains(&expected_micros(&mut coalescer, Quantum::new("a"))));
    }
}
