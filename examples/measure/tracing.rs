//! What recording a timeline costs, and whether it measures a planted delay.

use std::{thread, time::Duration};

use qslice::{
    CancelToken, Policy, Quantum,
    trace::Recorder,
    trial::{Protocol, Run, Trial},
    wgpu::v31::Scheduler,
};
use qslice_workloads::{
    dit::{self, GpuModel, Scale},
    stage,
    training::Kernel,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value_t = 24)]
    rounds: usize,
    /// How many of the small graph's quanta each run has
    #[arg(long, default_value_t = 2553)]
    quanta: usize,
    #[arg(default_value = "bound=16ms")]
    policy: Policy,
}

pub(crate) fn cost(args: &Args) -> anyhow::Result<()> {
    let (gpu, mut graph) = (crate::open_gpu()?, dit::graph());
    graph.truncate(args.quanta);
    let model = GpuModel::new(&gpu.device, &gpu.queue, Scale::Small);
    let run = |traced: bool| {
        let mut scheduler = Scheduler::new(&gpu.device, &gpu.queue, args.policy);
        if traced {
            scheduler = scheduler.with_tracer(Recorder::new());
        }
        let run = stage::run_on_wgpu(
            &mut scheduler,
            (&gpu, &model),
            &graph,
            &CancelToken::new(),
            |_| (),
        );
        run.map(|run| Run::new(run.report.wall).digest(qslice::bits::sha256(&run.result)))
    };
    let protocol = Protocol::new().with_rounds(args.rounds)?.with_gate(1.02)?;
    let trial = Trial::new(protocol)
        .arm("recorded", || run(true))
        .arm("plain", || run(false));
    println!("{}", trial.run()?.outcome());
    Ok(())
}

/// Every other buffer comes after a sleep, so drift falls on both sorts alike.
pub(crate) fn planted() -> anyhow::Result<()> {
    let (gpu, recorder) = (crate::open_gpu()?, Recorder::new());
    let kernel = Kernel::new(&gpu)?;
    let mut scheduler =
        Scheduler::new(&gpu.device, &gpu.queue, Policy::batch(1)?).with_tracer(recorder.clone());
    let mut job = scheduler.job(&CancelToken::new());
    for label in ["plain", "delayed"].repeat(500) {
        job.compute(Quantum::new(label), |pass| {
            if label == "delayed" {
                let _span = recorder.span("sleep");
                thread::sleep(Duration::from_millis(2));
            }
            kernel.encode(1.0, pass);
        })?;
    }
    job.finish()?;
    let timeline = recorder.timeline();
    let slept = timeline
        .spans()
        .map(|span| span.time.end - span.time.start)
        .sum::<f64>()
        / 500.0;
    let report = timeline.gaps(1);
    let late = |name| {
        let gaps = &report.labels.iter().find(|it| it.label == name)?.gaps;
        Some(gaps.host_late_ms? / gaps.gaps as f64)
    };
    let rise = late("delayed")
        .zip(late("plain"))
        .map_or(f64::NAN, |(delayed, plain)| delayed - plain);
    println!(
        "{report:#}\n\nEach sleep took {slept:.3} ms, and raised host-late time by {rise:.3} ms: {:.3} of it.",
        rise / slept
    );
    Ok(())
}
