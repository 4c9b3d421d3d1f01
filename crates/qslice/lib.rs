//! qslice
