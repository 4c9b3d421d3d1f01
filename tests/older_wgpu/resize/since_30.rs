fn present(queue: &wgpu::Queue, target: wgpu::SurfaceTexture) {
    queue.present(target);
}

/// Makes its own submits, on a wrapped device of the screen's scheduler.
fn run_library(screen: &Screen, is_over: &AtomicBool) {
    let (device, queue, _handle) = Wrapper::new().wrap_scheduler(&screen.scheduler).unwrap();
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
    let words = words(
        &device,
        wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC,
    );
    let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &[entry(&words)],
    });
    let copy = self::words(
        &device,
        wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
    );
    let wait = || device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    let mut dispatches = 0;
    while dispatches == 0 || !is_over.load(Ordering::Relaxed) {
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(GRID[0], GRID[1], GRID[2]);
        drop(pass);
        encoder.copy_buffer_to_buffer(&words, 0, &copy, 0, None);
        queue.submit([encoder.finish()]);
        dispatches += 1;
        wait();
    }
    copy.map_async(wgpu::MapMode::Read, .., Result::unwrap);
    wait();
    let bytes = copy.get_mapped_range(..).unwrap();
    check(&bytemuck::pod_collect_to_vec(&bytes), dispatches);
}
