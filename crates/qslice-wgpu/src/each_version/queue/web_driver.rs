//! The scheduler's driver as a task of the browser's event loop.
//!
//! Completions keep the schedule going. Under a bound a timer only brings a submit forward, so a
//! background tab, whose timers are throttled, still gets its work done.

use std::{
    io,
    sync::Arc,
    task::{Wake, Waker},
    time::Duration,
};

use futures_channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use gloo_timers::callback::Timeout;
use qslice_drain::{Driver, Policy, SharedScheduler, WorkQueue};
use wasm_bindgen::{JsCast, JsValue, closure::Closure};
use web_sys::MessageChannel;

use super::WgpuQueue;

/// `setTimeout` takes 32 bits of milliseconds, and fires at once past that.
const LONGEST_TIMER: Duration = Duration::from_secs(86_400);
/// Round trips to the GPU process stand in for a timer, which may be throttled, while a batch is
/// held back and during an idle that is this short. A longer idle is left to the timer.
const SHORT_IDLE: Duration = Duration::from_millis(125);

#[derive(Clone, Copy)]
enum Event {
    /// A job has changed what is due.
    Woken,
    Completion,
    Timer,
    /// The event loop has had a turn.
    Message,
    /// It stands in for a completion while there is none to come.
    Echo,
}

#[derive(Clone)]
struct Events(UnboundedSender<Event>);

impl Events {
    fn send(&self, event: Event) {
        // It fails only once the driver is over.
        let _ = self.0.unbounded_send(event);
    }

    fn callback(&self, event: Event) -> impl Fn() + use<> {
        let events = self.clone();
        move || events.send(event)
    }
}

impl Wake for Events {
    fn wake(self: Arc<Self>) {
        self.send(Event::Woken);
    }
}

pub(crate) fn share(queue: WgpuQueue, policy: Policy) -> io::Result<SharedScheduler<WgpuQueue>> {
    super::check_is_webgpu(&queue.limits())?;
    let channel = MessageChannel::new()
        .map_err(|error| io::Error::other(format!("no MessageChannel: {error:?}")))?;
    let (scheduler, driver) = SharedScheduler::with_driver(queue.clone(), policy);
    let (sender, receiver) = unbounded();
    wasm_bindgen_futures::spawn_local(drive(driver, queue, channel, Events(sender), receiver));
    Ok(scheduler)
}

async fn drive(
    mut driver: Driver<WgpuQueue>,
    queue: WgpuQueue,
    channel: MessageChannel,
    events: Events,
    mut inbox: UnboundedReceiver<Event>,
) {
    queue.listen(events.callback(Event::Completion));
    let on_message = Closure::<dyn Fn()>::new(events.callback(Event::Message));
    channel
        .port1()
        .set_onmessage(Some(on_message.as_ref().unchecked_ref()));
    let waker = Waker::from(Arc::new(events.clone()));
    let mut timer: Option<(Duration, Timeout)> = None;
    let mut echoing = false;
    events.send(Event::Woken);
    while let Ok(event) = inbox.recv().await {
        match event {
            // A job that pauses must not get the thread straight back. Unlike a timer, a message
            // is never clamped or throttled.
            Event::Woken if channel.port2().post_message(&JsValue::NULL).is_ok() => continue,
            Event::Woken | Event::Message => {}
            Event::Echo => echoing = false,
            Event::Completion => drop(driver.wait(Duration::ZERO)),
            Event::Timer => {
                timer = None;
                driver.wait(Duration::ZERO);
            }
        }
        let Some(next) = driver.turn(&waker) else {
            break;
        };
        let next = next.min(queue.prompt_completions());
        let delay = || next.saturating_sub(queue.now()).min(LONGEST_TIMER);
        let idles_briefly = || queue.is_quiet_under_a_bound() && delay() <= SHORT_IDLE;
        if !echoing && (driver.is_holding_back() || idles_briefly()) {
            echoing = true;
            queue.echo(events.callback(Event::Echo));
        }
        if next < timer.as_ref().map_or(Duration::MAX, |(moment, _)| *moment) {
            let millis = delay().as_micros().div_ceil(1000) as u32;
            timer = Some((next, Timeout::new(millis, events.callback(Event::Timer))));
        }
    }
    channel.port1().set_onmessage(None);
    channel.port1().close();
}
