/// The longest source that is read.
pub(crate) const MAX_BYTES: usize = 4 << 20;

/// Why a shader can't be sliced. Its dispatches can still run whole.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The source has this many bytes, which is past the limit of 4 MiB.
    #[error("the shader has {0} bytes, and the limit is {MAX_BYTES}")]
    TooLarge(usize),
    /// The source is not WGSL.
    #[error("line {line}: expected {expected}")]
    #[non_exhaustive]
    Syntax {
        /// The line, from 1.
        line: usize,
        /// What should have stood there.
        expected: &'static str,
    },
    /// No compute entry point has this name.
    #[error("the shader has no compute entry point named {0:?}")]
    NoSuchEntryPoint(String),
    /// No name was given, and the shader has this many compute entry points, which is not one.
    #[error("no entry point was named, and the shader has {0} compute entry points")]
    NoSoleEntryPoint(usize),
    /// The entry point takes a built-in value whose meaning in a slice is not known.
    #[error("the built-in value {0:?} is not known, so it might differ in a slice")]
    UnknownBuiltin(String),
    /// The shader gives this name, which the added code needs, a meaning of its own.
    #[error("the shader declares its own {0:?}, and the added code needs the predeclared one")]
    Shadowed(&'static str),
    /// Group 0 has no binding left for the uniform.
    #[error("group 0 has no free binding")]
    NoFreeBinding,
    /// The entry point reads a storage atomic in a loop. If that waits for a workgroup of a later
    /// slice, it never ends.
    #[error("it reads a storage atomic in a loop, so it may wait for another workgroup")]
    MayWait,
    /// A vertex shader writes to storage, or a fragment shader can see the order of fragments through a storage atomic.
    #[error("a shader of it writes to storage in a way that a cut could change")]
    StageWrites,
    /// The entry point uses subgroups, on an adapter that chooses their size for each compilation.
    #[error("it uses subgroups, and a rewritten copy might get another subgroup size")]
    SubgroupSize,
}
