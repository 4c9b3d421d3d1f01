//! The DiT graph in a browser, on the page or in a worker.
//!
//! `node examples/web/tools/start.js` builds and serves it.
#![cfg(target_family = "wasm")]

#[cfg(feature = "cases")]
pub mod cases;
mod outcome;
mod session;

pub use session::{Cancel, Session, check_policy};

/// Without the hook a panic shows only as `unreachable`.
#[wasm_bindgen::prelude::wasm_bindgen(start)]
fn start() {
    console_error_panic_hook::set_once();
}
