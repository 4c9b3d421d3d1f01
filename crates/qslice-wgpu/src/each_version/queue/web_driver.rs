//! Gives the scheduler's event loop the browser's timers, tasks and promises.

use std::{
    io,
    sync::Arc,
    task::{Wake, Waker},
    time::Duration,
};

use futures_channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use gloo_timers::callback::Timeout;
use qslice_drain::{Event, EventLoop, Policy, SharedScheduler};
use wasm_bindgen::{JsCast, JsValue, closure::Closure};
use web_sys::MessageChannel;

use super::WgpuQueue;

/// `None` stands for a call of the waker, which is not a task of its own yet.
#[derive(Clone)]
struct Events(UnboundedSender<Option<Event>>);

impl Events {
    fn send(&self, event: Option<Event>) {
        // It fails only once the driver is over.
        let _ = self.0.unbounded_send(event);
    }

    fn callback(&self, event: Event) -> impl Fn() + use<> {
        let events = self.clone();
        move || events.send(Some(event))
    }
}

impl Wake for Events {
    fn wake(self: Arc<Self>) {
        self.send(None);
    }
}

pub(crate) fn share(queue: WgpuQueue, policy: Policy) -> io::Result<SharedScheduler<WgpuQueue>> {
    super::check_is_webgpu(&queue.limits())?;
    let channel = MessageChannel::new()
        .map_err(|error| io::Error::other(format!("no MessageChannel: {error:?}")))?;
    let (scheduler, driver) = SharedScheduler::with_driver(queue.clone(), policy);
    let (sender, receiver) = unbounded();
    wasm_bindgen_futures::spawn_local(drive(
        EventLoop::new(driver),
        queue,
        channel,
        Events(sender),
        receiver,
    ));
    Ok(scheduler)
}

async fn drive(
    mut driver: EventLoop<WgpuQueue>,
    queue: WgpuQueue,
    channel: MessageChannel,
    events: Events,
    mut inbox: UnboundedReceiver<Option<Event>>,
) {
    queue.listen(events.callback(Event::Completion));
    let on_message = Closure::<dyn Fn()>::new(events.callback(Event::Woken));
    channel
        .port1()
        .set_onmessage(Some(on_message.as_ref().unchecked_ref()));
    let waker = Waker::from(Arc::new(events.clone()));
    let mut timer = None;
    events.send(None);
    while let Ok(event) = inbox.recv().await {
        // Unlike a timer, a message is never clamped or throttled.
        if event.is_none() && channel.port2().post_message(&JsValue::NULL).is_ok() {
            continue;
        }
        let Some(requests) = driver.handle(event.unwrap_or(Event::Woken), &waker) else {
            break;
        };
        if requests.empty_submit {
            queue.submit_nothing();
        }
        if requests.echo {
            queue.echo(events.callback(Event::Echo));
        }
        if let Some(length) = requests.timer {
            let millis = length.as_micros().div_ceil(1000) as u32;
            timer = (length < Duration::MAX)
                .then(|| Timeout::new(millis, events.callback(Event::Timer)));
        }
    }
    drop(timer);
    channel.port1().set_onmessage(None);
    channel.port1().close();
}
