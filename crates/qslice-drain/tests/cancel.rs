//! The cancel token.

use std::{thread, time::Duration};

use qslice_drain::CancelToken;

#[test]
fn a_cancel_from_another_thread_wakes_every_sleeper() {
    for _ in 0..200 {
        let cancel = CancelToken::new();
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    cancel.sleep(Duration::MAX);
                    assert!(cancel.is_cancelled());
                });
            }
            thread::yield_now();
            cancel.clone().cancel();
        });
    }
}

#[test]
fn a_cancel_reaches_children_and_never_parents() {
    let parent = CancelToken::new();
    let (first, second) = (parent.child(), parent.child());
    let grandchild = second.child().child();
    first.cancel();
    assert!(!parent.is_cancelled() && !second.is_cancelled() && !grandchild.is_cancelled());
    parent.cancel();
    assert!(second.is_cancelled() && grandchild.is_cancelled() && parent.child().is_cancelled());
}
