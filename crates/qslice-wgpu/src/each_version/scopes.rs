//! Error scopes around qslice's own calls, so that their errors fail a batch and never reach the
//! program's handler.

use std::{
    fmt,
    pin::pin,
    task::{Context, Poll, Waker},
};

use qslice_drain::Fault;

use super::wgpu::{self, BufferUsages, ErrorFilter};
use crate::panics::caught;

/// The scopes of one command buffer. Natively each answers at once. A browser answers later.
#[derive(Default)]
pub(crate) struct Scopes {
    #[cfg(target_family = "wasm")]
    unanswered: Vec<std::pin::Pin<Box<dyn Future<Output = Option<wgpu::Error>>>>>,
}

impl Scopes {
    /// Error scopes belong to a thread and must nest, so `call` never runs a quantum's closure.
    /// A panic in it is taken for wgpu's own, which is how wgpu refuses some arguments.
    pub(crate) fn catching<T>(
        &mut self,
        device: &wgpu::Device,
        call: impl FnOnce() -> T,
    ) -> Result<T, Fault> {
        let memory = device.push_error_scope(ErrorFilter::OutOfMemory);
        let internal = device.push_error_scope(ErrorFilter::Internal);
        let validation = device.push_error_scope(ErrorFilter::Validation);
        let value = caught(call);
        let answers = [validation, internal, memory].map(wgpu::ErrorScopeGuard::pop);
        // A failed allocation makes all that follows it invalid, so it is the cause to name.
        let raised = answers
            .into_iter()
            .rev()
            .try_for_each(|answer| self.expect(answer));
        match (raised, value) {
            (Ok(()), Ok(value)) => Ok(value),
            (Err(fault), Ok(_)) => Err(fault),
            (Ok(()), Err(panic)) => Err(Fault::Invalid(format!("wgpu panicked: {panic}"))),
            (Err(fault), Err(panic)) => {
                let both = |error| format!("{error}\nThen wgpu panicked: {panic}");
                Err(match fault {
                    Fault::Memory(error) => Fault::Memory(both(error)),
                    fault => Fault::Invalid(both(message_of(fault))),
                })
            }
        }
    }

    #[cfg(not(target_family = "wasm"))]
    fn expect(&mut self, answer: impl Future<Output = Option<wgpu::Error>>) -> Result<(), Fault> {
        now_or_never(answer).flatten().map_or(Ok(()), fault_of)
    }

    #[cfg(target_family = "wasm")]
    fn expect(
        &mut self,
        answer: impl Future<Output = Option<wgpu::Error>> + 'static,
    ) -> Result<(), Fault> {
        self.unanswered.push(Box::pin(answer));
        Ok(())
    }

    /// The first error.
    #[cfg(target_family = "wasm")]
    pub(crate) async fn answers(self) -> Result<(), Fault> {
        for answer in self.unanswered {
            answer.await.map_or(Ok(()), fault_of)?;
        }
        Ok(())
    }

    /// Like [`catching`](Self::catching), and waits for a browser's answers.
    pub(crate) async fn checked<T>(
        device: &wgpu::Device,
        call: impl FnOnce() -> T,
    ) -> Result<T, Fault> {
        let mut scopes = Self::default();
        let value = scopes.catching(device, call);
        #[cfg(target_family = "wasm")]
        scopes.answers().await?;
        value
    }

    /// Creates a buffer of qslice's own. One for writing comes mapped.
    pub(crate) fn buffer(
        &mut self,
        device: &wgpu::Device,
        label: &str,
        size: u64,
        usage: BufferUsages,
    ) -> Result<wgpu::Buffer, Fault> {
        let descriptor = wgpu::BufferDescriptor {
            label: Some(label),
            size,
            usage,
            mapped_at_creation: usage.contains(BufferUsages::MAP_WRITE),
        };
        // A browser throws where it can't map a new buffer, and wgpu turns that into a panic.
        let most = device.limits().max_buffer_size;
        if cfg!(target_family = "wasm") && size > most {
            return Err(Fault::Memory(format!(
                "{label} needs {size} bytes, and the device allows {most} in a buffer"
            )));
        }
        self.catching(device, || device.create_buffer(&descriptor))
            .map_err(|fault| match fault {
                Fault::Invalid(message) => Fault::Memory(message),
                fault => fault,
            })
    }
}

/// A fault's text, less the words that would call an error of wgpu's invalid once more.
pub(super) fn message_of(fault: Fault) -> String {
    match fault {
        Fault::Invalid(message) => message,
        fault => fault.to_string(),
    }
}

fn fault_of(error: wgpu::Error) -> Result<(), Fault> {
    Err(match error {
        wgpu::Error::OutOfMemory { .. } => Fault::Memory(error.to_string()),
        error => Fault::Invalid(error.to_string().trim().to_owned()),
    })
}

impl fmt::Debug for Scopes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scopes").finish_non_exhaustive()
    }
}

/// Polls a future once.
#[inline]
pub(crate) fn now_or_never<T>(future: impl Future<Output = T>) -> Option<T> {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    }
}

#[cfg(all(test, not(target_family = "wasm")))]
mod tests {
    use super::{super::testing, *};

    #[test]
    fn a_panic_is_no_lost_device_and_keeps_its_message_beside_an_error() {
        let Some((device, _queue)) = testing::device() else {
            return;
        };
        let invalid = wgpu::BufferDescriptor {
            label: Some("without usage"),
            size: 4,
            usage: BufferUsages::empty(),
            mapped_at_creation: false,
        };
        for raises in [false, true] {
            let outcome = Scopes::default().catching::<()>(&device, || {
                raises.then(|| device.create_buffer(&invalid));
                panic!("planted");
            });
            let Err(Fault::Invalid(message)) = outcome else {
                panic!("{outcome:?}")
            };
            assert!(message.ends_with("wgpu panicked: planted"), "{message}");
            assert_eq!(message.contains("without usage"), raises, "{message}");
        }
    }
}
