//! Reading buffers back.

use std::{marker::PhantomData, ops::Range};

use bytemuck::Pod;
use qslice_drain::{Error, Fault, Readback};

use super::{
    AsyncJob, mapped,
    upload::check_range,
    wgpu::{self, BufferUsages},
};

/// A read that is on its way. It makes progress in its job's pumps.
#[derive(Debug)]
#[must_use = "poll it for the data"]
pub struct Ticket<T> {
    readback: Readback,
    /// `None` for a read of nothing.
    copy: Option<wgpu::Buffer>,
    item: PhantomData<fn() -> T>,
}

impl<T: Pod> Ticket<T> {
    /// The data, once all that was pushed before the read has succeeded. It never waits.
    ///
    /// # Errors
    /// If the job stopped or was dropped first, or [`Error::ReadLost`] if the device has been
    /// destroyed since.
    pub fn poll(&self) -> Result<Option<Vec<T>>, Error> {
        let done = self.readback.is_done()?;
        done.then(|| self.items().map_err(Error::ReadLost))
            .transpose()
    }

    fn items(&self) -> Result<Vec<T>, Fault> {
        let Some(copy) = &self.copy else {
            return Ok(Vec::new());
        };
        let bytes = mapped(|| copy.get_mapped_range(..))?;
        Ok(bytemuck::pod_collect_to_vec(&bytes))
    }
}

impl AsyncJob<'_> {
    /// See [`Job::read`](super::Job::read).
    pub async fn read<T: Pod>(&mut self, buffer: &wgpu::Buffer) -> Result<Vec<T>, Error> {
        self.read_range(buffer, 0..buffer.size()).await
    }

    /// See [`Job::read_range`](super::Job::read_range).
    pub async fn read_range<T: Pod>(
        &mut self,
        buffer: &wgpu::Buffer,
        bytes: Range<u64>,
    ) -> Result<Vec<T>, Error> {
        let ticket = self.begin_read(buffer, bytes).await?;
        self.drain().await?;
        let fault = match ticket.items() {
            Ok(items) => return Ok(items),
            Err(fault) => fault,
        };
        Err(self.inner.fail(fault).await)
    }

    pub(crate) async fn begin_read<T: Pod>(
        &mut self,
        buffer: &wgpu::Buffer,
        bytes: Range<u64>,
    ) -> Result<Ticket<T>, Error> {
        let size = check_range("read", buffer, BufferUsages::COPY_SRC, &bytes)?;
        let item = size_of::<T>() as u64;
        if size.checked_rem(item) != Some(0) {
            return Err(Error::Argument(format!(
                "can't read {size} bytes as items of {item} bytes"
            )));
        }
        let begun = self.inner.begin_read_back(|batch| {
            (size > 0).then(|| batch.attempt(|batch| batch.read(buffer, bytes.start, size)))?
        });
        let (copy, readback) = begun.await?;
        Ok(Ticket {
            readback,
            copy,
            item: PhantomData,
        })
    }
}

#[cfg(all(test, not(target_family = "wasm")))]
mod tests {
    use pollster::block_on;
    use qslice_drain::{CancelToken, Quantum};

    use super::super::Scheduler;
    use super::*;

    /// Only qslice holds the copy, so no program can make this map fail on a live device.
    #[test]
    fn a_failed_map_is_an_error_that_keeps_the_known_good_prefix() {
        let instance =
            wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        let Ok(adapter) = block_on(instance.request_adapter(&Default::default())) else {
            assert!(
                std::env::var_os("QSLICE_REQUIRE_GPU").is_none(),
                "wgpu found no adapter"
            );
            return eprintln!("SKIPPED: wgpu found no adapter");
        };
        let (device, queue) = block_on(adapter.request_device(&Default::default())).unwrap();
        let buffer = device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: 16,
            usage: BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        let mut scheduler = Scheduler::new(&device, &queue, "batch=1".parse().unwrap());
        let mut job = scheduler.job(&CancelToken::new());
        job.write_buffer(&buffer, 0, &[7_u32; 4]).unwrap();
        let ticket = block_on(job.0.begin_read::<u32>(&buffer, 0..16)).unwrap();
        ticket.copy.as_ref().unwrap().destroy();
        let error = job
            .encode(Quantum::new("later"), |_| panic!("encoded"))
            .unwrap_err();
        assert_eq!(ticket.poll(), Err(error.clone()));
        let Error::Failed(failure) = error else {
            panic!("{error}")
        };
        assert!(matches!(failure.fault, Fault::Memory(_)), "{failure}");
        assert_eq!(
            (
                failure.batch,
                failure.report.position.quanta(),
                failure.report.readbacks
            ),
            (None, 1, 0)
        );
        drop(job);
        assert_eq!(
            scheduler
                .job(&CancelToken::new())
                .read::<u32>(&buffer)
                .unwrap(),
            [7; 4]
        );
    }
}
