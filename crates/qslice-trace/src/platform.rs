//! The words that each kind of GPU program has for its work and its remedies.

/// Where a [`Timeline`](crate::Timeline) was recorded, which words its report's verdict.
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

pub(crate) struct Words {
    pub(crate) buffer: &'static str,
    pub(crate) submit: &'static str,
    pub(crate) submitted: &'static str,
    /// The name of that remedy, and a subject for "would help".
    pub(crate) coalescing: &'static str,
    pub(crate) larger_buffers: &'static str,
    /// The name of that remedy, and the advice.
    pub(crate) depth: &'static str,
    pub(crate) queue_deeper: &'static str,
    pub(crate) drains: &'static str,
    /// How to get a trace that gives causes.
    pub(crate) to_get_submits: &'static str,
}

const BUFFERS: Words = Words {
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

const CUDA: Words = Words {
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
    pub(crate) fn words(self) -> Words {
        match self {
            Self::CommandBuffers => BUFFERS,
            Self::WgpuScopes => Words {
                buffer: "scope",
                to_get_submits: "A gap may also be work that no scope covers. qslice's TracedQueue records the submits too.",
                ..BUFFERS
            },
            Self::Cuda => CUDA,
            Self::Rocm => Words {
                larger_buffers: "HIP graphs or fused kernels",
                to_get_submits: "A trace that also has HIP's calls, as with rocprofv3 --hip-trace, gives them.",
                ..CUDA
            },
        }
    }
}
