//! Recorded work. It holds real objects, so it can be encoded on the real device as it is.

use std::fmt;

use super::{on_wgpu, pass::Pass, wgpu};
use crate::wrap::uses::Use;

/// Roughly what wgpu and a driver hold for a command, and for a submit.
const COMMAND_BYTES: u64 = 4 << 10;
const SUBMIT_BYTES: u64 = 64 << 10;

/// An entry of the backlog.
#[derive(Debug)]
pub(super) enum Work {
    Submit(Vec<Command>),
    WriteBuffer {
        buffer: wgpu::Buffer,
        target: Use,
        data: Vec<u8>,
    },
    WriteTexture {
        corner: on_wgpu::transfer::Texture,
        target: Use,
        data: Vec<u8>,
        layout: wgpu::TexelCopyBufferLayout,
        size: wgpu::Extent3d,
    },
}

impl Work {
    /// About how much memory it holds until it is done.
    pub(super) fn bytes(&self) -> u64 {
        match self {
            Self::Submit(commands) => {
                SUBMIT_BYTES + COMMAND_BYTES * commands.iter().map(Command::count).sum::<u64>()
            }
            Self::WriteBuffer { data, .. } | Self::WriteTexture { data, .. } => {
                COMMAND_BYTES + data.len() as u64
            }
        }
    }

    pub(super) fn has_dispatches(&self) -> bool {
        let dispatches =
            |it: &Command| matches!(it, Command::Compute(pass) if !pass.kinds.is_empty());
        matches!(self, Self::Submit(commands) if commands.iter().any(dispatches))
    }

    /// Fails with wgpu's words if a resource is destroyed or mapped.
    #[inline]
    pub(super) fn check_available(&self) -> Result<(), String> {
        let mut outcome = Ok(());
        self.for_each_use(|it| {
            if !it.resource.is_available() && outcome.is_ok() {
                outcome = Err(it.resource.refusal());
            }
        });
        outcome
    }

    #[inline]
    pub(super) fn for_each_use(&self, mut visit: impl FnMut(&Use)) {
        match self {
            Self::Submit(commands) => commands.iter().for_each(|it| it.for_each_use(&mut visit)),
            Self::WriteBuffer { target, .. } | Self::WriteTexture { target, .. } => visit(target),
        }
    }
}

#[derive(Debug)]
pub(super) enum Command {
    Compute(Pass),
    Render(Box<Render>),
    Transfer(Transfer),
    Whole(Whole),
}

impl Command {
    /// How many dispatches, draws or copies it stands for.
    fn count(&self) -> u64 {
        match self {
            Self::Compute(pass) => pass.kinds.len().max(1) as u64,
            Self::Render(render) => render.count,
            Self::Transfer(_) | Self::Whole(_) => 1,
        }
    }

    #[inline]
    pub(super) fn for_each_use(&self, visit: &mut impl FnMut(&Use)) {
        let uses = match self {
            Self::Compute(pass) => return pass.for_each_use(visit),
            Self::Render(render) => &render.uses,
            Self::Transfer(transfer) => &transfer.uses,
            Self::Whole(whole) => &whole.uses,
        };
        uses.iter().for_each(visit);
    }

    /// Encodes it just as the program did.
    pub(super) fn encode(&self, encoder: &mut wgpu::CommandEncoder) {
        match self {
            Self::Compute(pass) => pass.encode(encoder),
            Self::Render(render) => render.pass.encode(encoder),
            Self::Transfer(transfer) => transfer.real.encode(encoder),
            Self::Whole(whole) => (whole.encode)(encoder),
        }
    }
}

#[derive(Debug)]
pub(super) struct Render {
    pub(super) pass: on_wgpu::RecordedPass,
    pub(super) label: String,
    pub(super) kind: String,
    /// Its calls.
    pub(super) count: u64,
    pub(super) uses: Vec<Use>,
    /// Why it can't be cut.
    pub(super) refusal: Option<&'static str>,
}

/// A copy, or a clear of a buffer.
#[derive(Debug)]
pub(super) struct Transfer {
    pub(super) real: on_wgpu::Transfer,
    /// The target's comes first.
    pub(super) uses: Vec<Use>,
    /// If it isn't, wgpu is asked.
    pub(super) is_known_valid: bool,
}

/// A command that is never cut.
pub(super) struct Whole {
    pub(super) kind: String,
    /// Zero if its cost follows no figure.
    pub(super) work: u64,
    pub(super) uses: Vec<Use>,
    pub(super) encode: Box<dyn Fn(&mut wgpu::CommandEncoder) + Send + Sync>,
}

impl Whole {
    pub(super) fn new(
        kind: impl Into<String>,
        uses: Vec<Use>,
        encode: impl Fn(&mut wgpu::CommandEncoder) + Send + Sync + 'static,
    ) -> Self {
        Self {
            kind: kind.into(),
            work: 0,
            uses,
            encode: Box::new(encode),
        }
    }
}

impl fmt::Debug for Whole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Whole")
            .field("kind", &self.kind)
            .finish_non_exhaustive()
    }
}
