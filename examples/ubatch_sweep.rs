//! A published sweep of llama.cpp's micro-batch and its split over two GPUs, analysed from its
//! figures. Then a live sweep of a micro-batch and a logical batch on wgpu.

use std::time::Instant;

use anyhow::{Result, ensure};
use qslice::{
    bits,
    tune::{Cell, Grid, Options, Reading, Results, split::Deployment},
    wgpu::v31::Scheduler,
};
use qslice_workloads::{
    adapter::Gpu,
    prefill::{Prefill, TOKENS},
};

fn published() -> Result<()> {
    let curve = [256, 384, 512, 768, 1024, 1280, 1536, 1792, 2048]
        .into_iter()
        .zip([1046, 1068, 1193, 1135, 1152, 1151, 1165, 1148, 1078].map(f64::from));
    let batches = [2048, 4096, 6144, 8192]
        .into_iter()
        .zip([1192.88, 1193.23, 1193.28, 1193.88]);
    let mut results = Results::new();
    for (ubatch, rate) in curve {
        results.push(
            "tokens/s by micro-batch",
            Cell::new([("ubatch", ubatch)]),
            Ok(Reading::new(rate)),
        )?;
    }
    for (batch, rate) in batches {
        results.push(
            "tokens/s by logical batch",
            Cell::new([("batch", batch)]),
            Ok(Reading::new(rate)),
        )?;
    }
    println!(
        "{}",
        results.analyse(&Options::new().current("ubatch", 1536))?
    );
    println!(
        "At a margin of 3%, ubatch has a {}.\n",
        results.analyse(&Options::new().margin(0.03))?.tests[0].knobs[0].verdict
    );

    let deployment = Deployment::new(["ROCm0", "ROCm1"], vec![0.697; 65])?
        .measured(&[36.0, 29.0], 1536, &[4.71, 4.91])?
        .measured(&[36.0, 29.0], 512, &[6.01, 7.32])?
        .measured(&[35.0, 30.0], 512, &[6.44, 6.90])?;
    let splits =
        [[36, 29], [34, 31], [37, 28], [39, 26], [1, 1]].map(|split| split.map(f64::from).into());
    println!("{}", deployment.plan(Some(512), &splits)?);
    println!(
        "At ubatch 1536 it is {}.\n",
        deployment.plan(Some(1536), &[])?.tensor_split
    );
    Ok(())
}

fn live(gpu: &Gpu) -> Result<()> {
    const CONSTRAINT: &str = "ubatch <= batch";
    let (model, mut scheduler) = (
        Prefill::new(gpu),
        Scheduler::new(&gpu.device, &gpu.queue, "bound=16ms".parse()?),
    );
    let reference = model.run(&mut scheduler, TOKENS, TOKENS)?;
    let grid = Grid::new()
        .knob("ubatch", [1, 4, 16, 64, 256])?
        .knob("batch", [16, 128, 512])?
        .require(CONSTRAINT)?;
    let mut results = Results::new();
    for (_, cell) in grid.plan(24, 0, &results)? {
        let size = |knob| cell.level(knob).unwrap_or_default().parse::<usize>();
        let (ubatch, batch, start) = (size("ubatch")?, size("batch")?, Instant::now());
        let output = model.run(&mut scheduler, ubatch, batch)?;
        let reading = Reading::new(TOKENS as f64 / start.elapsed().as_secs_f64());
        ensure!(
            bits::compare(&output, &reference).is_identical(),
            "{cell} gave other bits"
        );
        let kib = Prefill::bytes(ubatch, batch) as f64 / 1024.0;
        results.push(
            &format!("tokens/s on {}, with costs in KiB", gpu.label()),
            cell,
            Ok(reading.cost(kib)),
        )?;
    }
    println!(
        "{}",
        results.analyse(&Options::new().margin(0.05).require(CONSTRAINT))?
    );
    Ok(())
}

fn main() -> Result<()> {
    published()?;
    let Some(gpu) = Gpu::open(wgpu::Features::empty()) else {
        println!("wgpu found no adapter, so the live sweep is left out.");
        return Ok(());
    };
    live(&gpu)
}
