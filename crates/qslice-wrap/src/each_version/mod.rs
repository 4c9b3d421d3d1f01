//! The source that is compiled once for each version of wgpu.

mod adapter;
mod background;
mod backlog;
mod bind_group;
mod buffer;
mod command;
mod compute_pass;
mod context;
mod device;
mod direct;
mod dispatches;
mod draw;
mod encoder;
mod errors;
mod handle;
mod instance;
mod lane;
mod mapping;
mod pass_state;
mod pipeline;
mod placeholder;
mod poll;
mod queue;
mod render_pass;
mod render_pipeline;
mod replay;
mod shader_access;
mod surface;
mod texels;
mod texture;
mod threads;
mod validate;
mod wrapper;

use super::{LAYOUT_CLEARS_IMMEDIATES, SliceSize, on_wgpu, since_31, until_30, wgpu};

pub use background::BackgroundQueue;
pub use buffer::real_buffer;
pub use handle::Handle;
pub use texture::real_texture;
pub use wrapper::Wrapper;
