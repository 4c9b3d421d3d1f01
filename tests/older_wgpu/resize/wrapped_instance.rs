/// A program that knows nothing of qslice.
struct Engine {
    surfaces: [(wgpu::Surface<'static>, Arc<Window>); 2],
    config: wgpu::SurfaceConfiguration,
    device: wgpu::Device,
    queue: wgpu::Queue,
}

impl Engine {
    fn open(instance: &wgpu::Instance, windows: &[Arc<Window>; 2]) -> Self {
        let surfaces = windows
            .clone()
            .map(|it| (instance.create_surface(it.clone()).unwrap(), it));
        let first = &surfaces[0].0;
        let options = wgpu::RequestAdapterOptions {
            compatible_surface: Some(first),
            ..Default::default()
        };
        let adapter = block_on(instance.request_adapter(&options)).unwrap();
        assert!(adapter.is_surface_supported(first));
        let (device, queue) = block_on(adapter.request_device(&Default::default())).unwrap();
        let mut config = first.get_default_config(&adapter, 64, 64).unwrap();
        config.usage |= wgpu::TextureUsages::COPY_SRC;
        let engine = Self {
            surfaces,
            config,
            device,
            queue,
        };
        (0..2).for_each(|index| engine.resize(index, 64, 64));
        engine
    }

    fn resize(&self, index: usize, width: u32, height: u32) {
        let ((surface, window), mut config) = (&self.surfaces[index], self.config.clone());
        (config.width, config.height) = (width, height);
        let _ = window.request_inner_size(PhysicalSize::new(width.max(1), height.max(1)));
        surface.configure(&self.device, &config);
    }

    fn acquire(&self, index: usize) -> Option<wgpu::SurfaceTexture> {
        match self.surfaces[index].0.get_current_texture() {
            wgpu::CurrentSurfaceTexture::Success(target)
            | wgpu::CurrentSurfaceTexture::Suboptimal(target) => Some(target),
            _ => None,
        }
    }

    fn draw(&self, view: &wgpu::TextureView) -> wgpu::CommandEncoder {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view,
                depth_slice: None,
                resolve_target: None,
                ops: wgpu::Operations {
                    load: wgpu::LoadOp::Clear(wgpu::Color::GREEN),
                    store: wgpu::StoreOp::Store,
                },
            })],
            ..Default::default()
        });
        encoder
    }

    /// Gives what `more` gave, if a frame was shown.
    fn show<T>(
        &self,
        index: usize,
        more: impl FnOnce(&mut wgpu::CommandEncoder, &wgpu::Texture) -> T,
    ) -> Option<T> {
        let target = self.acquire(index)?;
        let mut encoder = self.draw(&target.texture.create_view(&Default::default()));
        let value = more(&mut encoder, &target.texture);
        self.queue.submit([encoder.finish()]);
        self.queue.present(target);
        Some(value)
    }

    /// The last line of the error of each of some right and wrong calls, and a frame's pixels.
    fn behaviour(&self) -> (Vec<Option<String>>, Vec<u32>) {
        let error_of = |calls: &dyn Fn()| {
            let scope = self.device.push_error_scope(wgpu::ErrorFilter::Validation);
            calls();
            let error = block_on(scope.pop())?.to_string();
            Some(error.lines().last()?.trim().to_owned())
        };
        let use_after = |end: &dyn Fn(wgpu::SurfaceTexture)| {
            let target = self.acquire(0).unwrap();
            let view = target.texture.create_view(&Default::default());
            let late = self.draw(&view).finish();
            self.queue.submit([self.draw(&view).finish()]);
            end(target);
            self.queue.submit([late]);
        };
        let errors = [
            // A minimised window has no size.
            error_of(&|| self.resize(1, 0, 0)),
            error_of(&|| self.resize(1, 64, 64)),
            error_of(&|| self.queue.present(self.acquire(1).unwrap())),
            error_of(&|| use_after(&|target| self.queue.present(target))),
            error_of(&|| use_after(&drop)),
            error_of(&|| self.resize(0, 64, 64)),
        ];
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let pixels = words(&self.device, usage);
        let copy = |encoder: &mut wgpu::CommandEncoder, texture: &wgpu::Texture| {
            let layout = wgpu::TexelCopyBufferLayout {
                bytes_per_row: Some(256),
                ..Default::default()
            };
            let buffer = &pixels;
            let target = wgpu::TexelCopyBufferInfo { buffer, layout };
            encoder.copy_texture_to_buffer(texture.as_image_copy(), target, texture.size());
        };
        self.show(0, copy).unwrap();
        (errors.into(), read(&self.device, &pixels))
    }
}

