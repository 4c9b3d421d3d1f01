/// The methods that both schedulers have, for a type with the fields `inner` and `context`.
macro_rules! scheduler_methods {
    () => {
        /// Gives each compute quantum a pass of its own. That is slower, and turns a quantum that
        /// leans on its neighbour's pipeline or bindings into a validation error under any policy.
        #[must_use]
        pub fn isolating(mut self) -> Self {
            self.context.isolating = true;
            self
        }

        /// How long one command buffer may run before it fails with
        /// [`Fault::TimedOut`](qslice_drain::Fault::TimedOut). The default is 60 s.
        #[must_use]
        pub fn with_wait_limit(mut self, limit: Duration) -> Self {
            self.inner = self.inner.with_wait_limit(limit);
            self
        }

        /// Records a timeline of every command buffer, as with a `qslice_trace::Recorder`. The GPU's
        /// own times need [`wgpu::Features::TIMESTAMP_QUERY`].
        #[must_use]
        pub fn with_tracer(mut self, tracer: impl Tracer) -> Self {
            self.inner = self.inner.with_tracer(tracer);
            self
        }

        /// The uniform through which a shader reads the bounds of its slice.
        pub fn slice_uniform(&self) -> &SliceUniform {
            self.context.slice_uniform()
        }

        /// What it has learned of each kind's cost, as text for [`load_costs`](Self::load_costs) in a
        /// later process. Only a policy with a bound learns costs.
        pub fn save_costs(&self) -> String {
            self.inner.save_costs()
        }

        /// Its policy.
        pub fn policy(&self) -> Policy {
            self.inner.policy()
        }
    };
}

pub(super) use scheduler_methods;
