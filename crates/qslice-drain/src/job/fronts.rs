//! The methods that all types of job have in common.

/// Gives a type that holds an [`AsyncJob`](crate::AsyncJob) the methods that every job has. A queue's own job type
/// then adds only its pushes.
///
/// Use it in an `impl<'a>` block, with the path to that field:
///
/// - `job_methods!(settings: inner)` gives those that never wait.
/// - `job_methods!(async: inner)` gives the others as futures.
/// - `job_methods!(blocking with block_on: inner)` gives them as calls that block, through that function.
#[macro_export]
macro_rules! job_methods {
    (settings: $($job:tt).+) => {
        /// Goes on from where another job stopped. Push from the quantum with the index
        /// `position.quanta()`: if that one is divisible, its finished part is left out. Positions
        /// count on from there. It does nothing after the first push. If the offset lies past the end
        /// of that quantum's range, its push is refused.
        pub fn resume_at(mut self, position: $crate::Position) -> Self {
            self.$($job).+ = self.$($job).+.resume_at(position);
            self
        }

        /// Like [`resume_at`](Self::resume_at), for code that can't start in the middle. Push from the
        /// job's first quantum again: those before `position` return at once, and their closures are
        /// not called. A read among them is refused, since the data that it saw is gone, and so is
        /// a finish.
        pub fn skip_to(mut self, position: $crate::Position) -> Self {
            self.$($job).+ = self.$($job).+.skip_to(position);
            self
        }

        /// Calls `observer` for each drained batch, in order, from inside the job's own calls.
        pub fn on_progress(mut self, observer: impl FnMut(&$crate::Progress) + $crate::MaybeSend + 'a) -> Self {
            self.$($job).+ = self.$($job).+.on_progress(observer);
            self
        }

        /// Adds this job's quanta and their measured costs to `recording`, so that the simulator can
        /// replay them under other policies. It does nothing after the first push.
        pub fn with_recording(mut self, recording: &'a mut $crate::Recording) -> Self {
            self.$($job).+ = self.$($job).+.with_recording(recording);
            self
        }

        /// Says how many quanta the job has in all. That only feeds `Progress::total` and
        /// `Progress::time_left`.
        pub fn with_total(mut self, quanta: u64) -> Self {
            self.$($job).+ = self.$($job).+.with_total(quanta);
            self
        }

        /// Sets which other jobs of its scheduler this one goes ahead of.
        pub fn with_priority(mut self, priority: $crate::Priority) -> Self {
            self.$($job).+ = self.$($job).+.with_priority(priority);
            self
        }

        /// Lets `token` pause and resume the job. It replaces any earlier one.
        pub fn with_pause(mut self, token: &$crate::PauseToken) -> Self {
            self.$($job).+ = self.$($job).+.with_pause(token);
            self
        }

        /// Stops the job once this much time has passed, as a cancel would, with
        /// `Error::DeadlineExceeded`. The time runs on during a pause.
        pub fn with_deadline(mut self, from_now: std::time::Duration) -> Self {
            self.$($job).+ = self.$($job).+.with_deadline(from_now);
            self
        }

        /// The position after the last accepted quantum.
        pub fn position(&self) -> $crate::Position {
            self.$($job).+.position()
        }

        /// Whether all before `position` is submitted.
        pub fn is_submitted(&self, position: $crate::Position) -> bool {
            self.$($job).+.is_submitted(position)
        }

        /// Whether all before `position` is known to be done, so that its buffers can be reused.
        /// The job learns of completions inside its other calls, and always in a flush.
        pub fn is_done(&self, position: $crate::Position) -> bool {
            self.$($job).+.is_done(position)
        }

        /// The report so far.
        pub fn report(&self) -> $crate::Report {
            self.$($job).+.report()
        }
    };
    (async: $($job:tt).+) => {
        $crate::job_methods!(@waits [async] [] [await] $($job).+);
    };
    (blocking with $block:path: $($job:tt).+) => {
        $crate::job_methods!(@waits [] [$block] [] $($job).+);
    };
    (@waits [$($async:tt)?] [$($block:path)?] [$($await:tt)?] $($job:tt).+) => {
        /// Marks a place where the job may stop, for work that must not be left half done, such as
        /// a token of a model that updates its state in place. Mark one before the first push too.
        ///
        /// From the first one on, a cancel stops the job only at a stop point. If what is submitted ends
        /// at one, it stops there and drops later quanta. If not it runs on, which may take longer than
        /// the bound: see `Report::cancel_time`. A failure still stops the job where it happens.
        pub $($async)? fn stop_point(&mut self) -> Result<(), $crate::Error> {
            $($block)?(self.$($job).+.stop_point())$(.$await)?
        }

        /// Submits the open batch, and doesn't wait for it to run. It may wait for room.
        ///
        /// Call this before the thread goes off to other work, and before any direct submit, write,
        /// map or destroy, which would overtake the open batch.
        pub $($async)? fn flush(&mut self) -> Result<(), $crate::Error> {
            $($block)?(self.$($job).+.flush())$(.$await)?
        }

        /// Submits the open batch, and waits until all that was pushed is done.
        pub $($async)? fn drain(&mut self) -> Result<(), $crate::Error> {
            $($block)?(self.$($job).+.drain())$(.$await)?
        }

        /// Waits until all before `position` is done, so that its buffers can be reused.
        ///
        /// # Errors
        /// `Error::Argument` if `position` lies past the last push.
        pub $($async)? fn wait_for(&mut self, position: $crate::Position) -> Result<(), $crate::Error> {
            $($block)?(self.$($job).+.wait_for(position))$(.$await)?
        }

        /// Like [`wait_for`](Self::wait_for), for at most `timeout`. It says whether all before
        /// `position` is done. Either way the job goes on.
        pub $($async)? fn wait_timeout(&mut self, position: $crate::Position, timeout: std::time::Duration) -> Result<bool, $crate::Error> {
            $($block)?(self.$($job).+.wait_timeout(position, timeout))$(.$await)?
        }

        /// Runs the job to its end, and gives its report.
        ///
        /// # Errors
        /// If the job stops first. A cancel that comes after the last submit stops nothing.
        pub $($async)? fn finish(self) -> Result<$crate::Report, $crate::Error> {
            $($block)?(self.$($job).+.finish())$(.$await)?
        }
    };
}
