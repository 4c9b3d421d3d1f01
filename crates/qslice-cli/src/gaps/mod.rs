//! `qslice gaps`: where the GPU sat idle.

mod charts;
mod chrome;
mod json;
mod kernels;
mod nsight;
mod report_page;
mod rocprof;
mod scalar;
mod timeline;

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    path::PathBuf,
};

use anyhow::{Context, Result, anyhow, ensure};
use qslice_trace::Timeline;

use crate::{
    Output,
    inputs::{NotText, read_text},
    page,
};

const FORMATS: &str = "The formats that are read are qslice's timeline and Nsight Systems' GPU trace as CSV, and the JSON of \
    wgpu-profiler, of PyTorch's profiler and of rocprofv3";
/// The text and the timeline are in memory together. This limit, with those on rows and labels, keeps them under 2 GB.
const MAX_MIB: u64 = 768;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A CSV file with a row for each command buffer: submit_start_ms, submit_end_ms, gpu_start_ms,
    /// gpu_end_ms, and optionally label and iteration. Or a trace of wgpu-profiler, PyTorch or rocprofv3
    /// as .json or .json.gz, or Nsight Systems' cuda_gpu_trace as CSV
    file: PathBuf,
    /// The device of a profiler's trace [default: the busiest]
    #[arg(long, value_name = "N")]
    device: Option<u32>,
    /// How many stretches of the run to show
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=1000))]
    bands: u16,
    /// Write one self-contained page
    #[arg(long, value_name = "FILE.html")]
    html: Option<PathBuf>,
    /// Write a Chrome trace, for Perfetto
    #[arg(long, value_name = "FILE.json")]
    trace: Option<PathBuf>,
    /// Print one JSON document in place of the tables
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> Result<Output> {
    crate::outputs::check(std::slice::from_ref(&args.file), &[&args.html, &args.trace])?;
    let timeline = read(args).with_context(|| args.file.display().to_string())?;
    warn_of_case(&timeline);
    let report = timeline.gaps(args.bands.into());
    if let Some(path) = &args.html {
        let body = report_page::body(&timeline, &report)?;
        page::write(path, "Where the GPU sat idle", &body)?;
    }
    if let Some(path) = &args.trace {
        let written = File::create(path).and_then(|file| timeline.write_chrome_trace(file));
        written.with_context(|| format!("can't write {}", path.display()))?;
    }
    Output::of(&report, args.json)
}

fn read(args: &Args) -> Result<Timeline> {
    if let Some(trace) = json::read(&args.file)? {
        return trace.into_timeline(args.device);
    }
    let text =
        read_text(&args.file, MAX_MIB).map_err(|error| match error.downcast::<NotText>() {
            Ok(error) => anyhow!("{error}. {FORMATS}"),
            Err(error) => error,
        })?;
    if let Some(trace) = nsight::read(&text)? {
        drop(text);
        return trace.into_timeline(args.device);
    }
    ensure!(
        args.device.is_none(),
        "--device is for a profiler's trace, and this is none. {FORMATS}"
    );
    timeline::read(&text)
}

/// Labels that differ only in case are counted apart, which is seldom meant.
fn warn_of_case(timeline: &Timeline) {
    let (mut seen, mut folded) = (HashSet::new(), HashMap::new());
    let labels = timeline.buffers().map(|(label, _)| label);
    let labels = labels.filter(|label| seen.insert(*label));
    let alike = labels.filter_map(|it| Some((folded.insert(it.to_lowercase(), it)?, it)));
    for (first, second) in alike.take(3) {
        tell!(
            "warning: the labels {first:?} and {second:?} differ only in case, and are counted apart"
        );
    }
}
