//! Reads a PyTorch profiler trace as a timeline: a kernel or a copy is a buffer, and its launch is the submit.

mod stream;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    ops::Range,
    path::Path,
    rc::Rc,
};

use anyhow::{Context, Result, ensure};
use qslice_trace::{Buffer, Timeline};
use serde_json::Value;

use self::stream::Event;

/// With the next two, this bounds the memory.
const MOST_KERNELS: usize = 2_500_000;
/// Past this none is used, since a part of them would understate the host's work. That changes no gap.
const MOST_OPERATORS: usize = 8_000_000;
/// Later names are joined. A longer one than [`NAME_CHARACTERS`] is cut, and ends in its hash.
const MOST_NAMES: usize = 50_000;
const NAME_CHARACTERS: usize = 400;
/// The clocks of the host and the GPU are aligned to some microseconds. Past this, in ms, causes are in doubt.
const MOST_SKEW: f64 = 1.0;

struct Kernel {
    name: Rc<str>,
    device: u32,
    correlation: Option<u64>,
    time: Range<f64>,
}

/// Times are ms since the first event.
#[derive(Default)]
struct Trace {
    origin: Option<f64>,
    names: HashSet<Rc<str>>,
    threads: HashMap<String, u32>,
    kernels: Vec<Kernel>,
    launches: Vec<(u64, Range<f64>)>,
    operators: Vec<(Rc<str>, u32, Range<f64>)>,
    has_too_many_operators: bool,
    /// The calls in which a thread waits for the GPU, by thread and start.
    waits: Vec<(u32, f64)>,
    /// When each of the profiler's steps began, and its number.
    steps: Vec<(f64, u64)>,
}

fn number(value: &Value) -> Option<f64> {
    value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok())
        .filter(|it| it.abs() < 1e20)
}

/// `None` if the file isn't JSON.
pub(super) fn read(path: &Path, device: Option<u32>) -> Result<Option<Timeline>> {
    let mut trace = Trace::default();
    let is_json = stream::for_each_event(path, &mut |event| trace.add(&event))?;
    is_json.then(|| trace.into_timeline(device)).transpose()
}

impl Trace {
    fn name(&mut self, name: &str) -> Rc<str> {
        let cut = name.char_indices().nth(NAME_CHARACTERS).map(|(end, _)| {
            let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(name);
            format!("{}… {hash:016x}", &name[..end])
        });
        let name = cut.as_deref().unwrap_or(name);
        let is_full = self.names.len() >= MOST_NAMES && !self.names.contains(name);
        let name = if is_full { "(later names)" } else { name };
        self.names.get(name).cloned().unwrap_or_else(|| {
            let name = Rc::<str>::from(name);
            self.names.insert(name.clone());
            name
        })
    }

    fn thread(&mut self, event: &Event) -> u32 {
        let next = self.threads.len();
        if next >= MOST_NAMES {
            return 0;
        }
        *self
            .threads
            .entry(format!(
                "{:.40} {:.40}",
                event.pid.to_string(),
                event.tid.to_string()
            ))
            .or_insert(next as u32)
    }

    fn time(&mut self, event: &Event) -> Result<Range<f64>> {
        let times = number(&event.ts).zip(number(&event.dur).filter(|length| *length >= 0.0));
        let (start, length) = times.with_context(|| {
            format!("an event has the ts {} and the dur {}", event.ts, event.dur)
        })?;
        let start = start - *self.origin.get_or_insert(start);
        Ok(start / 1e3..(start + length) / 1e3)
    }

