//! Takes only the decisions from qslice, as a runtime with its own encoder would.
//!
//! `runtime.rs` is all that such a runtime needs. It leaves errors to wgpu's own handler, where
//! `qslice::wgpu::v31::Scheduler` would name the batch at fault.

mod runtime;

use anyhow::Context;
use qslice::{CancelToken, Policy, bits};
use qslice_workloads::{
    adapter::Gpu,
    dit::{self, GpuModel, Scale},
    stage,
};
use runtime::Runtime;

fn main() -> anyhow::Result<()> {
    let gpu = Gpu::open(wgpu::Features::empty()).context("wgpu found no adapter")?;
    let (model, graph, cancel) = (
        GpuModel::new(&gpu.device, &gpu.queue, Scale::Tiny),
        dit::graph(),
        CancelToken::new(),
    );
    stage::reset(&gpu, &model);

    let mut runtime = Runtime::new(&gpu.device, &gpu.queue, "bound=16ms".parse()?);
    let mut stream = runtime.stream(&cancel, |_: &_| ());
    for (index, node) in graph.iter().enumerate() {
        stream.launch(stage::quantum(node), |pass| model.encode(index, pass))?;
    }
    println!("On {}\n{}", gpu.label(), stream.sync()?);

    let latent = stage::latent(&gpu, &model)?;
    let mut plain = qslice::wgpu::v31::Scheduler::new(&gpu.device, &gpu.queue, Policy::batch(16)?);
    let reference = stage::run_on_wgpu(&mut plain, (&gpu, &model), &graph, &cancel, |_| ())?;
    bits::assert_bits_eq!(latent, reference.result);
    println!("The latent has the same bits as under batch=16.");
    Ok(())
}
