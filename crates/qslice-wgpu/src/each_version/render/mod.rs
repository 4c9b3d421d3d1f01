//! A render pass, whole or in slices.

mod attachments;
mod calls;

use std::{fmt, ops::Range};

use qslice_drain::{Error, Position, Quantum};
use qslice_wgsl::{Draw, DrawPart, PassPlan, Rectangle};

use self::attachments::{Attachments, Ends};
use super::{encoder::Encoder, job::WgpuJob, wgpu};

/// It is given the instances to draw, if it is a draw in a slice.
trait Encode: Fn(&mut wgpu::RenderPass<'_>, Option<Range<u32>>) + wgpu::WasmNotSendSync {}
impl<T: Fn(&mut wgpu::RenderPass<'_>, Option<Range<u32>>) + wgpu::WasmNotSendSync> Encode for T {}

/// The calls of a render pass, for [`Job::render`](super::Job::render), which cuts a pass that is too long into slices.
///
/// It takes the calls of a [`wgpu::RenderPass`] that set state and draw, and can be pushed any number of times. A pass with little geometry is cut
/// into tiles, and each tile runs the vertex shaders again. Any other is cut into runs of draws or of instances.
pub struct RecordedPass {
    attachments: Attachments,
    mip_level: u32,
    /// Each with its index among the draws, if it is one.
    calls: Vec<(Option<usize>, Box<dyn Encode>)>,
    draws: Vec<Draw>,
    scissor: Option<Rectangle>,
    /// Whether the vertex and the fragment shader of the current pipeline have loops, if that is known.
    loops: Option<[bool; 2]>,
}

impl RecordedPass {
    /// A pass with no calls yet.
    pub fn new(descriptor: &wgpu::RenderPassDescriptor<'_>) -> Self {
        Self {
            attachments: Attachments::new(descriptor),
            mip_level: 0,
            calls: Vec::new(),
            draws: Vec::new(),
            scissor: None,
            loops: None,
        }
    }

    /// Says which mip level the view of its first attachment has, since wgpu doesn't tell. The default is 0.
    ///
    /// The slices cover that level's size. So with too low a level a cut pass fails, and with too high a one it draws only a corner.
    #[must_use]
    pub fn at_mip_level(self, mip_level: u32) -> Self {
        Self { mip_level, ..self }
    }

    /// Why it always runs whole, if it does.
    pub fn refusal(&self) -> Option<&'static str> {
        let is_planar = |view: &wgpu::TextureView| view.texture().format().is_multi_planar_format();
        if self.attachments.views().any(is_planar) {
            return Some("it draws to a plane of a texture, whose size wgpu doesn't tell");
        }
        let reason = "it has a transient attachment, which can't be stored between slices";
        self.attachments.has_transient().then_some(reason)
    }

    /// Adds a call that draws nothing, and that every slice makes.
    pub(crate) fn add_state(
        &mut self,
        call: impl Fn(&mut wgpu::RenderPass<'_>) + wgpu::WasmNotSendSync + 'static,
    ) {
        self.calls.push((
            None,
            Box::new(move |pass: &mut wgpu::RenderPass<'_>, _| call(pass)),
        ));
    }

    pub(crate) fn add_draw(
        &mut self,
        mut draw: Draw,
        call: impl Fn(&mut wgpu::RenderPass<'_>, Option<Range<u32>>) + wgpu::WasmNotSendSync + 'static,
    ) {
        draw.scissor = self.scissor;
        if let Some(loops) = self.loops {
            [draw.vertex_loops, draw.fragment_loops] = loops;
        }
        self.calls.push((Some(self.draws.len()), Box::new(call)));
        self.draws.push(draw);
    }

    /// Says whether the vertex and the fragment shader of the next draws have loops.
    #[allow(dead_code, reason = "only the wrapped device calls it")]
    pub(crate) fn set_loops(&mut self, loops: Option<[bool; 2]>) {
        self.loops = loops;
    }

    /// `None` if it is sure to be short.
    pub(crate) fn plan(&self) -> Option<PassPlan> {
        PassPlan::new(self.size()?, &self.draws)
    }

    fn size(&self) -> Option<[u32; 2]> {
        let texture = self.attachments.views().next()?.texture();
        let at_level = |len: u32| len.checked_shr(self.mip_level).unwrap_or(0).max(1);
        Some([texture.width(), texture.height()].map(at_level))
    }

    /// Encodes all of it.
    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder) {
        let mut pass = self.attachments.begin(
            encoder,
            Ends {
                is_first: true,
                is_last: true,
            },
        );
        self.calls
            .iter()
            .for_each(|(_, call)| call(&mut pass, None));
    }

    fn encode_slice(&self, encoder: &mut wgpu::CommandEncoder, ends: Ends, parts: Vec<DrawPart>) {
        let (mut pass, mut parts) = (
            self.attachments.begin(encoder, ends),
            parts.into_iter().peekable(),
        );
        for (draw, call) in &self.calls {
            if draw.is_none() {
                call(&mut pass, None);
            }
            while let Some(part) = parts.next_if(|part| Some(part.draw) == *draw) {
                let [x, y, width, height] = part.scissor;
                pass.set_scissor_rect(x, y, width, height);
                call(&mut pass, Some(part.instances));
            }
        }
        // On OpenGL wgpu resolves only within the last scissor, so that must be the program's own.
        let whole = self.size().map(|[width, height]| [0, 0, width, height]);
        if let Some([x, y, width, height]) = self.scissor.or(whole) {
            pass.set_scissor_rect(x, y, width, height);
        }
    }
}

impl fmt::Debug for RecordedPass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecordedPass")
            .field("attachments", &self.attachments)
            .field("draws", &self.draws)
            .finish_non_exhaustive()
    }
}

impl WgpuJob<'_> {
    pub(crate) async fn render(
        &mut self,
        quantum: Quantum<'_>,
        pass: &RecordedPass,
    ) -> Result<Position, Error> {
        let may_write = self
            .context
            .device
            .features()
            .contains(wgpu::Features::VERTEX_WRITABLE_STORAGE);
        let plan = pass
            .plan()
            .filter(|_| pass.refusal().is_none() && !may_write);
        self.render_by(quantum, pass, plan).await
    }

    /// Without a plan the pass runs whole.
    pub(crate) async fn render_by(
        &mut self,
        quantum: Quantum<'_>,
        pass: &RecordedPass,
        plan: Option<PassPlan>,
    ) -> Result<Position, Error> {
        let Some(plan) = plan else {
            return self.encode(quantum, |encoder| pass.encode(encoder)).await;
        };
        self.check_same_target((pass.attachments.views().next(), &pass.draws))?;
        let count = plan.slices().remaining().end;
        let encode = |batch: &mut Encoder, range: Range<u64>| {
            let ends = Ends {
                is_first: range.start == 0,
                is_last: range.end == count,
            };
            let encoder = batch.commands_for_quantum(quantum.kind());
            if ends.is_first && ends.is_last {
                pass.encode(encoder);
            } else {
                pass.encode_slice(encoder, ends, plan.parts(range));
            }
        };
        self.inner
            .push_divisible(quantum, plan.slices(), encode)
            .await
    }
}