    fn add(&mut self, event: &Event) -> Result<()> {
        if event.ph != "X" {
            return Ok(());
        }
        let (name, args) = (event.name.as_str().unwrap_or_default(), event.args.as_ref());
        let correlation = args
            .and_then(|it| number(&it.correlation))
            .map(|id| id as u64);
        match &*event.cat.as_str().unwrap_or_default().to_lowercase() {
            // The profiler writes zeros where it has lost an event's times.
            _ if number(&event.ts) == Some(0.0) && number(&event.dur) == Some(0.0) => {}
            "kernel" | "gpu_memcpy" | "gpu_memset" | "memcpy" | "memset" => {
                let device = args
                    .and_then(|it| number(&it.device))
                    .or(number(&event.pid))
                    .unwrap_or(0.0) as u32;
                let kernel = Kernel {
                    name: self.name(name),
                    device,
                    correlation,
                    time: self.time(event)?,
                };
                self.kernels.push(kernel);
            }
            category if category.ends_with("runtime") || category.ends_with("_driver") => {
                let time = self.time(event)?;
                if name.contains("Synchronize") || name.contains("Memcpy") {
                    let thread = self.thread(event);
                    self.waits.push((thread, time.start));
                }
                self.launches.extend(correlation.map(|id| (id, time)));
            }
            _ if name.starts_with("ProfilerStep#") && !event.cat.to_string().contains("gpu") => {
                let step = self
                    .time(event)
                    .ok()
                    .zip(name["ProfilerStep#".len()..].parse().ok());
                self.steps
                    .extend(step.map(|(time, number)| (time.start, number)));
            }
            "cpu_op" | "operator" if self.operators.len() == MOST_OPERATORS => {
                tell!(
                    "warning: it has over {MOST_OPERATORS} operators, so the report has no spans of host work"
                );
                (self.operators, self.has_too_many_operators) = (Vec::new(), true);
            }
            "cpu_op" | "operator" if !self.has_too_many_operators => {
                // One that the profiler's end has cut off has no length.
                let operator = self
                    .time(event)
                    .map(|time| (self.name(name), self.thread(event), time));
                self.operators.extend(operator);
            }
            _ => {}
        }
        let calls = self
            .launches
            .len()
            .max(self.waits.len())
            .max(self.steps.len());
        ensure!(
            self.kernels.len() <= MOST_KERNELS && calls <= 2 * MOST_KERNELS,
            "the limit is {MOST_KERNELS} kernels, and twice as many runtime calls: profile fewer steps"
        );
        Ok(())
    }

    fn keep_one_device(&mut self, wanted: Option<u32>) -> Result<()> {
        let mut busy = BTreeMap::<u32, f64>::new();
        self.kernels
            .iter()
            .for_each(|it| *busy.entry(it.device).or_default() += it.time.end - it.time.start);
        let busiest = busy
            .iter()
            .rev()
            .max_by(|a, b| a.1.total_cmp(b.1))
            .map(|(device, _)| *device);
        let busiest = busiest.context("it is JSON, and has no kernels of a PyTorch profiler trace: profile with ProfilerActivity.CUDA")?;
        let (device, devices) = (
            wanted.unwrap_or(busiest),
            busy.keys().take(16).collect::<Vec<_>>(),
        );
        ensure!(
            busy.contains_key(&device),
            "it has no kernels of device {device}, only of {devices:?}"
        );
        if wanted.is_none() && devices.len() > 1 {
            tell!(
                "warning: of the devices {devices:?}, this is {device}, the busiest. --device chooses another"
            );
        }
        self.kernels.retain(|it| it.device == device);
        Ok(())
    }

    fn into_timeline(mut self, device: Option<u32>) -> Result<Timeline> {
        self.keep_one_device(device)?;
        self.kernels
            .sort_by(|a, b| a.time.start.total_cmp(&b.time.start));
        self.launches
            .sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.start.total_cmp(&b.1.start)));
        self.steps.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.waits
            .sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));

        let (mut timeline, count, mut unlaunched, mut skew) =
            (Timeline::new(), self.kernels.len(), 0, 0.0_f64);
        for Kernel {
            name,
            correlation,
            time,
            ..
        } in self.kernels
        {
            let launch = self.launches.get(
                self.launches
                    .partition_point(|(id, _)| Some(*id) < correlation),
            );
            let launch = launch
                .filter(|(id, _)| Some(*id) == correlation)
                .map(|(_, time)| time.clone());
            unlaunched += usize::from(launch.is_none());
            let mut buffer =
                Buffer::new(launch.unwrap_or(time.start..time.start)).gpu(time.clone());
            skew = skew.max(buffer.submit.start - time.start);
            let begun = self
                .steps
                .partition_point(|(start, _)| *start <= buffer.submit.start);
            buffer.iteration = self
                .steps
                .get(begun.saturating_sub(1))
                .map(|(_, number)| *number);
            timeline.push_concurrent(&name, buffer);
        }
        for (name, thread, time) in self.operators {
            let wait = self.waits.get(
                self.waits
                    .partition_point(|wait| *wait < (thread, time.start)),
            );
            if wait.is_none_or(|wait| *wait >= (thread, time.end)) {
                timeline.push_span_on(thread, &name, time);
            }
        }
        if skew > 0.0 {
            timeline.set_clock_error(skew);
        }
        if skew > MOST_SKEW {
            timeline.add_doubt(format!(
                "a kernel starts {skew:.1} ms before its launch, so the two clocks disagree"
            ));
        }
        let note = format!(
            "{unlaunched} of {count} kernels have no launch in the trace, and their gaps count as host-late"
        );
        // A few were launched before the profiler began.
        if unlaunched * 20 > count {
            timeline.add_doubt(note);
        } else if unlaunched > 0 {
            tell!("warning: {note}");
        }
        Ok(timeline)
    }
}
