//! Decide when a GPU queue should idle, and for how long.
