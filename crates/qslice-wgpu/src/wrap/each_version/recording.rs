//! What an encoder shares with its open pass.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{command::Command, context::Context, errors::Foreign};

pub(super) const LOCKED: &str = "Encoder is locked by a previously created render/compute pass. Before recording any new \
    commands, the pass must be ended.";
const ENDED: &str = "Encoding must not have ended";

#[derive(Debug)]
pub(super) struct Shared {
    pub(super) context: Arc<Context>,
    pub(super) recording: Mutex<Recording>,
}

#[derive(Debug, Default)]
pub(super) struct Recording {
    pub(super) commands: Vec<Command>,
    pub(super) has_open_pass: bool,
    pub(super) is_finished: bool,
    pub(super) debug_depth: u32,
    /// The first error that wgpu would not see in the commands.
    pub(super) refusal: Option<&'static str>,
}

/// A pass's hold on its encoder.
#[derive(Debug)]
pub(super) struct OpenPass {
    pub(super) shared: Arc<Shared>,
    pub(super) label: Option<String>,
    /// Whether it was begun while another was open.
    pub(super) is_nested: bool,
    pub(super) has_foreign_object: bool,
}

impl OpenPass {
    #[inline]
    pub(super) fn context(&self) -> &Arc<Context> {
        &self.shared.context
    }

    /// An error makes the encoder invalid.
    #[inline]
    pub(super) fn accept<T>(&mut self, outcome: Result<T, Foreign>) -> Option<T> {
        self.has_foreign_object |= outcome.is_err();
        outcome.ok()
    }

    /// As in wgpu, two errors are raised here, and all others when the encoder is finished.
    pub(super) fn end(&self, call: &str, pass: Command) {
        let mut recording = self.shared.recording.lock();
        let ended = recording.is_finished.then_some(ENDED);
        if let Some(cause) = ended.or(self.is_nested.then_some(LOCKED)) {
            drop(recording);
            let call = match self.label.as_deref() {
                None | Some("") => call.into(),
                Some(label) => format!("{call}, label = '{label}'"),
            };
            return self.context().refuse(&call, cause);
        }
        recording.has_open_pass = false;
        recording.commands.push(pass);
        if self.has_foreign_object {
            recording.refusal.get_or_insert(Foreign::CAUSE);
        }
    }
}
