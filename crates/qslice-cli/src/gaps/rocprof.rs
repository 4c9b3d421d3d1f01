//! Reads what `rocprofv3 --output-format json` writes. Its times are nanoseconds.

use std::{collections::HashMap, ops::Range};

use anyhow::{Context, Result, ensure};
use qslice_trace::Platform;
use serde::Deserialize;

use super::kernels::{MAX_KERNELS, Trace};

/// The lists of each process that are read, and of its `buffer_records`.
pub(super) const LISTS: [&str; 5] = [
    "agents",
    "kernel_symbols",
    "kernel_dispatch",
    "memory_copy",
    "hip_api",
];
/// An agent's `type`.
const GPU: u64 = 2;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Handle {
    handle: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Correlation {
    internal: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Dispatch {
    agent_id: Handle,
    kernel_id: u64,
}

/// The fields of all those lists' elements.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    id: Handle,
    r#type: u64,
    kernel_id: u64,
    kernel_name: String,
    formatted_kernel_name: String,
    correlation_id: Correlation,
    start_timestamp: Option<u64>,
    end_timestamp: Option<u64>,
    dispatch_info: Dispatch,
    src_agent_id: Handle,
    dst_agent_id: Handle,
}

/// A kernel's symbol and its agent may come later in the file.
struct Work {
    /// `None` for a copy.
    symbol: Option<u64>,
    /// A copy is the work of its target, or else of its source, whichever is a GPU.
    agents: [u64; 2],
    correlation: u64,
    time: Range<f64>,
}

#[derive(Default)]
pub(super) struct Reader {
    trace: Trace,
    origin: Option<u64>,
    /// Ids are those of one process, so the next three are emptied after each.
    work: Vec<Work>,
    symbols: HashMap<u64, std::rc::Rc<str>>,
    /// The index of each GPU by its handle.
    gpus: HashMap<u64, u32>,
    process: u64,
}

impl Reader {
    pub(super) fn new() -> Self {
        Self {
            trace: Trace::new(Platform::Rocm),
            ..Self::default()
        }
    }

    fn time(&mut self, record: &Record) -> Result<Range<f64>> {
        let (start, end) = (record.start_timestamp.zip(record.end_timestamp))
            .context("a record lacks its start_timestamp or its end_timestamp")?;
        let origin = *self.origin.get_or_insert(start);
        let ms = |moment: u64| moment.wrapping_sub(origin) as i64 as f64 / 1e6;
        Ok(ms(start)..ms(end))
    }

    fn add_gpu(&mut self, agent: u64) {
        let next = self.gpus.len() as u32;
        self.gpus.entry(agent).or_insert(next);
    }

    pub(super) fn add(&mut self, list: &str, record: &Record) -> Result<()> {
        let correlation = record.correlation_id.internal ^ self.process << 48;
        let dispatch = &record.dispatch_info;
        let (symbol, agents) = match list {
            "kernel_dispatch" => (Some(dispatch.kernel_id), [dispatch.agent_id; 2]),
            "memory_copy" => (None, [record.dst_agent_id, record.src_agent_id]),
            "hip_api" => {
                let time = self.time(record)?;
                return self.trace.add_launch(correlation, time);
            }
            "kernel_symbols" => {
                let names = [&record.formatted_kernel_name, &record.kernel_name];
                let name = names.into_iter().find(|it| !it.is_empty());
                let name = name.map(|name| (record.kernel_id, self.trace.name(name)));
                self.symbols.extend(name);
                return self.check_size();
            }
            _ => {
                if record.r#type == GPU {
                    self.add_gpu(record.id.handle);
                }
                return self.check_size();
            }
        };
        let time = self.time(record)?;
        self.work.push(Work {
            symbol,
            agents: agents.map(|it| it.handle),
            correlation,
            time,
        });
        self.check_size()
    }

    fn check_size(&self) -> Result<()> {
        ensure!(
            self.work.len().max(self.symbols.len()).max(self.gpus.len()) <= MAX_KERNELS,
            "the limit is {MAX_KERNELS} kernels: profile a shorter run"
        );
        Ok(())
    }

    pub(super) fn end_process(&mut self) -> Result<()> {
        let work = std::mem::take(&mut self.work);
        for kernel in work.iter().filter(|it| it.symbol.is_some()) {
            self.add_gpu(kernel.agents[0]);
        }
        for it in work {
            let name = it.symbol.map_or("memory copy".into(), |id| {
                let known = self.symbols.get(&id).cloned();
                known.unwrap_or_else(|| format!("kernel {id}").into())
            });
            if let Some(&gpu) = it.agents.iter().find_map(|agent| self.gpus.get(agent)) {
                let correlation = Some(it.correlation);
                self.trace.add_kernel(&name, gpu, correlation, it.time)?;
            }
        }
        (self.symbols, self.gpus) = Default::default();
        self.process += 1;
        Ok(())
    }

    /// `None` if the file had no such section.
    pub(super) fn finish(self) -> Option<Trace> {
        (self.process > 0).then_some(self.trace)
    }
}
