//! A path tracer whose whole picture is one dispatch, and which still stops on Ctrl-C within the bound.
//!
//! Its sky is cheap and its spheres are dear. The shader knows nothing of slices.

mod cancels;

use std::{fs::File, io::BufWriter, path::PathBuf};

use anyhow::Context;
use clap::{Parser, value_parser};
use indicatif::ProgressBar;
use qslice::{
    CancelToken, Error, Policy, Position, Quantum, Report,
    wgpu::v31::{Bindings, Job, Pipeline, Scheduler},
};
use wgpu::{BufferUsages, util::DeviceExt};

/// The side of the shader's workgroups.
const TILE: u32 = 4;

/// Renders a picture with one long dispatch. Ctrl-C stops it, and writes what is done.
#[derive(Parser)]
struct Args {
    #[arg(long, default_value_t = 960, value_parser = value_parser!(u32).range(1..=4096))]
    width: u32,
    #[arg(long, default_value_t = 540, value_parser = value_parser!(u32).range(1..=4096))]
    height: u32,
    /// The rays for each pixel.
    #[arg(long, default_value_t = 256, value_parser = value_parser!(u32).range(1..=256))]
    samples: u32,
    #[arg(long, default_value = "bound=16ms")]
    policy: Policy,
    #[arg(long, default_value = "spheres.png")]
    out: PathBuf,
    /// Then cancel and resume this many times, give the times, and check that the picture is the same.
    #[arg(long, default_value_t = 0)]
    cancels: usize,
}

struct Picture {
    pipeline: Pipeline,
    bindings: Bindings,
    pixels: wgpu::Buffer,
    workgroups: [u32; 3],
}

impl Picture {
    fn new(device: &wgpu::Device, args: &Args) -> Result<Self, Error> {
        let settings = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: Some("settings"),
            contents: bytemuck::cast_slice(&[args.width, args.height, args.samples]),
            usage: BufferUsages::UNIFORM,
        });
        let pixels = device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("pixels"),
            size: u64::from(4 * args.width * args.height),
            usage: BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        let pipeline = Pipeline::builder(include_str!("scene.wgsl")).build(device)?;
        let entries =
            [(0, &settings), (1, &pixels)].map(|(binding, buffer)| wgpu::BindGroupEntry {
                binding,
                resource: buffer.as_entire_binding(),
            });
        Ok(Self {
            bindings: pipeline.bind_group(0, &entries),
            pipeline,
            workgroups: [args.width.div_ceil(TILE), args.height.div_ceil(TILE), 1],
            pixels,
        })
    }

    fn render(&self, mut job: Job<'_>) -> Result<Report, Error> {
        job.dispatch(
            Quantum::new("trace"),
            &self.pipeline,
            &[&self.bindings],
            self.workgroups,
        )?;
        job.finish()
    }

    fn read(&self, gpu: &mut Scheduler) -> Result<Vec<u8>, Error> {
        gpu.job(&CancelToken::new()).read(&self.pixels)
    }
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let file =
        File::create(&args.out).with_context(|| format!("can't write {}", args.out.display()))?;
    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))
        .context("this needs a GPU driver")?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let (picture, mut gpu) = (
        Picture::new(&device, &args)?,
        Scheduler::new(&device, &queue, args.policy),
    );
    let cancel = CancelToken::new();
    let on_interrupt = cancel.clone();
    ctrlc::set_handler(move || on_interrupt.cancel())?;

    println!("Rendering on {}. Ctrl-C stops it.", adapter.get_info().name);
    let bar = ProgressBar::new(picture.workgroups.map(u64::from).iter().product());
    let show = |done: Position| bar.set_position(done.items().max(bar.position()));
    let outcome = picture.render(gpu.job(&cancel).on_progress(|it| show(it.positions.end)));
    bar.finish_and_clear();
    match &outcome {
        Ok(report) => println!("{report}"),
        Err(Error::Cancelled(report)) => println!(
            "Stopped after {} workgroups.\n{report}",
            report.position.items()
        ),
        Err(error) => return Err(error.clone().into()),
    }

    let pixels = picture.read(&mut gpu)?;
    let mut png = png::Encoder::new(BufWriter::new(file), args.width, args.height);
    png.set_color(png::ColorType::Rgba);
    let mut writer = png.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    println!("Wrote {}.", args.out.display());
    match outcome {
        Ok(_) if args.cancels > 0 => cancels::measure(&mut gpu, &picture, &pixels, &args, &cancel),
        _ => Ok(()),
    }
}
