//! The DiT graph in a browser.
