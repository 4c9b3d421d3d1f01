//! What is drawn: a ring of dots that turns, and the job's progress.

const SHADER: &str = "
struct Scene { seconds: f32, progress: f32 }
@group(0) @binding(0) var<uniform> scene: Scene;

struct Corner { @builtin(position) position: vec4f, @location(0) colour: vec3f }

// Instances 0 and 1 are the progress bar's track and its filling. The rest are dots.
@vertex fn place(@builtin(vertex_index) vertex: u32, @builtin(instance_index) instance: u32) -> Corner {
    let corner = vec2f(f32(vertex & 1u), f32(vertex >> 1u));
    if instance < 2u {
        let length = select(1.0, scene.progress, instance == 1u);
        let colour = select(vec3f(0.05), vec3f(0.1, 0.6, 0.3), instance == 1u);
        return Corner(vec4f(vec2f(-0.8, -0.85) + corner * vec2f(1.6 * length, 0.08), 0.0, 1.0), colour);
    }
    let share = f32(instance - 1u) / 12.0;
    let angle = -3.0 * scene.seconds - 5.0 * share;
    let point = 0.5 * vec2f(cos(angle), sin(angle)) + (corner - 0.5) * 0.14 * share;
    return Corner(vec4f(point * vec2f(0.5625, 1.0) + vec2f(0.0, 0.12), 0.0, 1.0), vec3f(0.2, 0.5, 1.0) * share);
}

@fragment fn paint(corner: Corner) -> @location(0) vec4f { return vec4f(corner.colour, 1.0); }";

pub(crate) const SIZE: [u32; 2] = [640, 360];

pub(crate) struct Scene {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipeline: wgpu::RenderPipeline,
    uniform: wgpu::Buffer,
    bindings: wgpu::BindGroup,
}

impl Scene {
    pub(crate) fn new(
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        format: wgpu::TextureFormat,
    ) -> Self {
        let module = device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(SHADER.into()),
        });
        let pipeline = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: None,
            vertex: wgpu::VertexState {
                module: &module,
                entry_point: None,
                compilation_options: Default::default(),
                buffers: &[],
            },
            fragment: Some(wgpu::FragmentState {
                module: &module,
                entry_point: None,
                compilation_options: Default::default(),
                targets: &[Some(format.into())],
            }),
            primitive: wgpu::PrimitiveState {
                topology: wgpu::PrimitiveTopology::TriangleStrip,
                ..Default::default()
            },
            depth_stencil: None,
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        });
        let uniform = device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: 16,
            usage: wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry {
                binding: 0,
                resource: uniform.as_entire_binding(),
            }],
        });
        Self {
            device: device.clone(),
            queue: queue.clone(),
            pipeline,
            uniform,
            bindings,
        }
    }

    /// Submits one frame.
    #[allow(
        clippy::useless_conversion,
        reason = "the vello peer compiles this for wgpu 30"
    )]
    pub(crate) fn draw(
        &self,
        target: &wgpu::Texture,
        seconds: f32,
        progress: f32,
    ) -> Option<wgpu::SubmissionIndex> {
        self.queue
            .write_buffer(&self.uniform, 0, bytemuck::bytes_of(&[seconds, progress]));
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: &target.create_view(&Default::default()),
                depth_slice: None,
                resolve_target: None,
                ops: wgpu::Operations {
                    load: wgpu::LoadOp::Clear(wgpu::Color::BLACK),
                    store: wgpu::StoreOp::Store,
                },
            })],
            ..Default::default()
        });
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.draw(0..4, 0..14);
        drop(pass);
        self.queue.submit([encoder.finish()]).into()
    }
}
