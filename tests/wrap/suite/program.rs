//! A random program, of which some calls are invalid. It logs what it reads and every error.

use qslice_workloads::adapter::Gpu;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use wgpu::{BindingResource, BufferUsages as Usages};

use super::{
    kit::{self, READBACK, ROWS, STORAGE},
    pipelines::Pipelines,
};

const BUFFER_BYTES: u64 = 1024;

pub(super) struct Program<'a> {
    /// One device with each of its two queues, and the one that the present step uses.
    queues: [&'a Gpu; 2],
    gpu: &'a Gpu,
    pipelines: &'a Pipelines,
    rng: ChaCha8Rng,
    log: Vec<String>,
    buffers: Vec<wgpu::Buffer>,
    textures: Vec<(wgpu::Texture, wgpu::TextureView)>,
    /// It holds the arguments of an indirect dispatch, and those of an indirect draw.
    arguments: wgpu::Buffer,
    readback: wgpu::Buffer,
    finished: Vec<wgpu::CommandBuffer>,
    /// While a resource is unusable there is no other fault, since a submit with two may name either.
    has_unusable: bool,
}

impl<'a> Program<'a> {
    pub(super) fn new(queues: [&'a Gpu; 2], pipelines: &'a Pipelines, seed: u64) -> Self {
        let gpu = queues[0];
        let arguments = kit::buffer(
            gpu,
            "arguments",
            32,
            Usages::INDIRECT | Usages::INDEX | Usages::COPY_DST,
        );
        gpu.queue.write_buffer(
            &arguments,
            0,
            bytemuck::cast_slice(&[9_u32, 3, 2, 0, 12, 1, 5, 0]),
        );
        let mut this = Self {
            queues,
            gpu,
            pipelines,
            rng: ChaCha8Rng::seed_from_u64(seed),
            log: Vec::new(),
            buffers: Vec::new(),
            textures: Vec::new(),
            arguments,
            readback: kit::buffer(gpu, "shared readback", BUFFER_BYTES, READBACK),
            finished: Vec::new(),
            has_unusable: false,
        };
        this.buffers = (0..6).map(|_| this.new_buffer()).collect();
        this.textures = (0..3).map(|_| this.new_texture()).collect();
        this
    }

    pub(super) fn run(mut self, steps: usize) -> Vec<String> {
        (0..steps).for_each(|_| self.step());
        for buffer in self.buffers.clone() {
            self.logged("last read", |this| {
                this.log_words(kit::read(this.gpu, &buffer))
            });
        }
        for (texture, _) in self.textures.clone() {
            self.logged("last texture", |this| {
                this.log_words(kit::read_texture(this.gpu, &texture))
            });
        }
        self.log
    }

    fn logged(&mut self, name: &str, calls: impl FnOnce(&mut Self)) {
        let mut error = kit::error_of(self.gpu, || calls(self)).unwrap_or_default();
        // A wrapped queue names the resource as wgpu does, but not the command that used it.
        if let Some((_, causes)) = error.split_once("In Queue::submit") {
            error = format!("Submit Error: {}", causes.lines().last().unwrap().trim());
        }
        self.log.push(format!("{name}: {error}"));
    }

    fn log_words(&mut self, words: Option<Vec<u32>>) {
        self.log.push(format!(
            "{:?}",
            words.map(|words| qslice::bits::sha256(&words))
        ));
    }

    fn rarely(&mut self) -> bool {
        self.rng.random_ratio(1, 80) && !self.has_unusable
    }

    /// The valid value, or rarely the other.
    fn or<T>(&mut self, valid: T, other: T) -> T {
        if self.rarely() { other } else { valid }
    }

    fn bytes(&mut self, len: u64) -> Vec<u8> {
        (0..len).map(|_| self.rng.random()).collect()
    }

    /// An offset and a size, which rarely are unaligned or out of range.
    fn range(&mut self) -> (u64, u64) {
        let (offset, size) = (
            4 * self.rng.random_range(0..128),
            4 * self.rng.random_range(1..128),
        );
        let offset = self.or(offset, offset + 2);
        (offset, self.or(size, BUFFER_BYTES + 4))
    }

    /// Some buffers, which rarely are not all different.
    fn pick<const N: usize>(&mut self) -> [wgpu::Buffer; N] {
        let first = self.rng.random_range(0..6);
        std::array::from_fn(|index| {
            let index = self.or(first + index, first) % 6;
            self.buffers[index].clone()
        })
    }

    fn pick_textures(&mut self) -> [(wgpu::Texture, wgpu::TextureView); 2] {
        let first = self.rng.random_range(0..3);
        [first, self.or(first + 1, first) % 3].map(|index| self.textures[index].clone())
    }

    fn mapped_buffer(&mut self) -> wgpu::Buffer {
        let buffer = self.gpu.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some(&format!("buffer {}", self.rng.random::<u16>())),
            size: BUFFER_BYTES,
            usage: STORAGE | Usages::UNIFORM | Usages::VERTEX,
            mapped_at_creation: true,
        });
        buffer
            .get_mapped_range_mut(..)
            .unwrap()
            .copy_from_slice(&self.bytes(BUFFER_BYTES));
        buffer
    }

    fn new_buffer(&mut self) -> wgpu::Buffer {
        let buffer = self.mapped_buffer();
        buffer.unmap();
        buffer
    }

    fn new_texture(&mut self) -> (wgpu::Texture, wgpu::TextureView) {
        let texture = kit::texture(self.gpu, &format!("texture {}", self.rng.random::<u16>()));
        // After a submit that has failed, wgpu 30 may take a texture for zeroed that isn't.
        self.gpu.queue.write_texture(
            texture.as_image_copy(),
            &self.bytes(1024),
            ROWS,
            texture.size(),
        );
        (texture.clone(), texture.create_view(&Default::default()))
    }

    fn step(&mut self) {
        self.gpu = self.queues[self.rng.random_range(0..2)];
        let (gpu, [buffer], (offset, size)) = (self.gpu, self.pick(), self.range());
        match self.rng.random_range(0..20) {
            0..2 => self.logged("write", |this| {
                gpu.queue.write_buffer(&buffer, offset, &this.bytes(size))
            }),
            2 => self.logged("staged write", |this| {
                if let Some(mut view) =
                    gpu.queue
                        .write_buffer_with(&buffer, offset, size.try_into().unwrap())
                {
                    view.copy_from_slice(&this.bytes(size));
                }
            }),
            3 => self.logged("texture write", Self::write_texture),
            4 => self.logged("read", |this| this.log_words(kit::read(gpu, &buffer))),
            5 => self.logged("map", |this| this.map(&buffer)),
            6 if !self.has_unusable => self.spoil(),
            6..14 => {
                self.logged("encode", Self::encode);
                self.submit();
            }
            14..17 => self.logged("encode", Self::encode),
            17 => drop(gpu.device.poll(wgpu::PollType::Poll).unwrap()),
            _ => self.submit(),
        }
    }

    fn submit(&mut self) {
        self.logged("submit", |this| {
            _ = this.gpu.queue.submit(this.finished.drain(..))
        });
    }

    fn write_texture(&mut self) {
        let [(texture, _), _] = self.pick_textures();
        let origin = wgpu::Origin3d {
            x: self.rng.random_range(0..34),
            y: 1,
            z: 0,
        };
        let size = wgpu::Extent3d {
            width: 32,
            height: self.rng.random_range(0..4),
            depth_or_array_layers: self.or(1, 2),
        };
        let layout = wgpu::TexelCopyBufferLayout {
            offset: 3,
            bytes_per_row: Some(self.or(131, 100)),
            rows_per_image: None,
        };
        let len = self.or(400, 130);
        let target = wgpu::TexelCopyTextureInfo {
            origin,
            ..texture.as_image_copy()
        };
        self.gpu
            .queue
            .write_texture(target, &self.bytes(len), layout, size);
    }

    /// Copies to the readback buffer, maps it, and sometimes does what a map forbids.
    fn map(&mut self, source: &wgpu::Buffer) {
        let (gpu, readback) = (self.gpu, self.readback.clone());
        let copy = || {
            _ = kit::submit(gpu, |encoder| {
                encoder.copy_buffer_to_buffer(source, 0, &readback, 0, None)
            })
        };
        self.logged("copy to readback", |_| copy());
        let (sender, answer) = std::sync::mpsc::channel();
        let (mode, start) = (
            self.or(wgpu::MapMode::Read, wgpu::MapMode::Write),
            self.or(8, 4),
        );
        self.logged("map_async", |_| {
            readback.map_async(mode, start.., move |result| sender.send(result).unwrap())
        });
        kit::wait(gpu);
        let is_mapped = answer.recv_timeout(super::LONG).unwrap().is_ok();
        match self.rng.random_range(0..8) {
            0 if !self.has_unusable => self.logged("copy while mapped", |_| copy()),
            1 => self.logged("write while mapped", |_| {
                gpu.queue.write_buffer(&readback, 0, &[0; 4])
            }),
            _ => {}
        }
        self.log_words(
            is_mapped
                .then(|| bytemuck::pod_collect_to_vec(&readback.get_mapped_range(8..).unwrap())),
        );
        readback.unmap();
    }

    /// Makes a resource unusable for some steps, while work may wait for it, and then puts a new one in its place.
    fn spoil(&mut self) {
        let (index, fault) = (self.rng.random_range(0..6), self.rng.random_range(0..6));
        // wgpu can free a resource under its pending write, if another thread submits just as it is destroyed.
        self.gpu.queue.submit([]);
        match fault {
            0 => self.buffers[index] = self.mapped_buffer(),
            1 => {
                self.buffers[index] =
                    kit::buffer(self.gpu, "only storage", BUFFER_BYTES, Usages::STORAGE)
            }
            2 | 3 => self.buffers[index].destroy(),
            _ => self.textures[index % 3].0.destroy(),
        }
        self.has_unusable = true;
        (0..3).for_each(|_| self.step());
        self.submit();
        self.has_unusable = false;
        if fault < 4 {
            self.buffers[index] = self.new_buffer();
        } else {
            self.textures[index % 3] = self.new_texture();
        }
    }

    fn encode(&mut self) {
        let mut encoder = self
            .gpu
            .device
            .create_command_encoder(&wgpu::CommandEncoderDescriptor {
                label: Some("random"),
            });
        encoder.push_debug_group("all");
        for _ in 0..self.rng.random_range(0..4) {
            let ([source, target], (offset, size)) = (self.pick(), self.range());
            let [(from, _), (to, _)] = self.pick_textures();
            let rows = wgpu::TexelCopyBufferInfo {
                buffer: &source,
                layout: ROWS,
            };
            match self.rng.random_range(0..16) {
                0 | 1 => {
                    encoder.copy_buffer_to_buffer(&source, offset, &target, self.range().0, size)
                }
                2 => encoder.clear_buffer(&target, offset, Some(size / 16 * 4)),
                3 => encoder.copy_buffer_to_texture(rows, to.as_image_copy(), to.size()),
                4 => encoder.copy_texture_to_buffer(from.as_image_copy(), rows, from.size()),
                5 if self.rng.random() => encoder.clear_texture(&to, &Default::default()),
                5 => encoder.copy_texture_to_texture(
                    from.as_image_copy(),
                    to.as_image_copy(),
                    to.size(),
                ),
                6..9 => self.render(&mut encoder),
                _ => self.compute(&mut encoder.begin_compute_pass(&Default::default())),
            }
        }
        if !self.rarely() {
            encoder.pop_debug_group();
        }
        self.finished.push(encoder.finish());
    }

    fn compute(&mut self, pass: &mut wgpu::ComputePass<'_>) {
        for _ in 0..self.rng.random_range(1..3) {
            if self.rng.random_ratio(1, 5) {
                let ([(_, from), (_, to)], paint) = (self.pick_textures(), &self.pipelines.paint);
                let views = [&from, &to].map(BindingResource::TextureView);
                pass.set_bind_group(
                    0,
                    &kit::group(self.gpu, &paint.get_bind_group_layout(0), &views),
                    &[],
                );
                pass.set_pipeline(paint);
                pass.dispatch_workgroups(16, 4, 1);
            } else {
                self.mix(pass);
            }
        }
        if self.rarely() {
            pass.pop_debug_group();
        }
    }

    fn mix(&mut self, pass: &mut wgpu::ComputePass<'_>) {
        let (choice, [input, output, factors]) = (self.rng.random_range(0..3), self.pick());
        let (pipeline, is_given) = (&self.pipelines.mix[choice], choice < 2);
        let owner = &self.pipelines.mix[self.or(choice, (choice + 1) % 3)];
        let buffers = [&input, &output].map(wgpu::Buffer::as_entire_binding);
        let size = wgpu::BufferSize::new(self.or(32, 16));
        let factors = BindingResource::Buffer(wgpu::BufferBinding {
            buffer: &factors,
            offset: 256,
            size,
        });
        let factors = kit::group(self.gpu, &pipeline.get_bind_group_layout(1), &[factors]);
        pass.set_pipeline(pipeline);
        pass.set_bind_group(
            0,
            &kit::group(self.gpu, &owner.get_bind_group_layout(0), &buffers),
            &[],
        );
        if is_given && !self.rarely() {
            pass.set_immediates(self.or(0, 4), &self.bytes(8));
        }
        for round in 0..self.rng.random_range(1..4) {
            let offset = 256 * self.rng.random_range(0..3);
            let offset = [self.or(offset, offset + 4), self.or(offset, 768)][round % 2];
            if !self.rarely() {
                pass.set_bind_group(1, &factors, &[offset][..is_given.into()]);
            }
            let [x, y, z] = [0..12, 1..5, 1..4].map(|range| self.rng.random_range(range));
            match self.rng.random_range(0..8) {
                0 => pass.dispatch_workgroups_indirect(&self.arguments.clone(), self.or(0, 28)),
                _ => pass.dispatch_workgroups(self.or(x, 70_000), y, z),
            }
            if is_given && self.rng.random() {
                pass.set_immediates(4, &self.bytes(4));
            }
        }
    }

    fn render(&mut self, encoder: &mut wgpu::CommandEncoder) {
        let ([(_, image), (_, view)], [vertices], arguments) =
            (self.pick_textures(), self.pick(), self.arguments.clone());
        let (Pipelines { draw, sampler, .. }, tint, vertex_count) =
            (self.pipelines, self.bytes(4), self.or(30, 300));
        let resources = [
            BindingResource::TextureView(&image),
            BindingResource::Sampler(sampler),
        ];
        let group = kit::group(self.gpu, &draw.get_bind_group_layout(0), &resources);
        let load = if self.rng.random() {
            wgpu::LoadOp::Load
        } else {
            wgpu::LoadOp::Clear(wgpu::Color::BLUE)
        };
        let ops = wgpu::Operations {
            load,
            store: wgpu::StoreOp::Store,
        };
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: &view,
                depth_slice: None,
                resolve_target: None,
                ops,
            })],
            ..Default::default()
        });
        pass.set_scissor_rect(self.rng.random_range(0..9), 0, self.or(56, 65), 4);
        pass.set_pipeline(draw);
        pass.set_bind_group(0, &group, &[]);
        pass.set_immediates(0, &tint);
        pass.set_vertex_buffer(0, vertices.slice(8..));
        pass.set_index_buffer(arguments.slice(4..), wgpu::IndexFormat::Uint32);
        match self.rng.random_range(0..3) {
            0 => pass.draw(0..vertex_count, 0..1),
            1 => pass.draw_indexed(0..6, 2, 0..1),
            _ => pass.draw_indirect(&arguments, 16),
        }
    }
}
