//! One dispatch of about 2 s, whole and in slices.

use std::time::Duration;

use qslice::{
    CancelToken, Policy, Quantum, Slices, bits,
    wgpu::v31::{Scheduler, SliceUniform},
};
use qslice_workloads::{
    rounds::{interleave, ms, percentile},
    setup::{pipeline, storage},
};

/// As many workgroups as one dispatch can have.
const ITEMS: u64 = 65_535 * 64;
const SHADER: &str = "
struct Slice { start: u32, end: u32 }
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@group(1) @binding(0) var<uniform> slice: Slice;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= slice.end - slice.start { return; }
    let item = slice.start + id.x;
    var word = words[item] + item;
    for (var round = 0u; round < ROUNDS; round++) { word = (word ^ (word >> 15u)) * 2246822519u + round; }
    words[item] += word;
}";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value_t = 21)]
    rounds: usize,
    #[arg(long, default_value = "bound=16ms")]
    policy: Policy,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let gpu = crate::open_gpu()?;
    let (words, layout, bindings) = storage(&gpu.device, 4 * ITEMS);
    let groups = [Some(&layout), Some(&SliceUniform::layout(&gpu.device))];
    let compile = |rounds: u32| {
        pipeline(
            &gpu.device,
            &format!("const ROUNDS = {rounds}u; {SHADER}"),
            "main",
            &groups,
        )
    };
    let run = |kernel: &wgpu::ComputePipeline, policy: Policy| {
        let (mut scheduler, cancel) = (
            Scheduler::new(&gpu.device, &gpu.queue, policy),
            CancelToken::new(),
        );
        let mut clearing = Scheduler::new(&gpu.device, &gpu.queue, Policy::batch(1)?);
        let mut clear = clearing.job(&cancel);
        clear.encode(Quantum::new("clear"), |encoder| {
            encoder.clear_buffer(&words, 0, None)
        })?;
        clear.drain()?;
        let mut stops = Vec::new();
        let mut job = scheduler
            .job(&cancel)
            .on_progress(|batch| stops.push(ms(batch.stop_time)));
        job.compute_divisible(
            Quantum::new("hash"),
            Slices::new(0..ITEMS).granularity(64),
            |pass, slice| {
                pass.set_pipeline(kernel);
                pass.set_bind_group(0, &bindings, &[]);
                slice.bind(pass, 1);
                pass.dispatch_workgroups(slice.workgroups(), 1, 1);
            },
        )?;
        let report = job.finish()?;
        anyhow::Ok((report, stops, clear.read::<u32>(&words)?))
    };

    // Find the number of rounds that takes this adapter about 2 s.
    let (whole, mut rounds): (Policy, u32) = ("batch=all".parse()?, 256);
    for _ in 0..3 {
        let factor = Duration::from_secs(2).div_duration_f64(run(&compile(rounds), whole)?.0.wall);
        rounds = (f64::from(rounds) * factor.min(50.0)).max(1.0) as u32;
    }
    let kernel = compile(rounds);
    let (arms, reference) = ([whole, args.policy], run(&kernel, whole)?.2);
    let samples = interleave(2, args.rounds, |arm| {
        let (report, stops, words) = run(&kernel, arms[arm])?;
        bits::assert_bits_eq!(words, reference);
        anyhow::Ok((report, stops))
    })?;
    let wall = |arm: usize| percentile(samples[arm].iter().map(|run| ms(run.0.wall)), 0.5);
    let row = |arm: usize| {
        [
            arms[arm].to_string(),
            format!("{:.0}", wall(arm)),
            format!("{:.3}", wall(arm) / wall(0)),
            percentile(
                samples[arm].iter().map(|run| run.0.tally.dispatches as f64),
                0.5,
            )
            .to_string(),
            format!(
                "{:.1}",
                percentile(samples[arm].iter().flat_map(|run| run.1.clone()), 0.99)
            ),
        ]
    };
    crate::print_table(
        ["Policy", "Wall ms", "÷ first", "Slices", "p99 stop ms"],
        [0, 1].map(row),
    );
    Ok(())
}
