//! Where the GPU sat idle in a training loop: the published one on the simulator, and a shorter one
//! with real kernels, each at depths 1, 2 and 3.

use std::{fs::File, path::PathBuf};

use anyhow::Context;
use clap::Parser;
use qslice::trace::Timeline;
use qslice_workloads::{
    adapter::Gpu,
    training::{Kernel, Training},
};

/// Records a training loop, and says where the GPU sat idle.
#[derive(Parser)]
struct Args {
    /// Write each timeline to this folder, for `qslice gaps`
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,
}

impl Args {
    /// Prints the whole report at the published depth, and a line for each.
    fn compare(
        &self,
        name: &str,
        run: impl Fn(usize) -> Result<Timeline, qslice::Error>,
    ) -> anyhow::Result<()> {
        let mut lines = format!(
            "{:>5} {:>10} {:>9} {:>10} {:>9} {:>9}",
            "depth", "wall ms", "idle ms", "host-late", "driver", "handoff"
        );
        for depth in 1..=3 {
            let timeline = run(depth)?;
            let report = timeline.gaps(4);
            if depth == Training::PUBLISHED.depth {
                println!("At depth {depth}:\n{report:#}\n");
            }
            let all = report.all;
            let [idle, late, driver, handoff] =
                [all.gap_ms, all.host_late_ms, all.driver_ms, all.handoff_ms]
                    .map(|ms| ms.map_or("-".into(), |ms| format!("{ms:.0}")));
            lines += &format!(
                "\n{depth:>5} {:>10.0} {idle:>9} {late:>10} {driver:>9} {handoff:>9}",
                report.wall_ms
            );
            if let Some(folder) = &self.save {
                let path = folder.join(format!("{name}-{depth}.csv"));
                let written = std::fs::create_dir_all(folder)
                    .and_then(|()| timeline.write_csv(File::create(&path)?));
                written.with_context(|| format!("can't write {}", path.display()))?;
            }
        }
        println!("{lines}\n");
        Ok(())
    }
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    println!("== The published loop, simulated");
    args.compare("sim", |depth| {
        Training {
            depth,
            ..Training::PUBLISHED
        }
        .on_sim()
    })?;

    let Some(gpu) = Gpu::open(wgpu::Features::TIMESTAMP_QUERY) else {
        println!("wgpu found no adapter, so the loop with real kernels is left out.");
        return Ok(());
    };
    println!("== A shorter loop on {}", gpu.label());
    let kernel = Kernel::new(&gpu)?;
    args.compare("wgpu", |depth| {
        Training {
            iterations: 300,
            first_refine: 100,
            depth,
        }
        .on_wgpu(&gpu, &kernel)
    })
}
