//! A window that is resized beside jobs, on every version of wgpu. It needs an X11 display, such as
//! that of `xvfb-run`.

#![cfg(target_os = "linux")]

use std::{
    panic,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

#[path = "../display.rs"]
mod display;

mod v29 {
    use qslice::wgpu::v29 as on_wgpu;
    use wgpu_29 as wgpu;

    include!("each_version.rs");

    fn present(_: &wgpu::Queue, target: wgpu::SurfaceTexture) {
        target.present();
    }

    /// This version has no wrapped device, so a job stands in for the library.
    fn run_library(screen: &Screen, is_over: &AtomicBool) {
        run_job(screen, &PauseToken::new(), is_over);
    }
}

mod v30 {
    use qslice::{
        wgpu::v30 as on_wgpu,
        wrap::v30::{BackgroundQueue, Wrapper},
    };
    use wgpu_30 as wgpu;

    include!("each_version.rs");
    include!("since_30.rs");
    include!("wrapped_instance.rs");
}

mod v31 {
    use qslice::{
        wgpu::v31 as on_wgpu,
        wrap::v31::{BackgroundQueue, Wrapper},
    };
    use wgpu_31 as wgpu;

    include!("each_version.rs");
    include!("since_30.rs");
    include!("wrapped_instance.rs");
}

/// A process can make one event loop, so this is one test.
#[test]
fn a_window_can_be_resized_beside_jobs() {
    let Some(events) = display::or_skip() else {
        return;
    };
    // A panic that is caught still ends a program that is built with `panic = "abort"`.
    static PANICS: AtomicU32 = AtomicU32::new(0);
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        PANICS.fetch_add(1, Ordering::Relaxed);
        print(info);
    }));
    #[allow(deprecated, reason = "the test handles no events")]
    let window = || Arc::new(events.create_window(Default::default()).unwrap());
    for (version, test) in [(29, v29::test as fn(_)), (30, v30::test), (31, v31::test)] {
        println!("wgpu {version}");
        test(window());
    }
    for (version, test) in [(30, v30::test_instance as fn(_)), (31, v31::test_instance)] {
        println!("a wrapped instance of wgpu {version}");
        test([window(), window()]);
    }
    assert_eq!(PANICS.load(Ordering::Relaxed), 0);
}
