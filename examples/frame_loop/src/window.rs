//! The loop in a window. Its title has the slowest frame of the last second.

use std::{sync::Arc, time::Instant};

use anyhow::Context;
use qslice::{CancelToken, Error, wgpu::v31::SharedScheduler};
use qslice_workloads::{dit::GpuModel, rounds::ms};
use winit::{
    application::ApplicationHandler,
    dpi::LogicalSize,
    event::WindowEvent,
    event_loop::{ActiveEventLoop, ControlFlow, EventLoop},
    keyboard::NamedKey,
    window::{Window, WindowId},
};

use crate::{
    Args, FRAME,
    compute::Compute,
    scene::{SIZE, Scene},
};

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let events = EventLoop::new().context("can't open a window: try --offscreen")?;
    let mut app = App {
        args,
        shown: None,
        result: Ok(()),
    };
    events.run_app(&mut app)?;
    app.result
}

struct App {
    args: Args,
    shown: Option<Shown>,
    result: anyhow::Result<()>,
}

struct Shown {
    compute: Option<Compute<'static>>,
    cancel: CancelToken,
    scheduler: SharedScheduler,
    model: GpuModel,
    scene: Scene,
    surface: wgpu::Surface<'static>,
    config: wgpu::SurfaceConfiguration,
    queue: wgpu::Queue,
    window: Arc<Window>,
    start: Instant,
    next_frame: Instant,
    /// When each of the latest frames began.
    frames: Vec<Instant>,
    progress: f32,
}

impl Shown {
    fn open(events: &ActiveEventLoop, args: &Args) -> anyhow::Result<Self> {
        let attributes =
            Window::default_attributes().with_inner_size(LogicalSize::<u32>::from(SIZE));
        let window = Arc::new(events.create_window(attributes)?);
        let instance =
            wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        let surface = instance
            .create_surface(window.clone())
            .context("wgpu can't draw to the window: install a driver")?;
        let adapter = pollster::block_on(instance.request_adapter(&wgpu::RequestAdapterOptions {
            compatible_surface: Some(&surface),
            ..Default::default()
        }))?;
        let (device, queue) =
            pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
                required_features: adapter.features() & args.features(),
                ..Default::default()
            }))?;
        let size = window.inner_size();
        let config = surface.get_default_config(&adapter, size.width, size.height);
        let config = config.context("the adapter can't draw to this window")?;
        let policy = args.policy.last().copied().unwrap_or("bound=16ms".parse()?);
        let scheduler = SharedScheduler::new(&device, &queue, policy)?;
        scheduler.configure_surface(&surface, &config);
        let mut shown = Self {
            compute: None,
            cancel: CancelToken::new(),
            scheduler,
            model: GpuModel::new(&device, &queue, args.scale),
            scene: Scene::new(&device, &queue, config.format),
            surface,
            config,
            queue,
            window,
            start: Instant::now(),
            next_frame: Instant::now(),
            frames: Vec::new(),
            progress: 0.0,
        };
        shown.toggle();
        Ok(shown)
    }

    /// Cancels the job, or begins one.
    fn toggle(&mut self) {
        if self.compute.is_some() {
            return self.cancel.cancel();
        }
        self.model.reset(&self.queue);
        self.cancel = CancelToken::new();
        self.compute = Some(Compute::new(self.scheduler.frame_job(&self.cancel)));
    }

    fn frame(&mut self, args: &Args) -> anyhow::Result<()> {
        self.show_frame_time();
        match self.surface.get_current_texture() {
            wgpu::CurrentSurfaceTexture::Success(target)
            | wgpu::CurrentSurfaceTexture::Suboptimal(target) => {
                self.scene.draw(
                    &target.texture,
                    self.start.elapsed().as_secs_f32(),
                    self.progress,
                );
                self.queue.present(target);
            }
            _ => self
                .scheduler
                .configure_surface(&self.surface, &self.config),
        }
        let Some(compute) = &mut self.compute else {
            return Ok(());
        };
        let outcome = compute.pump(&self.model, args.allowance);
        self.progress = compute.progress();
        match outcome {
            Ok(None) => return Ok(()),
            Ok(Some((report, latent))) => {
                println!("{report}\nlatent {}", qslice::bits::sha256(&latent))
            }
            Err(error @ Error::Cancelled(_)) => println!("{error}"),
            Err(error) => return Err(error.into()),
        }
        self.compute = None;
        Ok(())
    }

    fn show_frame_time(&mut self) {
        self.frames.push(Instant::now());
        if self.frames[0].elapsed().as_secs() >= 1 {
            let slowest = self.frames.windows(2).map(|pair| pair[1] - pair[0]).max();
            let (policy, slowest) = (self.scheduler.policy(), ms(slowest.unwrap_or_default()));
            self.window.set_title(&format!(
                "{policy}: slowest frame {slowest:.1} ms (Space stops or starts the job)"
            ));
            self.frames.drain(..self.frames.len() - 1);
        }
    }
}

impl App {
    fn attempt(&mut self, events: &ActiveEventLoop, result: anyhow::Result<()>) {
        if result.is_err() {
            self.result = result;
            events.exit();
        }
    }
}

impl ApplicationHandler for App {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        let opened = Shown::open(events, &self.args).map(|shown| self.shown = Some(shown));
        self.attempt(events, opened);
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let Some(shown) = &mut self.shown else { return };
        match event {
            WindowEvent::CloseRequested => events.exit(),
            WindowEvent::KeyboardInput { event, .. }
                if event.state.is_pressed() && event.logical_key == NamedKey::Space =>
            {
                shown.toggle()
            }
            WindowEvent::Resized(size) => {
                (shown.config.width, shown.config.height) = (size.width.max(1), size.height.max(1));
                // `Surface::configure` would fail if the scheduler's thread submitted meanwhile.
                shown
                    .scheduler
                    .configure_surface(&shown.surface, &shown.config);
            }
            WindowEvent::RedrawRequested => {
                let result = shown.frame(&self.args);
                self.attempt(events, result);
            }
            _ => {}
        }
    }

    fn about_to_wait(&mut self, events: &ActiveEventLoop) {
        let Some(shown) = &mut self.shown else { return };
        let now = Instant::now();
        if now >= shown.next_frame {
            shown.next_frame = (shown.next_frame + FRAME).max(now);
            shown.window.request_redraw();
        }
        events.set_control_flow(ControlFlow::WaitUntil(shown.next_frame));
    }

    fn exiting(&mut self, _: &ActiveEventLoop) {
        self.shown = None;
    }
}
