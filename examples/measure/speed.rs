//! The DiT graph under several schedules.

use std::time::Instant;

use anyhow::Context;
use qslice::{
    CancelToken, Policy, Progress, bits,
    wgpu::v31::{Scheduler, SharedScheduler},
};
use qslice_workloads::{
    adapter::Gpu,
    dit::{self, GpuModel, Node, Scale},
    peers::{self, Peer},
    rounds::{interleave, ms, percentile},
    stage,
};

use crate::runtime::Runtime;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value = "tiny")]
    scale: Scale,
    #[arg(long, default_value_t = 21)]
    rounds: usize,
    /// The first is the baseline. POLICY starts cold, warm:POLICY keeps its scheduler,
    /// loaded:POLICY starts from saved costs, own:POLICY
    /// and warm:own:POLICY use the own_encoder runtime, shared:POLICY a SharedScheduler, proving:POLICY
    /// has each batch prove that it ran, as on Metal, 256x2 is a hand-written size and depth, and
    /// `peers` stands for every peer's rule
    #[arg(required = true)]
    arms: Vec<String>,
}

enum Arm {
    Scheduler(Box<Scheduler>),
    Shared(SharedScheduler),
    Own(Box<Runtime>),
    ByHand(Peer),
}

impl Arm {
    fn new(name: &str, gpu: &Gpu) -> anyhow::Result<Self> {
        let name = name.trim_start_matches("warm:");
        Ok(if let Some(policy) = name.strip_prefix("own:") {
            Self::Own(Box::new(Runtime::new(
                &gpu.device,
                &gpu.queue,
                policy.parse()?,
            )))
        } else if let Some(policy) = name.strip_prefix("shared:") {
            Self::Shared(SharedScheduler::new(
                &gpu.device,
                &gpu.queue,
                policy.parse()?,
            )?)
        } else if let Some(policy) = name.strip_prefix("proving:") {
            let scheduler = Scheduler::new(&gpu.device, &gpu.queue, policy.parse()?);
            Self::Scheduler(Box::new(scheduler.proving()))
        } else if let Some(policy) = name.strip_prefix("loaded:") {
            Self::new(policy, gpu)?
        } else if let Some((quanta, depth)) = name.split_once('x') {
            Self::ByHand(Peer::tuned(quanta.parse()?, depth.parse()?))
        } else {
            Self::Scheduler(Box::new(Scheduler::new(
                &gpu.device,
                &gpu.queue,
                name.parse()?,
            )))
        })
    }

    /// Runs the graph until it is known to be done, and gives the number of command buffers.
    fn run(
        &mut self,
        gpu: &Gpu,
        model: &GpuModel,
        graph: &[Node],
        observer: impl FnMut(&Progress) + Send,
    ) -> anyhow::Result<u64> {
        let cancel = CancelToken::new();
        let mut nodes = graph.iter().map(stage::quantum).enumerate();
        let mut job = match self {
            Self::Scheduler(scheduler) => scheduler.job(&cancel).on_progress(observer),
            Self::Shared(scheduler) => scheduler.job(&cancel).on_progress(observer),
            Self::Own(runtime) => {
                let mut stream = runtime.stream(&cancel, observer);
                nodes.try_for_each(|(index, quantum)| {
                    stream.launch(quantum, |pass| model.encode(index, pass))
                })?;
                return Ok(stream.sync()?.command_buffers);
            }
            Self::ByHand(peer) => return Ok(peer.run(gpu, model, graph)? as u64),
        };
        for (index, quantum) in nodes {
            job.compute(quantum, |pass| model.encode(index, pass))?;
        }
        Ok(job.finish()?.command_buffers)
    }
}

struct Sample {
    wall: f64,
    buffers: u64,
    stops: Vec<f64>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let (gpu, graph) = (crate::open_gpu()?, dit::graph());
    let model = GpuModel::new(&gpu.device, &gpu.queue, args.scale);
    let mut arms = Vec::new();
    for name in &args.arms {
        if name == "peers" {
            arms.extend(
                peers::all(&graph, args.scale).map(|(name, peer)| (name, Arm::ByHand(peer))),
            );
        } else {
            arms.push((name, Arm::new(name, &gpu).with_context(|| name.clone())?));
        }
    }
    let mut plain = Scheduler::new(&gpu.device, &gpu.queue, Policy::batch(16)?);
    let reference = stage::run_on_wgpu(
        &mut plain,
        (&gpu, &model),
        &graph,
        &CancelToken::new(),
        |_| (),
    )?;
    for (_, arm) in arms
        .iter_mut()
        .filter(|(name, _)| name.starts_with("warm:") || name.starts_with("loaded:"))
    {
        arm.run(&gpu, &model, &graph, |_| ())?;
    }

    let saved: Vec<_> = arms
        .iter()
        .map(|(name, arm)| match arm {
            Arm::Scheduler(scheduler) if name.starts_with("loaded:") => {
                Some(scheduler.save_costs())
            }
            _ => None,
        })
        .collect();

    let samples = interleave(arms.len(), args.rounds, |index| {
        let (name, arm) = &mut arms[index];
        if !matches!(arm, Arm::ByHand(_)) && !name.starts_with("warm:") {
            *arm = Arm::new(name, &gpu)?;
        }
        if let (Arm::Scheduler(scheduler), Some(saved)) = (&mut *arm, &saved[index]) {
            scheduler.load_costs(saved)?;
        }
        stage::reset(&gpu, &model);
        let (start, mut stops) = (Instant::now(), Vec::new());
        let buffers = arm.run(&gpu, &model, &graph, |batch| {
            stops.push(ms(batch.stop_time))
        })?;
        let wall = ms(start.elapsed());
        bits::assert_bits_eq!(
            stage::latent(&gpu, &model)?,
            reference.result,
            "under {name}"
        );
        anyhow::Ok(Sample {
            wall,
            buffers,
            stops,
        })
    })?;

    let wall = |runs: &[Sample]| percentile(runs.iter().map(|run| run.wall), 0.5);
    let row = |((name, _), runs): (&(&str, Arm), &Vec<Sample>)| {
        let paired = runs
            .iter()
            .zip(&samples[0])
            .map(|(run, first)| run.wall / first.wall);
        let [low, high] = [0.25, 0.75].map(|share| percentile(paired.clone(), share));
        let p99 = percentile(runs.iter().flat_map(|run| run.stops.clone()), 0.99);
        [
            (*name).to_owned(),
            format!("{:.1}", wall(runs)),
            format!("{:.3}", wall(runs) / wall(&samples[0])),
            format!("{low:.2}–{high:.2}"),
            percentile(runs.iter().map(|run| run.buffers as f64), 0.5).to_string(),
            if p99.is_nan() {
                "-".into()
            } else {
                format!("{p99:.1}")
            },
        ]
    };
    crate::print_table(
        [
            "Schedule",
            "Wall ms",
            "÷ first",
            "Quartiles by round",
            "Buffers",
            "p99 stop ms",
        ],
        arms.iter().zip(&samples).map(row),
    );
    Ok(())
}
