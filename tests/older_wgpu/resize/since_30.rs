fn present(queue: &wgpu::Queue, target: wgpu::SurfaceTexture) {
    queue.present(target);
}

/// Makes its own submits, on any device.
struct Library {
    device: wgpu::Device,
    pipeline: wgpu::ComputePipeline,
    group: wgpu::BindGroup,
    words: wgpu::Buffer,
    dispatches: u64,
}

impl Library {
    fn new(device: &wgpu::Device) -> Self {
        let source = wgpu::ShaderSource::Wgsl(SHADER.into());
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor {
                label: None,
                source,
            }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
        let words = words(device, usage);
        let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[entry(&words)],
        });
        Self {
            device: device.clone(),
            pipeline,
            group,
            words,
            dispatches: 0,
        }
    }

    fn submit(&mut self, queue: &wgpu::Queue, dispatches: u64) {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.group, &[]);
        (0..dispatches).for_each(|_| pass.dispatch_workgroups(GRID[0], GRID[1], GRID[2]));
        drop(pass);
        queue.submit([encoder.finish()]);
        self.dispatches += dispatches;
    }

    /// Gives a buffer to which the encoder copies its words.
    fn copy(&self, encoder: &mut wgpu::CommandEncoder) -> wgpu::Buffer {
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let copy = words(&self.device, usage);
        encoder.copy_buffer_to_buffer(&self.words, 0, &copy, 0, None);
        copy
    }

    fn run(mut self, queue: &wgpu::Queue, is_over: &AtomicBool) {
        while self.dispatches == 0 || !is_over.load(Ordering::Relaxed) {
            self.submit(queue, 1);
            wait(&self.device);
        }
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let copy = self.copy(&mut encoder);
        queue.submit([encoder.finish()]);
        check(&read(&self.device, &copy), self.dispatches);
    }
}

fn wait(device: &wgpu::Device) {
    device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
}

fn read(device: &wgpu::Device, buffer: &wgpu::Buffer) -> Vec<u32> {
    let (sender, answer) = mpsc::channel();
    buffer.map_async(wgpu::MapMode::Read, .., move |it| sender.send(it).unwrap());
    wait(device);
    answer.recv().unwrap().unwrap();
    bytemuck::pod_collect_to_vec(&buffer.get_mapped_range(..).unwrap())
}

fn run_library(screen: &Screen, is_over: &AtomicBool) {
    let (device, queue, _handle) = Wrapper::new().wrap_scheduler(&screen.scheduler).unwrap();
    Library::new(&device).run(&queue, is_over);
}
