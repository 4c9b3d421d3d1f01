//! Other runtimes' rules for when to submit, as hand-written wgpu with no qslice in the loop.
//!
//! Each gets the cheapest encoding there is: one shared pass for each command buffer.

use std::{collections::VecDeque, time::Duration};

use crate::{
    adapter::Gpu,
    dit::{self, GpuModel, Node, Scale},
};

/// A count rule.
#[derive(Clone, Copy, Debug)]
pub struct Peer {
    /// It submits after this many dispatches, quanta or multiply-adds.
    dispatches: usize,
    quanta: usize,
    work: u64,
    /// How many buffers it lets be in flight.
    depth: usize,
    /// After this many buffers it drains the queue and idles for 1 ms.
    idle_every: usize,
}

const NO_LIMIT: Peer = Peer {
    dispatches: usize::MAX,
    quanta: usize::MAX,
    work: u64::MAX,
    depth: usize::MAX,
    idle_every: usize::MAX,
};

/// Each runtime's name and rule, for a graph. An operation counts as a dispatch.
pub fn all(graph: &[Node], scale: Scale) -> [(&'static str, Peer); 10] {
    let after = |dispatches| Peer {
        dispatches,
        ..NO_LIMIT
    };
    // The smaller of 200 GFLOP at this scale and a 40th of the graph, in the table's units.
    let table: u64 = graph.iter().map(|node| node.multiply_adds).sum();
    let real: u64 = dit::multiply_adds(scale).iter().sum();
    let work = (table as f64 * (100e9 / real as f64).min(1.0 / 40.0)) as u64;
    [
        ("TensorFlow.js: 15", after(15)),
        ("ONNX Runtime Web: 16", after(16)),
        ("CubeCL: 32", after(32)),
        (
            "MLX: 20, depth 10",
            Peer {
                depth: 10,
                ..after(20)
            },
        ),
        (
            "MLX: 50, depth 10",
            Peer {
                depth: 10,
                ..after(50)
            },
        ),
        ("candle: 50", after(50)),
        ("ggml WebGPU: 64", after(64)),
        ("ggml Vulkan: 100, or by work", Peer { work, ..after(100) }),
        ("TVM, ratchet: the whole graph", NO_LIMIT),
        (
            "ACE-Step: 1, depth 2, idle every 4",
            Peer {
                idle_every: 4,
                ..Peer::tuned(1, 2)
            },
        ),
    ]
}

impl Peer {
    /// So many quanta in a buffer, and so many buffers in flight.
    pub fn tuned(quanta: usize, depth: usize) -> Self {
        Self {
            quanta,
            depth,
            ..NO_LIMIT
        }
    }

    /// Runs the graph to its end, and gives the number of command buffers.
    pub fn run(
        &self,
        gpu: &Gpu,
        model: &GpuModel,
        graph: &[Node],
    ) -> Result<usize, wgpu::PollError> {
        let wait = |submission_index| {
            let timeout = Some(Duration::from_secs(1800));
            gpu.device.poll(wgpu::PollType::Wait {
                submission_index,
                timeout,
            })
        };
        // Each dispatch, with its quantum's work if it is the last of that quantum.
        let mut dispatches = graph
            .iter()
            .flat_map(|node| {
                (1..=node.dispatches).map(|n| (n == node.dispatches).then_some(node.multiply_adds))
            })
            .enumerate()
            .peekable();
        let (mut in_flight, mut buffers) = (VecDeque::new(), 0_usize);
        while dispatches.peek().is_some() {
            if buffers > 0 && buffers.is_multiple_of(self.idle_every) {
                wait(None)?;
                std::thread::sleep(Duration::from_millis(1));
            }
            let mut encoder = gpu.device.create_command_encoder(&Default::default());
            let mut pass = encoder.begin_compute_pass(&Default::default());
            let (mut quanta, mut work) = (0, 0);
            for (index, ends_quantum) in dispatches.by_ref().take(self.dispatches) {
                model.encode_dispatch(index, &mut pass);
                quanta += usize::from(ends_quantum.is_some());
                work += ends_quantum.unwrap_or(0);
                if quanta >= self.quanta || work >= self.work {
                    break;
                }
            }
            drop(pass);
            let commands = encoder.finish();
            if in_flight.len() >= self.depth {
                wait(in_flight.pop_front().flatten())?;
            }
            in_flight.push_back(gpu.queue.submit([commands]));
            buffers += 1;
        }
        wait(None).map(|_| buffers)
    }
}
