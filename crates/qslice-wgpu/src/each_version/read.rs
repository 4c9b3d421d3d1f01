//! Reading buffers back.
//!
//! A long read is cut into slices that keep the bound, each with a buffer of its own.

use std::{collections::VecDeque, marker::PhantomData, ops::Range};

use bytemuck::Pod;
use qslice_drain::{Error, Fault, Readback, Slices};

use super::{
    encoder::Encoder,
    job::WgpuJob,
    mapped,
    upload::check_range,
    wgpu::{self, BufferUsages},
};

/// A read is not cut finer than this. One that is no longer goes at once, with nothing to learn.
const GRANULE: u64 = 256 << 10;
/// The longest slice, as for uploads.
const LONGEST: u64 = 64 << 20;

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

/// Checks that `bytes` of `buffer` can be read as items of `T`, and gives their number.
fn check_read<T>(buffer: &wgpu::Buffer, bytes: &Range<u64>) -> Result<u64, Error> {
    let size = check_range("read", buffer, BufferUsages::COPY_SRC, bytes)?;
    let item = size_of::<T>() as u64;
    if size.checked_rem(item) != Some(0) {
        return Err(Error::Argument(format!(
            "can't read {size} bytes as items of {item} bytes"
        )));
    }
    Ok(size)
}

/// Gives the buffer that will hold the bytes, unless there are none or the batch has failed.
fn encode(batch: &mut Encoder, buffer: &wgpu::Buffer, bytes: Range<u64>) -> Option<wgpu::Buffer> {
    let size = bytes.end - bytes.start;
    (size > 0).then(|| batch.attempt(|batch| batch.read(buffer, bytes.start, size)))?
}

/// The system hands out zeroed pages as they are touched, so this takes no time.
fn zeroed<T: Pod>(bytes: u64) -> Result<Vec<T>, Error> {
    let len = usize::try_from(bytes / size_of::<T>() as u64).ok();
    let items = len.and_then(|len| bytemuck::allocation::try_zeroed_vec(len).ok());
    items.ok_or_else(|| Error::Argument(format!("the host has no memory for {bytes} bytes")))
}

impl WgpuJob<'_> {
    pub(crate) async fn read<T: Pod>(&mut self, buffer: &wgpu::Buffer) -> Result<Vec<T>, Error> {
        self.read_range(buffer, 0..buffer.size()).await
    }

    pub(crate) async fn read_range<T: Pod>(
        &mut self,
        buffer: &wgpu::Buffer,
        bytes: Range<u64>,
    ) -> Result<Vec<T>, Error> {
        let size = check_read::<T>(buffer, &bytes)?;
        if size > GRANULE {
            let mut items = zeroed(size)?;
            self.read_in_slices(buffer, bytes, bytemuck::cast_slice_mut(&mut items))
                .await?;
            return Ok(items);
        }
        let ticket = self.begin_read(buffer, bytes).await?;
        self.inner.drain().await?;
        let fault = match ticket.items() {
            Ok(items) => return Ok(items),
            Err(fault) => fault,
        };
        Err(self.inner.fail(fault).await)
    }

    async fn read_in_slices(
        &mut self,
        buffer: &wgpu::Buffer,
        bytes: Range<u64>,
        mut target: &mut [u8],
    ) -> Result<(), Error> {
        let slices = Slices::new(bytes).granularity(GRANULE);
        let (mut slices, mut begun) = (slices.max_granules(LONGEST / GRANULE), VecDeque::new());
        while !slices.remaining().is_empty() {
            let slice = |batch: &mut Encoder, bytes| encode(batch, buffer, bytes);
            begun.push_back(self.inner.begin_read_slice(&mut slices, slice).await?);
            if slices.remaining().is_empty() {
                self.inner.drain().await?;
            }
            while let Some((Some(copy), readback)) = begun.front()
                && readback.is_done()?
            {
                let (filled, rest) = target.split_at_mut(copy.size() as usize);
                self.copy_out(copy, filled).await?;
                target = rest;
                begun.pop_front();
            }
        }
        Ok(())
    }

    /// The host can take longer over a slice than the GPU did, so a cancel can stop it in between.
    async fn copy_out(&mut self, copy: &wgpu::Buffer, target: &mut [u8]) -> Result<(), Error> {
        let starts = (0..).step_by(GRANULE as usize);
        for (start, part) in starts.zip(target.chunks_mut(GRANULE as usize)) {
            if start > 0 {
                self.inner.check_in().await?;
            }
            let bytes = start..start + part.len() as u64;
            let copied =
                mapped(|| copy.get_mapped_range(bytes)).map(|it| part.copy_from_slice(&it));
            if let Err(fault) = copied {
                return Err(self.inner.fail(fault).await);
            }
        }
        Ok(())
    }

    /// Begins a read that is one copy, however long.
    pub(crate) async fn begin_read<T: Pod>(
        &mut self,
        buffer: &wgpu::Buffer,
        bytes: Range<u64>,
    ) -> Result<Ticket<T>, Error> {
        check_read::<T>(buffer, &bytes)?;
        let begun = self
            .inner
            .begin_read_back(|batch| encode(batch, buffer, bytes));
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

    use super::super::{Scheduler, testing};
    use super::*;

    /// Only qslice holds the copy, so no program can make this map fail on a live device.
    #[test]
    fn a_failed_map_is_an_error_that_keeps_the_known_good_prefix() {
        let Some((device, queue)) = testing::device() else {
            return;
        };
        let buffer = device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: 16,
            usage: BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        let mut scheduler = Scheduler::new(&device, &queue, "batch=1".parse().unwrap());
        let mut job = scheduler.job(&CancelToken::new());
        job.write_buffer(&buffer, 0, &[7_u32; 4]).unwrap();
        let ticket = block_on(job.job.begin_read::<u32>(&buffer, 0..16)).unwrap();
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
