//! vello, used as its own documentation shows. Nothing here knows whether the device is wrapped.

use std::time::Instant;

use anyhow::{Result, anyhow};
use rand::{RngExt, SeedableRng};
use vello::{
    AaConfig, AaSupport, RenderParams, Renderer, RendererOptions, Scene,
    kurbo::{Affine, Circle, CubicBez, Point, Stroke},
    peniko::{Color, Fill, Gradient},
};

use crate::rounds::ms;

const SIDE: u32 = 1024;

/// Translucent discs, some with gradients, and stroked curves.
pub fn drawing(shapes: u32) -> Scene {
    let (mut scene, mut rng) = (Scene::new(), rand_chacha::ChaCha8Rng::seed_from_u64(0));
    for index in 0..shapes {
        let centre = Point::new(
            rng.random_range(0.0..SIDE.into()),
            rng.random_range(0.0..SIDE.into()),
        );
        let [color, other] =
            [(); 2].map(|()| Color::from_rgba8(rng.random(), rng.random(), rng.random(), 96));
        let disc = Circle::new(centre, rng.random_range(8.0..64.0));
        let [a, b, c] = [(); 3]
            .map(|()| centre + (rng.random_range(-90.0..90.0), rng.random_range(-90.0..90.0)));
        if index % 100 == 0 {
            let gradient = Gradient::new_linear(centre, a).with_stops([color, other]);
            scene.fill(Fill::NonZero, Affine::IDENTITY, &gradient, None, &disc);
        } else if index % 2 == 0 {
            scene.fill(Fill::NonZero, Affine::IDENTITY, color, None, &disc);
        } else {
            scene.stroke(
                &Stroke::new(3.0),
                Affine::IDENTITY,
                color,
                None,
                &CubicBez::new(centre, a, b, c),
            );
        }
    }
    scene
}

pub struct Painter {
    device: wgpu::Device,
    queue: wgpu::Queue,
    renderer: Renderer,
}

impl Painter {
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Self> {
        let options = RendererOptions {
            antialiasing_support: AaSupport::area_only(),
            ..Default::default()
        };
        let renderer = Renderer::new(device, options).map_err(|error| anyhow!("{error}"))?;
        Ok(Self {
            device: device.clone(),
            queue: queue.clone(),
            renderer,
        })
    }

    /// Submits a frame to a new texture, so that no earlier frame's pixels can pass for its own.
    pub fn submit(&mut self, drawing: &Scene) -> Result<wgpu::Texture> {
        let usage = wgpu::TextureUsages::STORAGE_BINDING | wgpu::TextureUsages::COPY_SRC;
        let target = texture(&self.device, [SIDE; 2], usage);
        let params = RenderParams {
            base_color: Color::WHITE,
            width: SIDE,
            height: SIDE,
            antialiasing_method: AaConfig::Area,
        };
        let view = target.create_view(&Default::default());
        let rendered =
            self.renderer
                .render_to_texture(&self.device, &self.queue, drawing, &view, &params);
        rendered.map_err(|error| anyhow!("{error}"))?;
        Ok(target)
    }

    pub fn read(&self, target: &wgpu::Texture) -> Result<Vec<u8>> {
        let buffer = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: (4 * SIDE * SIDE).into(),
            usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        let layout = wgpu::TexelCopyBufferLayout {
            bytes_per_row: Some(4 * SIDE),
            ..Default::default()
        };
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_texture_to_buffer(
            target.as_image_copy(),
            wgpu::TexelCopyBufferInfo {
                buffer: &buffer,
                layout,
            },
            target.size(),
        );
        self.queue.submit([encoder.finish()]);
        let (sender, answer) = std::sync::mpsc::channel();
        buffer.map_async(wgpu::MapMode::Read, .., move |result| {
            drop(sender.send(result))
        });
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        answer.recv()??;
        Ok(buffer.get_mapped_range(..)?.to_vec())
    }

    /// The time in ms until a frame's pixels are back, and those.
    pub fn timed_frame(&mut self, drawing: &Scene) -> Result<(f64, Vec<u8>)> {
        let start = Instant::now();
        let target = self.submit(drawing)?;
        let pixels = self.read(&target)?;
        Ok((ms(start.elapsed()), pixels))
    }
}

pub fn texture(
    device: &wgpu::Device,
    [width, height]: [u32; 2],
    usage: wgpu::TextureUsages,
) -> wgpu::Texture {
    device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d {
            width,
            height,
            depth_or_array_layers: 1,
        },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::Rgba8Unorm,
        usage,
        view_formats: &[],
    })
}
