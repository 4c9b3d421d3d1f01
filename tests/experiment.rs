//! The whole protocol of the coalescing benchmark.

use std::{cell::Cell, ops::Range, time::Duration};

use qslice::{
    CancelToken, Policy, Progress,
    trial::{Phase, Protocol, Receipt, Verdict},
};
use qslice_workloads::{
    adapter::Gpu,
    calibration::Condition,
    dit::{self, Scale},
    experiment::{Bench, Event, Experiment, Run, RunError},
    stage::Stage,
};

fn run(experiment: &Experiment, bench: &impl Bench) -> (Receipt, Range<usize>) {
    pollster::block_on(experiment.run(bench, &CancelToken::new(), |_| Ok(())))
        .unwrap()
        .unwrap()
}

#[test]
fn the_method_keeps_its_promises_in_a_quick_calibration() {
    for condition in Condition::ALL {
        let result = condition.calibrate(600, 0);
        assert!(result.misses().is_empty(), "{condition:?}: {result:?}");
    }
}

#[test]
fn on_a_chip_that_heats_the_fixed_order_misleads_and_the_rounds_do_not() {
    let (stage, mut experiment) = (Stage::sim(Scale::Full), Experiment::new(Scale::Full));
    experiment.confirm = true;
    let (receipt, segment) = run(&experiment, &stage);
    let truths = stage
        .true_speedups(&experiment.policies, &segment)
        .unwrap()
        .unwrap();
    for (candidate, truth) in receipt.outcome().candidates.iter().zip(truths).take(2) {
        assert!(candidate.check_ratio < Some(0.95) && truth > 1.0);
        assert!((candidate.speedup.unwrap() / truth - 1.0).abs() < 0.02);
        assert_eq!(
            (candidate.verdict, candidate.evidence.exact),
            (Verdict::Negative, Some(true))
        );
    }
    let rounds = receipt
        .samples()
        .iter()
        .filter(|sample| sample.phase != Phase::Check);
    let seconds = rounds.filter_map(|sample| sample.ms).sum::<f64>() / 1e3;
    assert!((60.0..=180.0).contains(&seconds), "{seconds}");
    assert!(
        receipt
            .samples()
            .iter()
            .all(|sample| sample.phase != Phase::Confirm)
    );
}

#[test]
fn a_positive_result_is_confirmed_on_the_whole_stage() {
    let mut experiment = Experiment::new(Scale::Tiny);
    (experiment.confirm, experiment.budget) = (true, Duration::from_secs(10));
    let outcome = run(&experiment, &Stage::sim(Scale::Tiny)).0.outcome();
    assert_eq!(
        (outcome.conclusion, outcome.chosen.as_deref()),
        (Verdict::Positive, Some("bound=16ms"))
    );
    assert!(outcome.candidates[2].confirm_ratio > Some(10.0));
}

#[test]
fn a_segment_is_whole_layers() {
    let graph = dit::graph();
    for layers in [1, 2, 24, 25, dit::LAYER_RUNS] {
        let segment = &graph[dit::layers(layers)];
        assert_eq!(
            (segment[0].kind, segment[segment.len() - 1].kind),
            ("q-proj", "down")
        );
        assert_eq!(
            segment.iter().filter(|node| node.kind == "down").count(),
            layers
        );
    }
}

#[test]
fn a_cancel_keeps_the_finished_rounds() {
    let (experiment, cancel, mut receipts) = (Experiment::new(Scale::Full), CancelToken::new(), 0);
    let stage = Stage::sim(Scale::Full);
    let cancelled = experiment.run(&stage, &cancel, |event| {
        receipts += u32::from(matches!(event, Event::Receipt(_)));
        (receipts == 4).then(|| cancel.cancel());
        Ok(())
    });
    let outcome = pollster::block_on(cancelled).unwrap().unwrap().0.outcome();
    assert_eq!(
        (outcome.rounds, outcome.finished, outcome.conclusion),
        (3, false, Verdict::Inconclusive)
    );
}

/// Flips the lowest bit of one word, in one run of `batch=64`.
struct Corrupting {
    stage: Stage,
    runs_to_go: Cell<i32>,
}

impl Bench for Corrupting {
    async fn run_part(
        &self,
        policy: Policy,
        segment: Option<Range<usize>>,
        cancel: &CancelToken,
        observer: impl FnMut(&Progress) + qslice::drain::MaybeSend,
    ) -> Result<Run, RunError> {
        let mut run = self
            .stage
            .run_part(policy, segment, cancel, observer)
            .await?;
        if policy.to_string() == "batch=64"
            && self.runs_to_go.replace(self.runs_to_go.get() - 1) == 0
        {
            run.result[100] = f32::from_bits(run.result[100].to_bits() ^ 1);
        }
        Ok(run)
    }
}

#[test]
fn an_arm_that_corrupts_one_bit_once_is_invalid_on_every_queue() {
    let experiment = Experiment {
        policies: ["batch=16", "batch=64", "bound=16ms"]
            .map(|policy| policy.parse().unwrap())
            .into(),
        protocol: Protocol::new().with_rounds(10).unwrap(),
        budget: Duration::from_millis(1),
        confirm: false,
    };
    // The first run is the whole graph, and the seventh a segment.
    for runs_to_go in [0, 6].map(Cell::new) {
        let wgpu = Gpu::or_skip(wgpu::Features::empty()).map(|gpu| Stage::wgpu(gpu, Scale::Tiny));
        for stage in wgpu
            .into_iter()
            .chain([Stage::cpu(Scale::Tiny), Stage::sim(Scale::Tiny)])
        {
            let outcome = run(
                &experiment,
                &Corrupting {
                    stage,
                    runs_to_go: runs_to_go.clone(),
                },
            )
            .0
            .outcome();
            assert_eq!(outcome.candidates[0].verdict, Verdict::Invalid);
            assert_eq!(
                [outcome.baseline.exact, outcome.candidates[1].evidence.exact],
                [Some(true); 2]
            );
        }
    }
}
