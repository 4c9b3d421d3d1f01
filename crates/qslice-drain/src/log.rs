//! Events for the `tracing` crate, which cost nothing without its feature.

/// Takes a level, such as `DEBUG`, and then the fields and the message as `tracing` does.
macro_rules! event {
    ($level:ident, $($rest:tt)+) => {
        #[cfg(feature = "tracing")]
        tracing::event!(target: "qslice", tracing::Level::$level, $($rest)+);
    };
}

pub(crate) use event;
