//! Run long wgpu compute at full speed and still stop within a time bound.
