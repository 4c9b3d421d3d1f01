//! Reads the events of a Chrome trace: those of PyTorch's profiler, and those of wgpu-profiler. Their times are microseconds.

use std::{collections::HashMap, ops::Range};

use anyhow::{Context, Result};
use qslice_trace::Platform;
use serde::Deserialize;

use super::{
    kernels::{MAX_NAMES, Trace},
    scalar::Scalar,
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Event {
    ph: Scalar,
    cat: Scalar,
    name: Scalar,
    pid: Scalar,
    tid: Scalar,
    ts: Scalar,
    dur: Scalar,
    args: Option<EventArgs>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EventArgs {
    correlation: Scalar,
    device: Scalar,
}

pub(super) struct Reader {
    pytorch: Trace,
    /// wgpu-profiler writes only complete events, with no category and no arguments. Any other event shows that it isn't the source.
    scopes: Option<Trace>,
    origin: Option<f64>,
    threads: HashMap<String, u32>,
}

impl Reader {
    pub(super) fn new() -> Self {
        Self {
            pytorch: Trace::new(Platform::Cuda),
            scopes: Some(Trace::new(Platform::WgpuScopes)),
            origin: None,
            threads: HashMap::new(),
        }
    }

    fn thread(&mut self, event: &Event) -> u32 {
        let next = self.threads.len();
        if next >= MAX_NAMES {
            return 0;
        }
        let (pid, tid) = (event.pid.0.to_string(), event.tid.0.to_string());
        let name = format!("{pid:.40} {tid:.40}");
        *self.threads.entry(name).or_insert(next as u32)
    }

    /// A scope's timestamps may come in the wrong order, which the report then counts.
    fn time(&mut self, event: &Event) -> Result<Range<f64>> {
        let length = event
            .dur
            .number()
            .filter(|it| *it >= 0.0 || self.scopes.is_some());
        let (ts, dur) = (&event.ts.0, &event.dur.0);
        let problem = || format!("an event has the ts {ts} and the dur {dur}");
        let (start, length) = event.ts.number().zip(length).with_context(problem)?;
        let start = start - *self.origin.get_or_insert(start);
        Ok(start / 1e3..(start + length) / 1e3)
    }

    pub(super) fn add(&mut self, event: &Event) -> Result<()> {
        if event.ph.text() != "X" || !event.cat.0.is_null() || event.args.is_some() {
            self.scopes = None;
        }
        // Both profilers write zeros where they have lost an event's times.
        if event.ph.text() != "X"
            || (event.ts.number(), event.dur.number()) == (Some(0.0), Some(0.0))
        {
            return Ok(());
        }
        let time = self.time(event);
        match &mut self.scopes {
            Some(scopes) => scopes.add_kernel(event.name.text(), 0, None, time?),
            None => self.add_of_pytorch(event, time),
        }
    }

    fn add_of_pytorch(&mut self, event: &Event, time: Result<Range<f64>>) -> Result<()> {
        let (name, args) = (event.name.text(), event.args.as_ref());
        let correlation = args.and_then(|it| Some(it.correlation.number()? as u64));
        match &*event.cat.text().to_lowercase() {
            "kernel" | "gpu_memcpy" | "gpu_memset" | "memcpy" | "memset" => {
                let device = args.and_then(|it| it.device.number());
                let device = device.or(event.pid.number()).unwrap_or(0.0) as u32;
                self.pytorch.add_kernel(name, device, correlation, time?)
            }
            category if category.ends_with("runtime") || category.ends_with("_driver") => {
                let time = time?;
                if name.starts_with("hip") {
                    self.pytorch.platform = Platform::Rocm;
                }
                if name.contains("Synchronize") || name.contains("Memcpy") {
                    let thread = self.thread(event);
                    self.pytorch.add_wait(thread, time.start)?;
                }
                correlation.map_or(Ok(()), |id| self.pytorch.add_launch(id, time))
            }
            category if name.starts_with("ProfilerStep#") && !category.contains("gpu") => {
                let step = time.ok().zip(name["ProfilerStep#".len()..].parse().ok());
                step.map_or(Ok(()), |(time, number)| {
                    self.pytorch.add_step(time.start, number)
                })
            }
            "cpu_op" | "operator" => {
                // An operator that the profiler's end has cut off has no length.
                if let Ok(time) = time {
                    let thread = self.thread(event);
                    self.pytorch.add_operator(name, thread, time);
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub(super) fn finish(self) -> Trace {
        self.scopes.map_or(self.pytorch, Trace::without_nested)
    }
}
