use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use on_wgpu::{Bindings, Pipeline, SharedScheduler};
use pollster::block_on;
use qslice::{CancelToken, Error, PauseToken, Quantum};
use winit::{dpi::PhysicalSize, window::Window};

/// A workgroup that is lost or repeated changes its words for good.
const SHADER: &str = "
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var word = words[id.x];
    for (var round = 0u; round < 500u; round++) { word = word * 1664525u + id.x; }
    words[id.x] = word;
}";
const GRID: [u32; 3] = [256, 1, 1];
const WORDS: u32 = 64 * GRID[0];

fn check(words: &[u32], dispatches: u64) {
    let round = |word: u32, _| word.wrapping_mul(1_664_525).wrapping_add(1);
    let first = (0..500 * dispatches).fold(0, round);
    let expected = (0..WORDS).map(|index| index.wrapping_mul(first));
    assert!(dispatches > 0 && words.iter().copied().eq(expected));
}

fn words(device: &wgpu::Device, usage: wgpu::BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: (4 * WORDS).into(),
        usage,
        mapped_at_creation: false,
    })
}

fn entry(buffer: &wgpu::Buffer) -> wgpu::BindGroupEntry<'_> {
    wgpu::BindGroupEntry {
        binding: 0,
        resource: buffer.as_entire_binding(),
    }
}

struct Screen {
    scheduler: SharedScheduler,
    pipeline: Pipeline,
    surface: wgpu::Surface<'static>,
    config: wgpu::SurfaceConfiguration,
    device: wgpu::Device,
    queue: wgpu::Queue,
    window: Arc<Window>,
}

impl Screen {
    fn open(window: Arc<Window>) -> Self {
        let instance =
            wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        let surface = instance.create_surface(window.clone()).unwrap();
        let options = wgpu::RequestAdapterOptions {
            compatible_surface: Some(&surface),
            ..Default::default()
        };
        let adapter = block_on(instance.request_adapter(&options)).unwrap();
        let (device, queue) = block_on(adapter.request_device(&Default::default())).unwrap();
        let policy = "bound=16ms".parse().unwrap();
        Self {
            scheduler: SharedScheduler::new(&device, &queue, policy).unwrap(),
            pipeline: Pipeline::builder(SHADER).build(&device).unwrap(),
            config: surface.get_default_config(&adapter, 64, 64).unwrap(),
            surface,
            device,
            queue,
            window,
        }
    }

    fn new_words(&self) -> (wgpu::Buffer, Bindings) {
        let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
        let words = words(&self.device, usage);
        let group = self.pipeline.bind_group(0, &[entry(&words)]);
        (words, group)
    }

    /// Says whether a frame of the new size was shown.
    fn resize_and_draw(&self, index: u32) -> bool {
        let mut config = self.config.clone();
        (config.width, config.height) = (40 + index % 61, 40 + index % 47);
        let size = PhysicalSize::new(config.width, config.height);
        let _ = self.window.request_inner_size(size);
        self.scheduler.configure_surface(&self.surface, &config);
        let (wgpu::CurrentSurfaceTexture::Success(target)
        | wgpu::CurrentSurfaceTexture::Suboptimal(target)) = self.surface.get_current_texture()
        else {
            return false;
        };
        assert_eq!(target.texture.width(), config.width);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: &target.texture.create_view(&Default::default()),
                depth_slice: None,
                resolve_target: None,
                ops: Default::default(),
            })],
            ..Default::default()
        });
        self.queue.submit([encoder.finish()]);
        present(&self.queue, target);
        true
    }
}

fn resize_beside_a_frame_job(screen: &Screen, resizes: u32) {
    let (words, group) = screen.new_words();
    let mut job = screen.scheduler.frame_job(&CancelToken::new());
    let (allowance, mut shown) = (Duration::from_millis(8), 0);
    let (quantum, pipeline) = (Quantum::new("frame job"), &screen.pipeline);
    for index in 0..resizes {
        shown += u32::from(screen.resize_and_draw(index));
        let pumped = job.pump(allowance, |frame| {
            while frame
                .dispatch(quantum, pipeline, &[&group], GRID)?
                .is_some()
            {}
            Ok(())
        });
        pumped.unwrap();
    }
    let (dispatches, mut ticket) = (job.position().quanta() + 1, None);
    let result = loop {
        let pumped = job.pump(allowance, |frame| {
            if frame.position().quanta() < dispatches {
                frame.dispatch(quantum, pipeline, &[&group], GRID)?;
            } else if ticket.is_none() {
                ticket = frame.read::<u32>(&words)?;
            }
            Ok(())
        });
        pumped.unwrap();
        if let Some(result) = ticket.as_ref().and_then(|ticket| ticket.poll().unwrap()) {
            break result;
        }
        thread::sleep(allowance);
    };
    println!("{resizes} resizes, {shown} frames, {dispatches} dispatches");
    assert!(shown > 0);
    check(&result, dispatches);
}

fn run_job(screen: &Screen, pause: &PauseToken, is_over: &AtomicBool) {
    let (words, group) = screen.new_words();
    let mut job = screen.scheduler.job(&CancelToken::new()).with_pause(pause);
    while job.position().quanta() == 0 || !is_over.load(Ordering::Relaxed) {
        let quantum = Quantum::new("job");
        job.dispatch(quantum, &screen.pipeline, &[&group], GRID)
            .unwrap();
    }
    check(&job.read(&words).unwrap(), job.position().quanta());
}

fn resize_beside_a_job_a_paused_job_and_a_library(screen: &Screen) {
    /// Lets the other threads end even if this one panics.
    struct End<'a>(&'a AtomicBool, &'a PauseToken);
    impl Drop for End<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
            self.1.resume();
        }
    }
    let (is_over, pause) = (AtomicBool::new(false), PauseToken::new());
    thread::scope(|scope| {
        let _end = End(&is_over, &pause);
        scope.spawn(|| run_job(screen, &PauseToken::new(), &is_over));
        scope.spawn(|| run_job(screen, &pause, &is_over));
        scope.spawn(|| run_library(screen, &is_over));
        resize_beside_a_frame_job(screen, 50);
        pause.pause();
        resize_beside_a_frame_job(screen, 50);
    });
}

/// wgpu runs callbacks inside `configure`, and on the scheduler's thread.
fn a_callback_may_resize_and_is_refused_a_wait_that_could_not_end(screen: &Arc<Screen>) {
    for on_the_schedulers_thread in [true, false] {
        let (inner, (sender, outcome)) = (screen.clone(), mpsc::channel());
        let (buffer, _) = screen.new_words();
        let mapped = words(&screen.device, wgpu::BufferUsages::MAP_READ);
        mapped.map_async(wgpu::MapMode::Read, .., move |_| {
            inner
                .scheduler
                .configure_surface(&inner.surface, &inner.config);
            let read = inner
                .scheduler
                .job(&CancelToken::new())
                .read::<u32>(&buffer);
            drop(inner);
            sender.send(read.map(drop)).unwrap();
        });
        if on_the_schedulers_thread {
            run_job(screen, &PauseToken::new(), &AtomicBool::new(true));
        } else {
            screen
                .scheduler
                .configure_surface(&screen.surface, &screen.config);
        }
        assert!(matches!(outcome.recv().unwrap(), Err(Error::Argument(_))));
    }
}

pub(crate) fn test(window: Arc<Window>) {
    let screen = Arc::new(Screen::open(window));
    a_callback_may_resize_and_is_refused_a_wait_that_could_not_end(&screen);
    resize_beside_a_frame_job(&screen, 1000);
    resize_beside_a_job_a_paused_job_and_a_library(&screen);
}
