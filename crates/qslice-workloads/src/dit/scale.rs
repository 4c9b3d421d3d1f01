//! The three sizes of the workload, and the tensor shapes of each.

use std::{fmt, str::FromStr};

/// How much arithmetic the graph does. Its quanta and dispatches are the same at every scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scale {
    /// One small workgroup a dispatch, so that overhead dominates.
    Tiny,
    /// About 2 s on a software adapter, with each quantum's multiply-adds in the model's proportion.
    Small,
    /// The model's own multiply-adds. It needs a GPU, and about 220 MB on it.
    Full,
}

/// A name that is not a [`Scale`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a scale: use tiny, small or full")]
pub struct UnknownScale(String);

impl FromStr for Scale {
    type Err = UnknownScale;

    fn from_str(name: &str) -> Result<Self, UnknownScale> {
        match name {
            "tiny" => Ok(Self::Tiny),
            "small" => Ok(Self::Small),
            "full" => Ok(Self::Full),
            _ => Err(UnknownScale(name.to_owned())),
        }
    }
}

impl fmt::Display for Scale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Tiny => "tiny",
            Self::Small => "small",
            Self::Full => "full",
        })
    }
}

/// Tensor sizes. Kernels work in tiles of 4 × 4, so all that a product sees are multiples of 4.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    /// Invocations in a workgroup.
    pub lanes: u32,
    pub frames: u32,
    /// The frames with their padding.
    pub rows: u32,
    pub channels: u32,
    /// Keys and values are half as wide as this, and the feed-forward three times as wide.
    pub hidden: u32,
    /// 4 or 16, which is all that the attention kernel holds.
    pub head: u32,
    pub prompt_rows: u32,
    pub time_rows: u32,
    pub time_features: u32,
    pub time_outputs: u32,
    pub sliding_keys: u32,
    pub full_keys: u32,
    pub cross_keys: u32,
}

impl Scale {
    pub(super) fn shape(self) -> Shape {
        match self {
            Self::Tiny => Shape {
                // One SIMD vector of a software adapter.
                lanes: 8,
                frames: 4,
                rows: 4,
                channels: 8,
                hidden: 8,
                head: 4,
                prompt_rows: 4,
                time_rows: 4,
                time_features: 4,
                time_outputs: 8,
                sliding_keys: 2,
                full_keys: 4,
                cross_keys: 3,
            },
            // A 32nd of the rows and a 16th of the widths and keys: an 8,192nd of the work.
            Self::Small => Shape {
                lanes: 64,
                frames: 70,
                rows: 72,
                channels: 128,
                hidden: 128,
                head: 16,
                prompt_rows: 4,
                // A tile is four times too many rows, which fewer outputs make up for.
                time_rows: 4,
                time_features: 16,
                time_outputs: 84,
                sliding_keys: 8,
                full_keys: 70,
                cross_keys: 3,
            },
            Self::Full => Shape {
                lanes: 64,
                frames: 2250,
                rows: 2272,
                channels: 128,
                hidden: 2048,
                head: 16,
                prompt_rows: 128,
                time_rows: 32,
                time_features: 256,
                time_outputs: 12288,
                sliding_keys: 130,
                full_keys: 1125,
                cross_keys: 49,
            },
        }
    }
}
