//! All that differs between the versions of wgpu. The rest is in `each_version`, where `since_31!` and
//! `until_30!` hold the methods that only one version's traits have.

#![allow(clippy::duplicate_mod, reason = "one source serves every version")]

#[cfg(any(feature = "wgpu-30", feature = "wgpu-31"))]
macro_rules! keep {
    ($($item:tt)*) => { $($item)* };
}

#[cfg(any(feature = "wgpu-30", feature = "wgpu-31"))]
macro_rules! omit {
    ($($item:tt)*) => {};
}

/// The wrapped device on wgpu 30.
#[cfg(feature = "wgpu-30")]
#[path = "each_version"]
pub mod v30 {
    #[path = "mod.rs"]
    mod source;

    use crate::v30 as on_wgpu;
    use keep as until_30;
    use omit as since_31;
    pub use source::*;
    use wgpu_30 as wgpu;

    /// Whether a pass zeroes its immediate data when its pipeline layout changes.
    const LAYOUT_CLEARS_IMMEDIATES: bool = true;

    /// The size of a vertex or an index buffer's slice.
    type SliceSize = wgpu::BufferSize;
}

/// The wrapped device on wgpu 31.
#[cfg(feature = "wgpu-31")]
#[path = "each_version"]
pub mod v31 {
    #[path = "mod.rs"]
    mod source;

    use crate::v31 as on_wgpu;
    use keep as since_31;
    use omit as until_30;
    pub use source::*;
    use wgpu_31 as wgpu;

    const LAYOUT_CLEARS_IMMEDIATES: bool = false;

    type SliceSize = wgpu::BufferAddress;
}
