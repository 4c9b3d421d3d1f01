//! The time-bound policy on the modelled workloads, judged by the simulator's true times.

use qslice_drain::Policy;
use qslice_sim::SimQueue;
use qslice_workloads::scenarios::{self, with_stalls};

#[test]
fn a_host_that_stalls_and_notices_late_overruns_at_most_one_batch_in_a_hundred() {
    for scenario in scenarios::all(1) {
        for (share, depth) in [(0.002, 1), (0.002, 64), (0.02, 1), (0.02, 64)] {
            let policy = Policy::stop_within(scenario.bound)
                .unwrap()
                .with_depth(depth)
                .unwrap();
            let queue = SimQueue::new(scenario.device).noticing_late();
            let run = with_stalls(&scenario.workload, share, 7)
                .replay(queue, policy)
                .unwrap();
            let (overruns, batches) = (run.overruns(scenario.bound), run.batches.len());
            println!(
                "{:16} {share} {policy}: {overruns} of {batches}",
                scenario.name
            );
            assert!(
                overruns * 100 <= batches,
                "{} under {policy}",
                scenario.name
            );
        }
    }
}
