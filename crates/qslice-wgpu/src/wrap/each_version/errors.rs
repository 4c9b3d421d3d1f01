//! A wrapped device's error scopes and handler.
//!
//! They are its own, so that libraries that share a real device don't get each other's errors.

use std::{
    collections::HashMap,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, ThreadId},
};

use parking_lot::Mutex;

use super::{
    on_wgpu::scopes::now_or_never,
    wgpu::{self, Error, ErrorFilter, UncapturedErrorHandler},
};

/// Its filter, and the first error that it has caught.
type Scope = (ErrorFilter, Option<Error>);

#[derive(Default)]
pub(super) struct Errors {
    scopes: Mutex<HashMap<ThreadId, Vec<Scope>>>,
    pub(super) handler: Mutex<Option<Arc<dyn UncapturedErrorHandler>>>,
    is_silent: AtomicBool,
}

impl Errors {
    /// A destroyed device raises no errors.
    pub(super) fn silence(&self) {
        self.is_silent.store(true, Relaxed);
    }

    pub(super) fn push_scope(&self, filter: ErrorFilter) -> u32 {
        let mut scopes = self.scopes.lock();
        let stack = scopes.entry(thread::current().id()).or_default();
        stack.push((filter, None));
        stack.len() as u32 - 1
    }

    pub(super) fn pop_scope(&self, index: u32) -> Option<Error> {
        let (mut scopes, id) = (self.scopes.lock(), thread::current().id());
        let mut stack = scopes.remove(&id)?;
        let (_, error) = stack.pop()?;
        assert!(
            stack.len() == index as usize || thread::panicking(),
            "Mismatched pop_error_scope call: error scopes must be popped in reverse order."
        );
        if !stack.is_empty() {
            scopes.insert(id, stack);
        }
        error
    }

    /// Makes a call to the real device, raises its error here, and says whether there was none.
    pub(super) fn forward<T>(&self, real: &wgpu::Device, call: impl FnOnce() -> T) -> (T, bool) {
        let (value, error) = catching(real, call);
        (value, error.map(|error| self.raise(error)).is_none())
    }

    /// Like wgpu, it panics if there is neither a scope nor a handler.
    pub(super) fn raise(&self, error: Error) {
        if let Some(error) = self.offer(error) {
            panic!("wgpu error: {error}\n");
        }
    }

    /// Gives the error back if there is neither a scope nor a handler.
    pub(super) fn offer(&self, error: Error) -> Option<Error> {
        if self.is_silent.load(Relaxed) {
            return None;
        }
        let filter = match error {
            Error::OutOfMemory { .. } => ErrorFilter::OutOfMemory,
            Error::Validation { .. } => ErrorFilter::Validation,
            Error::Internal { .. } => ErrorFilter::Internal,
        };
        if let Some(stack) = self.scopes.lock().get_mut(&thread::current().id())
            && let Some((_, first)) = stack.iter_mut().rfind(|scope| scope.0 == filter)
        {
            first.get_or_insert(error);
            return None;
        }
        let Some(handler) = self.handler.lock().clone() else {
            return Some(error);
        };
        handler(error);
        None
    }
}

impl fmt::Debug for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Errors").finish_non_exhaustive()
    }
}

/// Makes calls to the real device, and gives their first error.
pub(super) fn catching<T>(device: &wgpu::Device, call: impl FnOnce() -> T) -> (T, Option<Error>) {
    let memory = device.push_error_scope(ErrorFilter::OutOfMemory);
    let internal = device.push_error_scope(ErrorFilter::Internal);
    let validation = device.push_error_scope(ErrorFilter::Validation);
    let value = call();
    let [validation, internal, memory] = [validation, internal, memory].map(pop);
    (value, memory.or(internal).or(validation))
}

/// Natively a scope answers at once.
#[inline]
pub(super) fn pop(scope: wgpu::ErrorScopeGuard) -> Option<Error> {
    now_or_never(scope.pop()).flatten()
}

/// A validation error, laid out as wgpu's are.
pub(super) fn invalid(call: &str, cause: &str) -> Error {
    Error::Validation {
        source: cause.into(),
        description: format!("Validation Error\n\nCaused by:\n  In {call}\n    {cause}\n"),
    }
}

/// An object that this wrapped device didn't make, so that it can't know who else uses it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Foreign;

impl Foreign {
    pub(super) const CAUSE: &str = "an object is invalid, or was not made by this wrapped device. Create it on the \
        wrapped device, and use qslice's `real_buffer` or `real_texture` to show it on the real one";
}
