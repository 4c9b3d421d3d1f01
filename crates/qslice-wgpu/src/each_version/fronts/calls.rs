//! The calls that several types of job have. `$call!(self, …)` makes one on the [`WgpuJob`](super::WgpuJob), and waits for it in that type's way.

/// The pushes, each of which gives a `$position`.
macro_rules! pushes {
    ($call:ident, $position:ty $(, $async:tt)?) => {
        /// Pushes a quantum of dispatches. It shares a pass with its neighbours, so it must set
        /// its own pipeline and bindings.
        #[inline]
        pub $($async)? fn compute(
            &mut self,
            quantum: Quantum<'_>,
            encode: impl FnOnce(&mut wgpu::ComputePass<'_>),
        ) -> Result<$position, Error> {
            $call!(self, compute(quantum, encode))
        }

        /// Like [`compute`](Self::compute), with a closure that can fail. Its error is passed on,
        /// and stops the job as [`Error::Abandoned`] describes.
        #[inline]
        pub $($async)? fn try_compute<E: From<Error>>(
            &mut self,
            quantum: Quantum<'_>,
            encode: impl FnOnce(&mut wgpu::ComputePass<'_>) -> Result<(), E>,
        ) -> Result<$position, E> {
            $call!(self, try_compute(quantum, encode))
        }

        /// Pushes a quantum that takes the encoder: copies, or passes of its own. It counts as one of
        /// the 256 passes that a batch may hold, so on Metal give it no more than two.
        pub $($async)? fn encode(
            &mut self,
            quantum: Quantum<'_>,
            encode: impl FnOnce(&mut wgpu::CommandEncoder),
        ) -> Result<$position, Error> {
            $call!(self, encode(quantum, encode))
        }

        /// Like [`encode`](Self::encode), with a closure that can fail. Its error is passed on,
        /// and stops the job as [`Error::Abandoned`] describes.
        pub $($async)? fn try_encode<E: From<Error>>(
            &mut self,
            quantum: Quantum<'_>,
            encode: impl FnOnce(&mut wgpu::CommandEncoder) -> Result<(), E>,
        ) -> Result<$position, E> {
            $call!(self, try_encode(quantum, encode))
        }

        /// Pushes one dispatch of `workgroups`, and cuts it into slices if it is too long for the policy.
        ///
        /// `groups` come from [`Pipeline::bind_group`], in any order. A dispatch that is known to fit
        /// runs whole, with the original shader, and the first of each kind starts with small slices.
        /// Each slice has workgroups from all over the grid, so uneven cost doesn't matter.
        /// Its cost is taken to follow the quantum's work figure or, without one, its number of
        /// workgroups. It is a divisible quantum, unless its pipeline has a [refusal](Pipeline::refusal).
        ///
        /// # Errors
        /// [`Error::Argument`] if the device allows fewer workgroups in one dimension, or a group can't
        /// serve the rewritten shader.
        pub $($async)? fn dispatch(
            &mut self,
            quantum: Quantum<'_>,
            pipeline: &Pipeline,
            groups: &[&Bindings],
            workgroups: [u32; 3],
        ) -> Result<$position, Error> {
            $call!(self, dispatch(quantum, pipeline, groups, workgroups))
        }

        /// Like [`dispatch`](Self::dispatch), with the workgroups that `buffer` holds at `offset` when it runs.
        ///
        /// Nothing is read back, and the buffer needs only `INDIRECT`. To resume, it must hold the same numbers.
        pub $($async)? fn dispatch_indirect(
            &mut self,
            quantum: Quantum<'_>,
            pipeline: &Pipeline,
            groups: &[&Bindings],
            buffer: &wgpu::Buffer,
            offset: u64,
        ) -> Result<$position, Error> {
            $call!(self, dispatch_indirect(quantum, pipeline, groups, buffer, offset))
        }

        /// Pushes one render pass, and cuts it into slices if it is too long for the policy.
        ///
        /// Each pixel gets the same fragments in the same order. Only the last slice resolves. The first pass of each
        /// kind starts with small slices, and one that is known to fit runs whole. So does one with a
        /// [refusal](RecordedPass::refusal), and any on a device whose vertex shaders may write to storage.
        pub $($async)? fn render(&mut self, quantum: Quantum<'_>, pass: &RecordedPass) -> Result<$position, Error> {
            $call!(self, render(quantum, pass))
        }

        /// Pushes a copy or a clear as one quantum, and cuts it into slices if it is too long for the policy.
        pub $($async)? fn transfer(&mut self, transfer: &Transfer) -> Result<$position, Error> {
            $call!(self, transfer(transfer))
        }

        /// Pushes a divisible quantum, for a shader that is written to run in slices. For any other, see
        /// [`dispatch`](Self::dispatch).
        ///
        /// `encode` is called for slices that fit the policy, starting small. They come in order
        /// and cover the range exactly once. An item's result must not depend on where the cuts
        /// fall. See [`SliceUniform`](super::SliceUniform) for the shader's side.
        ///
        /// # Errors
        /// [`Error::Argument`] if the range ends past `u32::MAX`, which a shader couldn't count to.
        pub $($async)? fn compute_divisible(
            &mut self,
            quantum: Quantum<'_>,
            slices: Slices,
            encode: impl FnMut(&mut wgpu::ComputePass<'_>, &Slice<'_>),
        ) -> Result<$position, Error> {
            $call!(self, compute_divisible(quantum, slices, encode))
        }

        /// Pushes an upload that runs after all earlier quanta and before all later ones, unlike
        /// [`wgpu::Queue::write_buffer`]. It counts as one quantum of the kind `"write_buffer"`.
        ///
        /// # Errors
        /// [`Error::Argument`] unless the buffer has `COPY_DST` and room, and the offset and the
        /// data's size in bytes are multiples of 4.
        pub $($async)? fn write_buffer<T: NoUninit>(
            &mut self,
            buffer: &wgpu::Buffer,
            offset: u64,
            data: &[T],
        ) -> Result<$position, Error> {
            $call!(self, write_buffer(buffer, offset, data))
        }

        /// Pushes an ordered upload to a texture. The arguments are those of
        /// [`wgpu::Queue::write_texture`], so rows need no alignment. It counts as one quantum of
        /// the kind `"write_texture"`.
        ///
        /// # Errors
        /// [`Error::Argument`] unless the texture has `COPY_DST` and room, and the layout
        /// describes `size` texels within `data`.
        pub $($async)? fn write_texture(
            &mut self,
            texture: wgpu::TexelCopyTextureInfo<'_>,
            data: &[u8],
            layout: wgpu::TexelCopyBufferLayout,
            size: wgpu::Extent3d,
        ) -> Result<$position, Error> {
            $call!(self, write_texture(texture, data, layout, size))
        }
    };
}

/// The calls of a job that can wait.
macro_rules! waiting_calls {
    ($call:ident $(, $async:tt)?) => {
        /// Waits for all that was pushed, and reads a whole buffer. It needs `COPY_SRC`.
        ///
        /// A read is not a quantum, and has command buffers of its own. One of over 256 KiB is cut into
        /// slices that keep the bound, so a cancel can stop it. Other work on the queue may run between
        /// them. For a buffer that such work writes, copy it in one [`encode`](Self::encode) and read the copy.
        pub $($async)? fn read<T: Pod>(&mut self, buffer: &wgpu::Buffer) -> Result<Vec<T>, Error> {
            $call!(self, read(buffer))
        }

        /// Like [`read`](Self::read), for a range of bytes whose ends are multiples of 4.
        pub $($async)? fn read_range<T: Pod>(
            &mut self,
            buffer: &wgpu::Buffer,
            bytes: Range<u64>,
        ) -> Result<Vec<T>, Error> {
            $call!(self, read_range(buffer, bytes))
        }

        /// Pushes a command buffer that was finished elsewhere, as one quantum. It shares a submit
        /// with its neighbours.
        ///
        /// # Errors
        /// If the job has stopped. The error gives back this buffer, and any earlier ones that were
        /// accepted and never submitted. After a failure, those within the batch that failed may be gone.
        /// Dropping the future of an async job's call drops the buffer.
        pub $($async)? fn push_finished(
            &mut self,
            quantum: Quantum<'_>,
            buffer: wgpu::CommandBuffer,
        ) -> Result<Position, Refused> {
            $call!(self, push_finished(quantum, buffer))
        }
    };
}

/// The calls that never wait.
macro_rules! settings {
    () => {
        qslice_drain::job_methods!(settings: job.inner);

        /// Once another call has said that the job stopped, this gives back the finished command
        /// buffers that it never submitted, in order. To be able to ask, `drain` before `finish`.
        pub fn take_unsubmitted(&mut self) -> Vec<wgpu::CommandBuffer> {
            self.job.take_unsubmitted()
        }
    };
}

pub(super) use {pushes, settings, waiting_calls};
