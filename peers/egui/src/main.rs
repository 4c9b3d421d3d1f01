//! Unmodified egui-wgpu beside heavy background work, with a switch for qslice and live frame times.

#[path = "../../common/bake.rs"]
mod bake;
mod measure;
mod panel;
mod plot;
mod screen;
#[path = "../../common/ticks.rs"]
mod ticks;

use std::{fs, num::NonZeroU32, path::PathBuf, process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use winit::{
    application::ApplicationHandler,
    dpi::PhysicalSize,
    event::WindowEvent,
    event_loop::{ActiveEventLoop, EventLoop},
    window::{Window, WindowId},
};

use crate::{bake::Baking, panel::Panel, screen::Screen, ticks::Ticks};

const SIZE: PhysicalSize<u32> = PhysicalSize::new(400, 240);

/// Runs unmodified egui beside heavy background work, with a switch for qslice
#[derive(Parser)]
struct Args {
    /// Measure a plain device and a wrapped one, print the figures as JSON, and exit
    #[arg(long)]
    json: bool,
    /// Also draw the measured frame times to this SVG file
    #[arg(long, requires = "json")]
    plot: Option<PathBuf>,
    /// The rounds of that measurement
    #[arg(long, default_value = "5")]
    rounds: NonZeroU32,
    /// The seconds of frames under load, for each device in each round
    #[arg(long, default_value = "4")]
    seconds: NonZeroU32,
    /// The resizes under load that follow
    #[arg(long, default_value = "1000")]
    resizes: u32,
}

/// One device, with its background work.
struct Session {
    screen: Screen,
    input: egui_winit::State,
    baking: Baking,
}

impl Session {
    fn open(window: &Arc<Window>, has_qslice: bool) -> Result<Self> {
        let screen = Screen::open(window, has_qslice)?;
        let (egui, root) = (screen.egui.clone(), egui::ViewportId::ROOT);
        let mut bake = screen.bake();
        let rate = bake.rate(Duration::from_millis(200))?;
        Ok(Self {
            input: egui_winit::State::new(egui, root, window, None, None, None),
            baking: bake.spawn(rate),
            screen,
        })
    }

    fn close(self) -> Result<()> {
        self.screen.background.inspect(|queue| {
            queue.resume();
            _ = queue.set_duty(1.0);
        });
        ensure!(self.baking.finish()?, "the background work has wrong bits");
        Ok(())
    }
}

struct App {
    args: Args,
    window: Option<Arc<Window>>,
    session: Option<Session>,
    panel: Panel,
    ticks: Ticks,
    outcome: Result<()>,
}

impl App {
    fn start(&mut self, events: &ActiveEventLoop) -> Result<()> {
        let attributes = Window::default_attributes().with_title("qslice under egui");
        let window = Arc::new(events.create_window(attributes.with_inner_size(SIZE))?);
        if self.args.json {
            events.exit();
            let Args {
                rounds,
                seconds,
                resizes,
                ..
            } = self.args;
            let length = Duration::from_secs(seconds.get().into());
            let figures = measure::measure(&window, rounds.get(), length, resizes)?;
            println!("{}", serde_json::to_string(&figures)?);
            if let Some(path) = &self.args.plot {
                let written = fs::write(path, plot::plot(&figures)?);
                written.with_context(|| format!("can't write {}", path.display()))?;
            }
            ensure!(figures.identical, "some pixels or bits differ");
        } else {
            self.session = Some(Session::open(&window, true)?);
            self.ticks = Ticks::start();
            window.request_redraw();
        }
        self.window = Some(window);
        Ok(())
    }

    fn handle(&mut self, events: &ActiveEventLoop, event: &WindowEvent) -> Result<()> {
        let (Some(window), Some(session)) = (&self.window, &mut self.session) else {
            return Ok(());
        };
        let _ = session.input.on_window_event(window, event);
        match event {
            WindowEvent::CloseRequested => events.exit(),
            WindowEvent::Resized(size) => session.screen.resize(*size),
            WindowEvent::RedrawRequested => {
                let (input, done) = (session.input.take_egui_input(window), session.baking.done());
                let (before, panel) = (self.panel.duty, &mut self.panel);
                let show = |ui: &mut egui::Ui| panel.show(ui, &self.ticks.times, done);
                session.screen.draw(input, show)?;
                self.ticks.frame_done();
                window.request_redraw();
                if let Some(queue) = &session.screen.background {
                    match (panel.is_paused, queue.is_paused()) {
                        (true, false) => queue.pause(),
                        (false, true) => queue.resume(),
                        _ if panel.duty != before => queue.set_duty(panel.duty)?,
                        _ => {}
                    }
                }
                if panel.has_qslice != session.screen.background.is_some() {
                    self.session.take().map(Session::close).transpose()?;
                    self.session = Some(Session::open(window, panel.has_qslice)?);
                    self.panel = Panel::new(panel.has_qslice);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn exit_on_error(&mut self, events: &ActiveEventLoop, outcome: Result<()>) {
        if outcome.is_err() {
            self.outcome = outcome;
            events.exit();
        }
    }
}

impl ApplicationHandler for App {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        if self.window.is_none() {
            let outcome = self.start(events);
            self.exit_on_error(events, outcome);
        }
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let outcome = self.handle(events, &event);
        self.exit_on_error(events, outcome);
    }

    fn exiting(&mut self, _: &ActiveEventLoop) {
        if let Some(Err(error)) = self.session.take().map(Session::close) {
            self.outcome = Err(error);
        }
    }
}

fn run(args: Args) -> Result<()> {
    let mut app = App {
        args,
        window: None,
        session: None,
        panel: Panel::new(true),
        ticks: Ticks::start(),
        outcome: Ok(()),
    };
    let events = EventLoop::new().context("there is no display: try xvfb-run")?;
    events.run_app(&mut app)?;
    app.outcome
}

fn main() -> ExitCode {
    let Err(error) = run(Args::parse()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}
