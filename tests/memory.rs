//! The scheduler's memory. This file holds one test, since the counts are the whole process's.

use std::{alloc::System, fmt::Write};

use qslice::{
    CancelToken, Quantum,
    drain::{Scheduler, SharedScheduler},
};
use qslice_workloads::null::NullQueue;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

#[test]
fn memory_stays_flat() {
    ten_million_quanta_run_in_flat_memory_without_allocating();
    a_million_batches_of_many_jobs_on_several_threads_leave_nothing_behind();
}

fn a_million_batches_of_many_jobs_on_several_threads_leave_nothing_behind() {
    let policy = "bound=1s,batch=1".parse().unwrap();
    let scheduler = SharedScheduler::new(NullQueue::default(), policy).unwrap();
    let cancel = CancelToken::new();
    let soak = |jobs: u64| {
        let producer = || {
            for _ in 0..jobs {
                let mut job = scheduler.job(&cancel);
                for _ in 0..100 {
                    job.push(Quantum::new("step"), |()| ()).unwrap();
                }
                job.read_back(|()| ()).unwrap();
                assert_eq!(job.finish().unwrap().drains, 100);
            }
        };
        std::thread::scope(|scope| drop([(); 4].map(|()| scope.spawn(producer))));
    };
    soak(100);
    let steady = Region::new(ALLOCATOR);
    soak(2500);
    let steady = steady.change();
    // A byte for each batch would be fifteen times this.
    assert!(
        steady.bytes_allocated < steady.bytes_deallocated + (64 << 10),
        "{steady:?}"
    );
}

fn ten_million_quanta_run_in_flat_memory_without_allocating() {
    const WARM_UP: u64 = 200_000;
    for (policy, kinds, quanta) in [
        ("batch=1", 10, 1_000_000),
        ("batch=32,depth=unbounded", 10, 10_000_000),
        ("bound=16ms", 10, 10_000_000),
        ("bound=16ms", 10_000, 2_000_000),
        ("bound=16ms", u64::MAX, 2_000_000),
    ] {
        let (mut label, whole) = (String::with_capacity(32), Region::new(ALLOCATOR));
        let mut scheduler = Scheduler::new(NullQueue::default(), policy.parse().unwrap());
        let mut job = scheduler.job(&CancelToken::new());
        let mut push = |index: u64| {
            label.clear();
            write!(label, "{}", index % kinds).unwrap();
            job.push(Quantum::new(&label), |()| ()).unwrap();
        };
        (0..WARM_UP).for_each(&mut push);
        let steady = Region::new(ALLOCATOR);
        (WARM_UP..quanta).for_each(&mut push);
        let (steady, whole) = (steady.change(), whole.change());
        assert_eq!(job.finish().unwrap().tally.quanta, quanta);

        // A few tables still round up to their final size.
        let case = format!("{policy} with {kinds} kinds: {steady:?}");
        assert!(steady.allocations + steady.reallocations < 50, "{case}");
        assert!(
            whole.bytes_allocated - whole.bytes_deallocated < 6 << 20,
            "{case}"
        );
    }
}
