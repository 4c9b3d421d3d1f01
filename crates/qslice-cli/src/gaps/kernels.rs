//! A profiler's trace as a timeline: a kernel, a copy or a scope is a buffer, and its launch is the submit.

use std::{
    collections::{BTreeMap, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    ops::Range,
    rc::Rc,
};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use qslice_trace::{Buffer, Platform, Source, Timeline};

use super::FORMATS;

/// This limit, with those on operators and names, bounds the memory.
pub(super) const MAX_KERNELS: usize = 2_500_000;
/// Past this many operators none is used, since a part of them would understate the host's work. That changes no gap.
const MAX_OPERATORS: usize = 8_000_000;
/// Later names are joined. A longer one than [`NAME_CHARACTERS`] is cut, and ends in its hash.
pub(super) const MAX_NAMES: usize = 50_000;
const NAME_CHARACTERS: usize = 400;
/// The clocks of the host and the GPU are aligned to some microseconds. Past this, in ms, causes are in doubt.
const MAX_SKEW: f64 = 1.0;

struct Kernel {
    name: Rc<str>,
    device: u32,
    correlation: Option<u64>,
    time: Range<f64>,
}

/// Times are ms, from any origin.
#[derive(Default)]
pub(super) struct Trace {
    pub(super) platform: Platform,
    names: HashSet<Rc<str>>,
    kernels: Vec<Kernel>,
    launches: Vec<(u64, Range<f64>)>,
    operators: Vec<(Rc<str>, u32, Range<f64>)>,
    has_too_many_operators: bool,
    /// The calls in which a thread waits for the GPU, by thread and start.
    waits: Vec<(u32, f64)>,
    /// When each of the profiler's steps began, and its number.
    steps: Vec<(f64, u64)>,
}

impl Trace {
    pub(super) fn new(platform: Platform) -> Self {
        Self {
            platform,
            ..Self::default()
        }
    }

    pub(super) fn name(&mut self, name: &str) -> Rc<str> {
        let cut = name.char_indices().nth(NAME_CHARACTERS).map(|(end, _)| {
            let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(name);
            format!("{}… {hash:016x}", &name[..end])
        });
        let name = cut.as_deref().unwrap_or(name);
        let is_full = self.names.len() >= MAX_NAMES && !self.names.contains(name);
        let name = if is_full { "(later names)" } else { name };
        self.names.get(name).cloned().unwrap_or_else(|| {
            let name = Rc::<str>::from(name);
            self.names.insert(name.clone());
            name
        })
    }

    pub(super) fn add_kernel(
        &mut self,
        name: &str,
        device: u32,
        correlation: Option<u64>,
        time: Range<f64>,
    ) -> Result<()> {
        let name = self.name(name);
        self.kernels.push(Kernel {
            name,
            device,
            correlation,
            time,
        });
        self.check_size()
    }

    pub(super) fn add_launch(&mut self, correlation: u64, time: Range<f64>) -> Result<()> {
        self.launches.push((correlation, time));
        self.check_size()
    }

    pub(super) fn add_wait(&mut self, thread: u32, start: f64) -> Result<()> {
        self.waits.push((thread, start));
        self.check_size()
    }

    pub(super) fn add_step(&mut self, start: f64, number: u64) -> Result<()> {
        self.steps.push((start, number));
        self.check_size()
    }

    pub(super) fn add_operator(&mut self, name: &str, thread: u32, time: Range<f64>) {
        if self.operators.len() == MAX_OPERATORS {
            tell!(
                "warning: it has over {MAX_OPERATORS} operators, so the report has no spans of host work"
            );
            (self.operators, self.has_too_many_operators) = (Vec::new(), true);
        } else if !self.has_too_many_operators {
            let name = self.name(name);
            self.operators.push((name, thread, time));
        }
    }

    fn check_size(&self) -> Result<()> {
        let calls = self.launches.len().max(self.waits.len());
        let calls = calls.max(self.steps.len());
        ensure!(
            self.kernels.len() <= MAX_KERNELS && calls <= 2 * MAX_KERNELS,
            "the limit is {MAX_KERNELS} kernels, and twice as many runtime calls: profile fewer steps"
        );
        Ok(())
    }

    /// Leaves out the scopes that lie within others.
    pub(super) fn without_nested(mut self) -> Self {
        self.kernels.sort_by(|a, b| {
            let (a, b) = (&a.time, &b.time);
            a.start.total_cmp(&b.start).then(b.end.total_cmp(&a.end))
        });
        self.kernels
            .dedup_by(|inner, outer| inner.time.start.max(inner.time.end) <= outer.time.end);
        self
    }

    fn keep_one_device(&mut self, wanted: Option<u32>) -> Result<()> {
        let mut busy = BTreeMap::<u32, f64>::new();
        for it in &self.kernels {
            *busy.entry(it.device).or_default() += it.time.end - it.time.start;
        }
        let busiest = busy.iter().rev().max_by(|a, b| a.1.total_cmp(b.1));
        let (&busiest, _) = busiest.with_context(|| format!("it has no kernels, copies or GPU scopes: trace the GPU's own work too, as with PyTorch's ProfilerActivity.CUDA or rocprofv3's --kernel-trace. {FORMATS}"))?;
        let device = wanted.unwrap_or(busiest);
        let devices = busy.keys().take(16).collect_vec();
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

    /// The first call with the kernel's correlation id. The launches must be sorted.
    fn launch(&self, kernel: &Kernel) -> Option<Range<f64>> {
        let wanted = kernel.correlation?;
        let first = self.launches.partition_point(|(id, _)| *id < wanted);
        let (id, time) = self.launches.get(first)?;
        (*id == wanted).then(|| time.clone())
    }

    pub(super) fn into_timeline(mut self, device: Option<u32>) -> Result<Timeline> {
        self.keep_one_device(device)?;
        self.kernels
            .sort_by(|a, b| a.time.start.total_cmp(&b.time.start));
        self.launches
            .sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.start.total_cmp(&b.1.start)));
        self.steps.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.waits
            .sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));

        let (mut timeline, count) = (Timeline::new(), self.kernels.len());
        let (mut unlaunched, mut skew) = (0, 0.0_f64);
        for kernel in std::mem::take(&mut self.kernels) {
            let (launch, start) = (self.launch(&kernel), kernel.time.start);
            unlaunched += usize::from(launch.is_none());
            let mut buffer = Buffer::new(launch.unwrap_or(start..start)).gpu(kernel.time);
            skew = skew.max(buffer.submit.start - start);
            let begun = self.steps.partition_point(|it| it.0 <= buffer.submit.start);
            buffer.iteration = self.steps.get(begun.saturating_sub(1)).map(|it| it.1);
            timeline.push(&kernel.name, buffer);
        }
        for (name, thread, time) in self.operators {
            let next = self.waits.partition_point(|it| *it < (thread, time.start));
            let wait = self.waits.get(next);
            if wait.is_none_or(|wait| *wait >= (thread, time.end)) {
                timeline.push_span(thread, &name, time);
            }
        }
        let mut source = Source::default();
        (source.platform, source.is_concurrent) = (self.platform, true);
        source.clock_error_ms = Some(skew).filter(|ms| *ms > 0.0);
        if skew > MAX_SKEW {
            source.faults.push(format!(
                "a kernel starts {skew:.1} ms before its launch, so the two clocks disagree"
            ));
        }
        let note = format!(
            "{unlaunched} of {count} kernels have no launch in the trace, and their gaps count as host-late"
        );
        // A few kernels may have been launched before the profiler began.
        if unlaunched == count {
            source.lacks_submits = true;
        } else if unlaunched * 20 > count {
            source.faults.push(note);
        } else if unlaunched > 0 {
            tell!("warning: {note}");
        }
        timeline.set_source(source);
        Ok(timeline)
    }
}