fn a_frame_passes_paused_work_unless_it_needs_it(engine: &Engine) {
    let background = BackgroundQueue::new(&engine.device).unwrap();
    let mut library = Library::new(&engine.device);
    background.pause();
    library.submit(&background, 3);
    (0..5).for_each(|_| engine.show(0, |_, _| ()).unwrap());
    assert_eq!(background.report().command_buffers, 0);
    let copy = engine.show(0, |encoder, _| library.copy(encoder)).unwrap();
    check(&read(&engine.device, &copy), 3);
    background.resume();
}

fn resize_two_windows_beside_background_work(engine: &Engine) {
    /// Lets the other thread end even if this one panics.
    struct End<'a>(&'a AtomicBool);
    impl Drop for End<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let (background, is_over) = (
        BackgroundQueue::new(&engine.device).unwrap(),
        AtomicBool::new(false),
    );
    thread::scope(|scope| {
        let _end = End(&is_over);
        scope.spawn(|| Library::new(&engine.device).run(&background, &is_over));
        let mut shown = 0;
        for step in 0..1000 {
            let (index, width) = (step as usize % 2, 40 + step % 61);
            engine.resize(index, width, 40 + step % 47);
            let drawn = engine.show(index, |_, texture| assert_eq!(texture.width(), width));
            shown += u32::from(drawn.and(engine.show(1 - index, |_, _| ())).is_some());
        }
        let batches = background.report().command_buffers;
        println!("1000 resizes, {shown} frames, {batches} batches");
        assert!(shown > 0 && batches > 0);
    });
}

fn closing_gives_up_the_background_work(engine: Engine) {
    let background = BackgroundQueue::new(&engine.device).unwrap();
    let mut library = Library::new(&engine.device);
    // On a software adapter this is many minutes of work.
    library.submit(&background, 100_000);
    let mut encoder = engine.device.create_command_encoder(&Default::default());
    let copy = library.copy(&mut encoder);
    background.set_duty(0.01).unwrap();
    background.submit([encoder.finish()]);
    let (sender, answer) = mpsc::channel();
    copy.map_async(wgpu::MapMode::Read, .., move |it| sender.send(it).unwrap());
    engine.show(0, |_, _| ());
    drop((engine, library, background));
    assert!(answer.try_recv().unwrap().is_err());
}

pub(crate) fn test_instance(windows: [Arc<Window>; 2]) {
    let real = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let plain = Engine::open(&real, &windows).behaviour();
    assert_eq!(plain.0.iter().flatten().count(), 3, "{:?}", plain.0);
    assert_eq!(plain.1[64 * 64 - 1], 0xff00_ff00);

    let (instance, handle) = Wrapper::new().wrap_instance(&real, "bound=16ms".parse().unwrap());
    let engine = Engine::open(&instance, &windows);
    // Frames go on in a pause.
    handle.pause();
    let wrapped = engine.behaviour();
    handle.resume();
    assert_eq!(wrapped.0, plain.0);
    assert!(wrapped.1 == plain.1 && instance.poll_all(true));
    assert_eq!(handle.report().command_buffers, 0);
    assert!(handle.warnings().is_empty());
    a_frame_passes_paused_work_unless_it_needs_it(&engine);
    assert!(handle.warnings()[0].starts_with("a frame waits for background work"));
    resize_two_windows_beside_background_work(&engine);
    assert_eq!(handle.error(), None);
    closing_gives_up_the_background_work(engine);
}
