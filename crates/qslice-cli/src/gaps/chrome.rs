//! Reads the events of a Chrome trace: those of PyTorch's profiler, and those of wgpu-profiler. Their times are microseconds.

use std::{collections::HashMap, ops::Range};

use anyhow::{Context, Result};
use qslice_trace::Platform;
use serde_json::Value;

use super::{
    json::Event,
    kernels::{MOST_NAMES, Trace},
};

fn number(value: &Value) -> Option<f64> {
    value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok())
        .filter(|it| it.abs() < 1e20)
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
        if next >= MOST_NAMES {
            return 0;
        }
        let name = format!(
            "{:.40} {:.40}",
            event.pid.to_string(),
            event.tid.to_string()
        );
        *self.threads.entry(name).or_insert(next as u32)
    }

    /// A scope's timestamps may come in the wrong order, which the report then counts.
    fn time(&mut self, event: &Event) -> Result<Range<f64>> {
        let length = number(&event.dur).filter(|it| *it >= 0.0 || self.scopes.is_some());
        let (start, length) = number(&event.ts).zip(length).with_context(|| {
            format!("an event has the ts {} and the dur {}", event.ts, event.dur)
        })?;
        let start = start - *self.origin.get_or_insert(start);
        Ok(start / 1e3..(start + length) / 1e3)
    }

    pub(super) fn add(&mut self, event: &Event) -> Result<()> {
        if event.ph != "X" || !event.cat.is_null() || event.args.is_some() {
            self.scopes = None;
        }
        // Both profilers write zeros where they have lost an event's times.
        if event.ph != "X" || (number(&event.ts), number(&event.dur)) == (Some(0.0), Some(0.0)) {
            return Ok(());
        }
        let name = event.name.as_str().unwrap_or_default();
        let time = self.time(event);
        match &mut self.scopes {
            Some(scopes) => scopes.add_kernel(name, 0, None, time?),
            None => self.add_of_pytorch(event, name, time),
        }
    }

    fn add_of_pytorch(
        &mut self,
        event: &Event,
        name: &str,
        time: Result<Range<f64>>,
    ) -> Result<()> {
        let args = event.args.as_ref();
        let correlation = args
            .and_then(|it| number(&it.correlation))
            .map(|id| id as u64);
        match &*event.cat.as_str().unwrap_or_default().to_lowercase() {
            "kernel" | "gpu_memcpy" | "gpu_memset" | "memcpy" | "memset" => {
                let device = args
                    .and_then(|it| number(&it.device))
                    .or(number(&event.pid));
                let device = device.unwrap_or(0.0) as u32;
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
                // One that the profiler's end has cut off has no length.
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
