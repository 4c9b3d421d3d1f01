use std::fmt;

use parking_lot::Mutex;
use qslice_drain::{Error, Fault};

use super::{
    errors::{Errors, catching},
    wgpu::{self, DeviceLostReason, custom::BoxDeviceLostCallback},
};

/// The loss of a wrapped device: that of the real one, or the failure of its job.
#[derive(Default)]
pub(super) struct Loss {
    callback: Mutex<Option<BoxDeviceLostCallback>>,
    cause: Mutex<Option<(DeviceLostReason, String)>>,
    /// An error that replay has met, until it is raised.
    error: Mutex<Option<wgpu::Error>>,
}

impl Loss {
    pub(super) fn set_callback(&self, callback: BoxDeviceLostCallback) {
        let _replaced = self.callback.lock().replace(callback);
    }

    /// The real device has one callback, which stays the program's. A lost device is told by its silence:
    /// it raises no error for an invalid call.
    pub(super) fn check_real(&self, real: &wgpu::Device) {
        if self.callback.lock().is_none() {
            return;
        }
        let invalid = wgpu::BufferDescriptor {
            label: None,
            size: 0,
            usage: wgpu::BufferUsages::empty(),
            mapped_at_creation: false,
        };
        if catching(real, || real.create_buffer(&invalid)).1.is_none() {
            let cause = (
                DeviceLostReason::Unknown,
                "the real device was lost or destroyed".into(),
            );
            self.cause.lock().get_or_insert(cause);
        }
    }

    /// Tells the program of the loss, once, if there is one.
    pub(super) fn report(&self, errors: &Errors) {
        let Some((reason, message)) = self.cause.lock().clone() else {
            return;
        };
        let (error, callback) = (self.error.lock().take(), self.callback.lock().take());
        if let Some(error) = error {
            errors.raise(error);
        }
        if let Some(callback) = callback {
            callback(reason, message);
        }
    }

    pub(super) fn destroyed(&self) {
        self.cause
            .lock()
            .get_or_insert((DeviceLostReason::Destroyed, String::new()));
    }

    pub(super) fn failed(&self, error: &Error) {
        let description = format!("qslice stopped the wrapped device: {error}");
        let mut cause = self.cause.lock();
        let source = Box::new(error.clone());
        *self.error.lock() = match error {
            _ if cause.is_some() => None,
            Error::Cancelled(_) => None,
            Error::Failed(failure) if matches!(failure.fault, Fault::Lost(_)) => None,
            Error::Failed(failure) if matches!(failure.fault, Fault::Memory(_)) => {
                Some(wgpu::Error::OutOfMemory { source })
            }
            _ => Some(wgpu::Error::Internal {
                source,
                description: description.clone(),
            }),
        };
        cause.get_or_insert((DeviceLostReason::Unknown, description));
    }
}

impl fmt::Debug for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loss")
            .field("cause", &self.cause)
            .finish_non_exhaustive()
    }
}
