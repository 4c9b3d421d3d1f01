//! The loop without a window, measured.
//!
//! A frame's time runs from its tick until the pump has returned and the GPU has drawn it. A tick
//! is on time if its frame is drawn before the next, so each tick that a long frame skips is late.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use comfy_table::{CellAlignment, Table, presets};
use qslice::{CancelToken, Policy, bits, wgpu::v31::SharedScheduler};
use qslice_workloads::{
    adapter::Gpu,
    dit::GpuModel,
    rounds::{interleave, ms, percentile},
    stage,
};

use crate::{
    Args, FRAME,
    compute::Compute,
    scene::{SIZE, Scene},
};

const FRAMES_WITHOUT_A_JOB: u32 = 180;

#[derive(Default)]
struct Run {
    frames: Vec<Duration>,
    ticks: u32,
    job: Option<(Duration, String)>,
    /// The least that the job's batches can have run, and the frames in which it had work to give.
    busy: Duration,
    fed_frames: u32,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let gpu = Gpu::open(args.features()).context("wgpu found no adapter: install a driver")?;
    let mut policies = args.policy.clone();
    if policies.is_empty() {
        policies = ["batch=all", "batch=32", "bound=16ms"]
            .into_iter()
            .map(str::parse)
            .collect::<Result<_, _>>()?;
    }
    let arms: Vec<_> = [None]
        .into_iter()
        .chain(policies.into_iter().map(Some))
        .collect();
    let model = GpuModel::new(&gpu.device, &gpu.queue, args.scale);
    let runs = interleave(arms.len(), args.rounds.get(), |arm| {
        measure(&gpu, &model, arms[arm], args.allowance)
    })?;

    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header([
        "job",
        "ticks",
        "on time",
        "p99 frame ms",
        "max frame ms",
        "job wall ms",
        "of its allowance",
        "latent",
    ]);
    for (policy, runs) in arms.iter().zip(&runs) {
        table.add_row(row(*policy, runs, args.allowance));
    }
    for column in table.column_iter_mut().skip(1) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    let timestamps = if gpu
        .device
        .features()
        .contains(wgpu::Features::TIMESTAMP_QUERY)
    {
        "with"
    } else {
        "without"
    };
    println!(
        "60 Hz, {:?} a frame for the {} graph, {timestamps} timestamps, on {}\n\n{table}",
        args.allowance,
        args.scale,
        gpu.label()
    );
    let digests: Vec<_> = runs
        .iter()
        .flatten()
        .flat_map(|run| &run.job)
        .map(|job| &job.1)
        .collect();
    ensure!(
        digests.iter().all(|digest| *digest == digests[0]),
        "the latents differ"
    );
    Ok(())
}

fn row(policy: Option<Policy>, runs: &[Run], allowance: Duration) -> [String; 8] {
    let frames = || runs.iter().flat_map(|run| &run.frames);
    let ticks: u32 = runs.iter().map(|run| run.ticks).sum();
    let on_time = frames().filter(|&&time| time <= FRAME).count();
    let jobs = || runs.iter().flat_map(|run| &run.job);
    let busy: Duration = runs.iter().map(|run| run.busy).sum();
    let allowed = ms(allowance)
        * runs
            .iter()
            .map(|run| f64::from(run.fed_frames))
            .sum::<f64>();
    let or_dash = |text: Option<String>| text.unwrap_or("-".into());
    [
        policy.map_or("none".into(), |policy| policy.to_string()),
        ticks.to_string(),
        format!("{:.1}%", 100.0 * on_time as f64 / f64::from(ticks)),
        format!("{:.1}", percentile(frames().copied().map(ms), 0.99)),
        format!("{:.1}", percentile(frames().copied().map(ms), 1.0)),
        or_dash(policy.map(|_| format!("{:.0}", percentile(jobs().map(|job| ms(job.0)), 0.5)))),
        or_dash(
            policy
                .and_then(|policy| policy.bound())
                .map(|_| format!("{:.0}%", 100.0 * ms(busy) / allowed)),
        ),
        or_dash(jobs().next().map(|job| job.1[..8].to_owned())),
    ]
}

fn measure(
    gpu: &Gpu,
    model: &GpuModel,
    policy: Option<Policy>,
    allowance: Duration,
) -> anyhow::Result<Run> {
    ensure!(
        !allowance.is_zero(),
        "with an allowance of zero the job would never end"
    );
    let target = gpu.device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d {
            width: SIZE[0],
            height: SIZE[1],
            depth_or_array_layers: 1,
        },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::Rgba8UnormSrgb,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT,
        view_formats: &[],
        texture_binding_view_dimension: None,
    });
    let scene = Scene::new(&gpu.device, &gpu.queue, target.format());
    // The driver compiles the scene's shaders at its first frame.
    scene.draw(&target, 0.0, 0.0);
    stage::reset(gpu, model);

    let (mut run, mut busy) = (Run::default(), Duration::ZERO);
    let scheduler = policy
        .map(|policy| SharedScheduler::new(&gpu.device, &gpu.queue, policy))
        .transpose()?;
    let job = scheduler.map(|scheduler| scheduler.frame_job(&CancelToken::new()));
    let mut compute =
        job.map(|job| Compute::new(job.on_progress(|batch| busy += *batch.ran.start())));
    let start = Instant::now();
    while run.job.is_none() && (compute.is_some() || run.ticks < FRAMES_WITHOUT_A_JOB) {
        let tick = start + FRAME * run.ticks;
        thread::sleep(tick.saturating_duration_since(Instant::now()));
        let progress = compute.as_ref().map_or(0.0, Compute::progress);
        let drawn = scene.draw(&target, start.elapsed().as_secs_f32(), progress);
        let outcome = compute
            .as_mut()
            .map(|compute| compute.pump(model, allowance))
            .transpose()?;
        gpu.device.poll(wgpu::PollType::Wait {
            submission_index: drawn,
            timeout: Some(Duration::from_secs(1800)),
        })?;
        run.frames.push(tick.elapsed());
        run.ticks = start.elapsed().div_duration_f64(FRAME) as u32 + 1;
        run.fed_frames += u32::from(progress < 1.0);
        run.job = outcome
            .flatten()
            .map(|(report, latent)| (report.wall, bits::sha256(&latent).to_string()));
    }
    drop(compute);
    Ok(Run { busy, ..run })
}
