//! egui-wgpu's own painter on a device of ours.

use std::{
    num::NonZeroU32,
    sync::{Arc, mpsc},
    time::Duration,
};

use anyhow::{Context, Result};
use egui::ViewportId;
use egui_wgpu::{WgpuConfiguration, WgpuSetup, WgpuSetupExisting, winit::Painter};
use pollster::block_on;
use qslice::{
    Policy,
    wrap::v30::{BackgroundQueue, Wrapper},
};
use winit::{dpi::PhysicalSize, window::Window};

use crate::bake::Bake;

pub struct Screen {
    pub egui: egui::Context,
    pub adapter: String,
    /// Present under qslice.
    pub background: Option<BackgroundQueue>,
    painter: Painter,
    device: wgpu::Device,
    queue: wgpu::Queue,
    window: Arc<Window>,
}

impl Screen {
    pub fn open(window: &Arc<Window>, has_qslice: bool) -> Result<Self> {
        let desc = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
        let mut instance = wgpu::Instance::new(desc);
        if has_qslice {
            let policy = Policy::stop_within(Duration::from_millis(16))?;
            instance = Wrapper::new().wrap_instance(&instance, policy).0;
        }
        let adapter = block_on(wgpu::util::initialize_adapter_from_env_or_default(
            &instance, None,
        ))?;
        let (device, queue) = block_on(adapter.request_device(&Default::default()))?;
        let background = has_qslice.then(|| BackgroundQueue::new(&device));

        let (egui, name) = (egui::Context::default(), adapter.get_info().name);
        let mut config = WgpuConfiguration {
            wgpu_setup: WgpuSetup::Existing(WgpuSetupExisting {
                instance,
                adapter,
                device: device.clone(),
                queue: queue.clone(),
            }),
            ..Default::default()
        };
        // The example keeps its own 60 Hz, so that every screen gives figures that compare.
        config.surface.present_mode = wgpu::PresentMode::AutoNoVsync;
        let mut painter = block_on(Painter::new(
            egui.clone(),
            config,
            false,
            Default::default(),
        ));
        block_on(painter.set_window(ViewportId::ROOT, Some(window.clone())))?;
        Ok(Self {
            egui,
            adapter: name,
            background: background.transpose()?,
            painter,
            device,
            queue,
            window: window.clone(),
        })
    }

    pub fn bake(&self) -> Bake {
        let queue = self.background.as_deref().unwrap_or(&self.queue);
        Bake::new(&self.device, queue)
    }

    pub fn resize(&mut self, size: PhysicalSize<u32>) {
        if let [Some(width), Some(height)] = [size.width, size.height].map(NonZeroU32::new) {
            self.painter
                .on_window_resized(ViewportId::ROOT, width, height);
        }
    }

    /// Returns once the GPU has drawn the frame.
    pub fn draw(&mut self, input: egui::RawInput, ui: impl FnMut(&mut egui::Ui)) -> Result<()> {
        self.paint(input, ui, Vec::new());
        self.device.poll(wgpu::PollType::Wait {
            submission_index: Some(self.queue.submit([])),
            timeout: None,
        })?;
        Ok(())
    }

    pub fn screenshot(
        &mut self,
        input: egui::RawInput,
        ui: impl FnMut(&mut egui::Ui),
    ) -> Result<Arc<egui::ColorImage>> {
        let (sender, image) = mpsc::channel();
        let callback = egui::ScreenshotCallback::new(move |image| drop(sender.send(image)));
        self.paint(input, ui, vec![callback]);
        image.recv().context("egui took no screenshot")
    }

    fn paint(
        &mut self,
        input: egui::RawInput,
        ui: impl FnMut(&mut egui::Ui),
        screenshots: Vec<egui::ScreenshotCallback>,
    ) {
        let mut output = self.egui.run_ui(input, ui);
        let shapes = self.egui.tessellate(output.shapes, output.pixels_per_point);
        self.painter.paint_and_update_textures(
            ViewportId::ROOT,
            output.pixels_per_point,
            [0.1, 0.1, 0.1, 1.0],
            &shapes,
            &mut output.textures_delta,
            screenshots,
            &self.window,
        );
    }
}
