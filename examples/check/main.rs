//! Does qslice work on this GPU? It runs each kind of work plain and bounded, and compares the bits and the times.

mod work;

use std::{
    num::NonZeroUsize,
    process::ExitCode,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use comfy_table::{Table, presets};
use parking_lot::Mutex;
use qslice::{
    CancelToken, Policy,
    drain::{Traced, Tracer},
    wgpu::v31::{Scheduler, SharedScheduler},
    wrap::v31::Wrapper,
};
use qslice_workloads::{
    adapter::Gpu,
    rounds::{interleave, ms, percentile},
};
use serde::Serialize;

use crate::work::{Kind, Size, Work};

/// Each with whether it runs on a wrapped device, and not as a job.
const CASES: [(&str, Kind, bool); 7] = [
    ("many tiny dispatches", Kind::Tiny, false),
    ("one long dispatch", Kind::Long, false),
    ("an uneven dispatch", Kind::Uneven, false),
    ("an indirect dispatch", Kind::Indirect, false),
    ("a render pass", Kind::Render, false),
    ("large copies", Kind::Copy, false),
    ("a wrapped device", Kind::Uneven, true),
];

/// Runs each kind of work plain and bounded on this machine's GPU. It exits with 1 if any bits differ.
///
/// WGPU_BACKEND chooses a back end, such as vulkan, dx12, metal or gl.
#[derive(Parser)]
struct Args {
    /// The bound
    #[arg(long, default_value = "16ms", value_parser = humantime::parse_duration)]
    bound: Duration,
    /// About how long a plain run takes. Windows resets a GPU after 2 s
    #[arg(long, default_value = "400ms", value_parser = humantime::parse_duration)]
    length: Duration,
    /// The runs of each kind, plain and bounded, after a first one that compiles its shaders
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
    /// Cut nothing, to see the bound missed
    #[arg(long)]
    whole: bool,
    /// Flip one bit of each bounded result, to see the check fail
    #[arg(long)]
    plant_wrong_bit: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Case {
    name: &'static str,
    identical: bool,
    plain_ms: f64,
    wall_over_plain: f64,
    p99_stop_ms: f64,
    max_stop_ms: f64,
    /// Whether the p99 stop time is within the bound.
    bound_kept: bool,
}

#[derive(Serialize)]
struct Figures {
    adapter: String,
    driver: String,
    system: String,
    bound_ms: f64,
    cases: Vec<Case>,
}

/// The milliseconds from each batch's submit until its completion was known.
#[derive(Clone, Debug, Default)]
struct StopTimes(Arc<Mutex<Vec<f64>>>);

impl Tracer for StopTimes {
    fn attach(&mut self, _: Duration) {}

    fn trace(&mut self, buffer: &Traced<'_>) {
        if buffer.label != "probe" {
            let time = buffer.known_at.saturating_sub(buffer.submit.start);
            self.0.lock().push(ms(time));
        }
    }
}

fn timed(run: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    run().map(|()| ms(start.elapsed()))
}

/// Grows the work, by at most four times in a step, until a plain run takes about `length`.
fn size_for(gpu: &Gpu, kind: Kind, length: Duration) -> Result<Size> {
    let mut scale = 1.0;
    loop {
        let (size, target) = (Size::of(kind, scale), ms(length));
        let work = Work::new(gpu, kind, size);
        // The first may compile shaders, or touch memory for the first time.
        let time = timed(|| work.run_plain())?.min(timed(|| work.run_plain())?);
        scale *= (target / time).clamp(1.0, 4.0);
        if time > target / 4.0 || Size::of(kind, scale) == size {
            return Ok(Size::of(kind, scale));
        }
    }
}

fn check(
    gpu: &Gpu,
    (name, kind, is_wrapped): (&'static str, Kind, bool),
    args: &Args,
) -> Result<Case> {
    let size = size_for(gpu, kind, args.length)?;
    let (plain, stops) = (Work::new(gpu, kind, size), StopTimes::default());
    let policy = if args.whole {
        "batch=all".parse()?
    } else {
        Policy::stop_within(args.bound)?
    };
    let wrap = || {
        let scheduler =
            SharedScheduler::new(&gpu.device, &gpu.queue, policy)?.with_tracer(stops.clone());
        let (device, queue, _) = Wrapper::new().wrap_scheduler(&scheduler)?;
        let info = gpu.info.clone();
        anyhow::Ok(Work::new(
            &Gpu {
                device,
                queue,
                info,
            },
            kind,
            size,
        ))
    };
    let wrapped = is_wrapped.then(wrap).transpose()?;
    let mut scheduler = Scheduler::new(&gpu.device, &gpu.queue, policy).with_tracer(stops.clone());
    let (push, mut identical, mut stop_times) = (plain.pusher()?, true, Vec::new());

    plain.run_plain()?;
    let expected = plain.take_result()?;
    ensure!(
        expected.iter().any(|&word| word != 0),
        "the plain run wrote nothing"
    );
    let mut walls = interleave(2, args.rounds.get() + 1, |arm| {
        let is_bounded = arm == 1;
        let work = wrapped.as_ref().filter(|_| is_bounded).unwrap_or(&plain);
        stops.0.lock().clear();
        let wall = timed(|| {
            if !is_bounded || is_wrapped {
                return work.run_plain();
            }
            let mut job = scheduler.job(&CancelToken::new());
            push(&mut job)?;
            Ok(job.finish().map(drop)?)
        })?;
        stop_times.extend(is_bounded.then(|| stops.0.lock().clone()));
        let mut result = work.take_result()?;
        result[expected.len() / 2] ^= u32::from(is_bounded && args.plant_wrong_bit);
        identical &= result == expected;
        anyhow::Ok(wall)
    })?;
    walls.iter_mut().for_each(|walls| _ = walls.remove(0));
    let stop_time = |share| percentile(stop_times[1..].concat(), share);
    Ok(Case {
        name,
        identical,
        plain_ms: percentile(walls[0].clone(), 0.5),
        wall_over_plain: percentile(walls[1].iter().zip(&walls[0]).map(|(a, b)| a / b), 0.5),
        p99_stop_ms: stop_time(0.99),
        max_stop_ms: stop_time(1.0),
        bound_kept: stop_time(0.99) <= ms(args.bound),
    })
}

fn markdown(figures: &Figures) -> String {
    let mut table = Table::new();
    let header = [
        "Work",
        "Bits",
        "Plain ms",
        "Wall ÷ plain",
        "p99 stop ms",
        "Longest stop ms",
        "Bound",
    ];
    table.load_style(presets::ASCII_MARKDOWN).set_header(header);
    for case in &figures.cases {
        table.add_row([
            case.name.into(),
            if case.identical { "same" } else { "DIFFERENT" }.into(),
            format!("{:.0}", case.plain_ms),
            format!("{:.2}", case.wall_over_plain),
            format!("{:.1}", case.p99_stop_ms),
            format!("{:.1}", case.max_stop_ms),
            if case.bound_kept { "kept" } else { "missed" }.into(),
        ]);
    }
    let Figures {
        adapter,
        driver,
        system,
        bound_ms,
        ..
    } = figures;
    let version = env!("CARGO_PKG_VERSION");
    format!(
        "qslice {version} on {adapter}, driver {driver:?}, {system}, with a bound of {bound_ms} ms\n\n{table}"
    )
}

fn run(args: &Args) -> Result<bool> {
    ensure!(
        args.length <= Duration::from_secs(1),
        "--length may be at most 1s, to keep clear of the system's watchdog"
    );
    let gpu = Gpu::open(wgpu::Features::empty())
        .context("wgpu found no adapter: install a GPU driver")?;
    let mut figures = Figures {
        adapter: gpu.label(),
        driver: format!("{} {}", gpu.info.driver, gpu.info.driver_info)
            .trim()
            .into(),
        system: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
        bound_ms: ms(args.bound),
        cases: Vec::new(),
    };
    for (number, case) in (1..).zip(CASES) {
        eprintln!("{number} of {}: {}", CASES.len(), case.0);
        figures.cases.push(check(&gpu, case, args).context(case.0)?);
    }
    if args.json {
        println!("{}", serde_json::to_string(&figures)?);
    } else {
        eprintln!(
            "\nPaste what follows into a new issue, with the template \"A check on my GPU\".\n"
        );
        println!("{}", markdown(&figures));
    }
    Ok(figures.cases.iter().all(|case| case.identical))
}

fn main() -> ExitCode {
    match run(&Args::parse()) {
        Ok(is_identical) => u8::from(!is_identical).into(),
        Err(error) => {
            eprintln!("error: {error:#}");
            2.into()
        }
    }
}
