//! Where a timeline came from, and the terms that its verdict should use.

/// What is known of how a [`Timeline`](crate::Timeline) was recorded. The default is for command
/// buffers on one queue, with the times of their submits.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Source {
    /// The platform whose terms the verdict uses.
    pub platform: Platform,
    /// The buffers ran on several streams, and come in the order of their starts on the GPU. They
    /// may overlap, and a gap is a time when none runs.
    pub is_concurrent: bool,
    /// Only the GPU's times are known, so the gaps get no causes. Give each buffer an empty submit at its start.
    pub lacks_submits: bool,
    /// How far the GPU's times may be from the host's clock.
    pub clock_error_ms: Option<f64>,
    /// What is known to be wrong with the recording, in words. Each makes the report unreliable.
    pub faults: Vec<String>,
}

/// The kind of GPU program that a timeline is of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Platform {
    /// Command buffers and submits, as in wgpu.
    #[default]
    CommandBuffers,
    /// The outermost scopes of wgpu-profiler.
    WgpuScopes,
    /// Kernels and launches in CUDA.
    Cuda,
    /// Kernels and launches in ROCm's HIP.
    Rocm,
}

pub(crate) struct Terms {
    pub(crate) buffer: &'static str,
    pub(crate) submit: &'static str,
    pub(crate) submitted: &'static str,
    /// The remedy of coalescing: its name, and a subject for "would help".
    pub(crate) coalescing: &'static str,
    pub(crate) larger_buffers: &'static str,
    /// The remedy of depth: its name, and the advice.
    pub(crate) depth: &'static str,
    pub(crate) queue_deeper: &'static str,
    pub(crate) drains: &'static str,
    /// How to get a trace that gives causes.
    pub(crate) to_get_submits: &'static str,
}

const BUFFERS: Terms = Terms {
    buffer: "buffer",
    submit: "submit",
    submitted: "submitted",
    coalescing: "coalescing",
    larger_buffers: "Fewer, larger buffers",
    depth: "more depth",
    queue_deeper: "Queue deeper",
    drains: "fewer drains",
    to_get_submits: "A timeline with the times of its submits gives them.",
};

const CUDA: Terms = Terms {
    buffer: "kernel",
    submit: "launch",
    submitted: "launched",
    coalescing: "graph capture or fusion",
    larger_buffers: "CUDA graphs or fused kernels",
    depth: "launching further ahead",
    queue_deeper: "Launch further ahead, with fewer synchronisations",
    drains: "fewer synchronisations",
    to_get_submits: "A trace that also has the CUDA runtime's calls, such as PyTorch's, gives them.",
};

impl Platform {
    pub(crate) fn terms(self) -> Terms {
        match self {
            Self::CommandBuffers => BUFFERS,
            Self::WgpuScopes => Terms {
                buffer: "scope",
                to_get_submits: "A gap may also be work that no scope covers. qslice's TracedQueue records the submits too.",
                ..BUFFERS
            },
            Self::Cuda => CUDA,
            Self::Rocm => Terms {
                larger_buffers: "HIP graphs or fused kernels",
                to_get_submits: "A trace that also has HIP's calls, as with rocprofv3 --hip-trace, gives them.",
                ..CUDA
            },
        }
    }
}
