//! An X11 display, such as that of `xvfb-run`. A process can make one event loop, so one test of a program can have it.

use std::io::Write;

use winit::{event_loop::EventLoop, platform::x11::EventLoopBuilderExtX11};

pub(crate) fn or_skip() -> Option<EventLoop<()>> {
    let events = EventLoop::builder().with_any_thread(true).build().ok();
    if events.is_none() {
        let is_required = std::env::var_os("QSLICE_REQUIRE_DISPLAY").is_some();
        assert!(
            !is_required,
            "QSLICE_REQUIRE_DISPLAY is set, and there is no display"
        );
        // The test harness captures `eprintln!`, and would hide this for a test that passes.
        let _ = writeln!(std::io::stderr(), "SKIPPED: there is no X11 display");
    }
    events
}
