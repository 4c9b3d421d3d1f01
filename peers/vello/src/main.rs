//! Runs unmodified vello on a plain device and on a wrapped one, and compares pixels, walls and pauses.

mod beside_frames;
mod painter;
#[path = "../../../crates/qslice-workloads/src/rounds.rs"]
mod rounds;
#[path = "../../../examples/frame_loop/src/scene.rs"]
mod scene;

use std::{
    num::NonZeroUsize,
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use qslice::{
    Policy,
    wrap::v30::{Handle, Wrapper},
};
use rand::{RngExt, SeedableRng};
use serde::Serialize;

use crate::{
    painter::{Painter, drawing},
    rounds::{interleave, ms, percentile},
};

/// The drawing grows until a plain frame takes this long, or vello's fixed buffers would be too small for it.
const LEAST_FRAME_MS: f64 = 250.0;
const MOST_SHAPES: u32 = 32_000;

/// Runs unmodified vello on a plain device and on a wrapped one
#[derive(Parser)]
struct Args {
    /// The wrapped device's policy, which needs a bound
    #[arg(long, default_value = "bound=16ms")]
    policy: Policy,
    /// Frames of each device, in shuffled rounds
    #[arg(long, default_value = "21")]
    rounds: NonZeroUsize,
    /// Frames that are paused at a random moment
    #[arg(long, default_value = "200")]
    pauses: NonZeroUsize,
    /// In place of that, run vello beside a renderer at 60 Hz
    #[arg(long)]
    beside_frames: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Figures {
    adapter: String,
    policy: String,
    shapes: u32,
    /// Whether every wrapped frame, paused or not, had the plain one's pixels.
    identical: bool,
    plain_ms: f64,
    wrapped_ms: f64,
    /// The median of the rounds' ratios.
    wall_over_plain: f64,
    pauses: usize,
    /// The share of the pauses after which the GPU was idle within the bound.
    pauses_in_time: f64,
    pause_p50_ms: f64,
    pause_p99_ms: f64,
}

fn main() -> ExitCode {
    run(&Args::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

fn run(args: &Args) -> Result<ExitCode> {
    let bound = args
        .policy
        .bound()
        .context("the policy needs a bound, such as bound=16ms")?;
    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let info = adapter.get_info();
    let sort = if info.device_type == wgpu::DeviceType::Cpu {
        "software adapter"
    } else {
        "GPU"
    };
    let adapter = format!("{} ({sort}, {})", info.name, info.backend);

    let (mut plain, mut shapes) = (Painter::new(&device, &queue)?, 250);
    plain.timed_frame(&drawing(shapes))?;
    while shapes < MOST_SHAPES && plain.timed_frame(&drawing(shapes))?.0 < LEAST_FRAME_MS {
        shapes *= 2;
    }
    let drawing = drawing(shapes);
    let (_, expected) = plain.timed_frame(&drawing)?;
    ensure!(
        expected.iter().any(|&byte| byte != expected[0]),
        "vello drew nothing"
    );
    if args.beside_frames {
        println!("{shapes} shapes on {adapter}\n");
        beside_frames::run((&device, &queue), plain, &drawing, &expected, args.policy)?;
        return Ok(ExitCode::SUCCESS);
    }

    let (wrapped_device, wrapped_queue, handle) =
        Wrapper::new().wrap_device(&device, &queue, args.policy)?;
    let (mut painters, mut identical) = (
        [plain, Painter::new(&wrapped_device, &wrapped_queue)?],
        true,
    );
    let mut sample = |arm: usize| {
        let (wall, pixels) = painters[arm].timed_frame(&drawing)?;
        identical &= pixels == expected;
        anyhow::Ok(wall)
    };
    // Discarded: they compile the shaders for slices, and teach the scheduler.
    interleave(2, 3, &mut sample)?;
    let walls = interleave(2, args.rounds.get(), &mut sample)?;
    let [plain_ms, wrapped_ms] = [0, 1].map(|arm| percentile(walls[arm].iter().copied(), 0.5));

    let (mut rng, mut pauses) = (rand_chacha::ChaCha8Rng::seed_from_u64(0), Vec::new());
    for _ in 0..args.pauses.get() {
        let target = painters[1].submit(&drawing)?;
        thread::sleep(Duration::from_secs_f64(
            rng.random_range(0.0..0.9) * plain_ms / 1e3,
        ));
        pauses.push(timed_pause(&handle)?);
        identical &= painters[1].read(&target)? == expected;
    }

    let figures = Figures {
        adapter,
        policy: args.policy.to_string(),
        shapes,
        identical,
        plain_ms,
        wrapped_ms,
        wall_over_plain: percentile(
            walls[1]
                .iter()
                .zip(&walls[0])
                .map(|(wrapped, plain)| wrapped / plain),
            0.5,
        ),
        pauses: pauses.len(),
        pauses_in_time: pauses.iter().filter(|&&time| time <= ms(bound)).count() as f64
            / pauses.len() as f64,
        pause_p50_ms: percentile(pauses.iter().copied(), 0.5),
        pause_p99_ms: percentile(pauses.iter().copied(), 0.99),
    };
    if args.json {
        println!("{}", serde_json::to_string_pretty(&figures)?);
    } else {
        print(&figures);
        println!("\n{}", handle.report());
    }
    Ok(if identical {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// The time in ms from a pause until the GPU is idle.
fn timed_pause(handle: &Handle) -> Result<f64> {
    let start = Instant::now();
    handle.pause();
    let is_idle = handle.wait_until_idle(Duration::from_secs(60));
    let time = ms(start.elapsed());
    handle.resume();
    ensure!(is_idle, "the GPU was still busy a minute after a pause");
    Ok(time)
}

fn print(it: &Figures) {
    println!(
        "{} shapes under {}, on {}",
        it.shapes, it.policy, it.adapter
    );
    println!(
        "Pixels: {}",
        if it.identical {
            "identical"
        } else {
            "DIFFERENT"
        }
    );
    println!(
        "A frame: {:.0} ms plain, {:.0} ms wrapped, {:.2}×",
        it.plain_ms, it.wrapped_ms, it.wall_over_plain
    );
    println!(
        "{} pauses: {:.1}% within the bound, median {:.1} ms, p99 {:.1} ms",
        it.pauses,
        100.0 * it.pauses_in_time,
        it.pause_p50_ms,
        it.pause_p99_ms
    );
}
