//! Reading buffers back.
//!
//! A long read is cut into slices that keep the bound, each with a buffer of its own.

use std::{collections::VecDeque, marker::PhantomData, ops::Range};

use bytemuck::Pod;
use qslice_drain::{Error, Fault, Position, Readback, Slices};

use super::{
    AsyncJob,
    encoder::Encoder,
    mapped,
    upload::check_range,
    wgpu::{self, BufferUsages},
};

/// A read is not cut finer than this. One that is no longer goes at once, with nothing to learn.
const GRANULE: u64 = 256 << 10;
/// The longest slice, as for uploads.
const LONGEST: u64 = 64 << 20;

/// One slice of a read.
#[derive(Debug)]
struct Part {
    readback: Readback,
    /// `None` for a read of nothing, and for one that has failed its job.
    copy: Option<wgpu::Buffer>,
}

impl Part {
    fn len(&self) -> u64 {
        self.copy.as_ref().map_or(0, wgpu::Buffer::size)
    }

    /// Fills the start of `target` with `bytes` of the slice, and gives the rest of `target`.
    fn copy_to<'t>(&self, bytes: Range<u64>, target: &'t mut [u8]) -> Result<&'t mut [u8], Fault> {
        let (filled, rest) = target.split_at_mut((bytes.end - bytes.start) as usize);
        if let Some(copy) = &self.copy {
            filled.copy_from_slice(&mapped(|| copy.get_mapped_range(bytes))?);
        }
        Ok(rest)
    }
}

/// A read of which some slices may have been begun.
#[derive(Debug)]
pub(crate) struct Reading {
    buffer: wgpu::Buffer,
    bytes: Range<u64>,
    /// Where the job stood when it began.
    position: Position,
    /// `None` once all are begun.
    slices: Option<Slices>,
    parts: VecDeque<Part>,
}

/// A read that is on its way. It makes progress in its job's pumps.
#[derive(Debug)]
#[must_use = "poll it for the data"]
pub struct Ticket<T> {
    parts: VecDeque<Part>,
    item: PhantomData<fn() -> T>,
}

impl<T: Pod> Ticket<T> {
    /// The data, once all that was pushed before the read has succeeded. It never waits for the
    /// GPU, but it copies all the data at once.
    ///
    /// # Errors
    /// If the job stopped or was dropped first, or [`Error::ReadLost`] if the device has been
    /// destroyed since.
    pub fn poll(&self) -> Result<Option<Vec<T>>, Error> {
        for part in &self.parts {
            if !part.readback.is_done()? {
                return Ok(None);
            }
        }
        let mut items = zeroed(self.parts.iter().map(Part::len).sum())?;
        let mut rest = bytemuck::cast_slice_mut(&mut items);
        for part in &self.parts {
            rest = part.copy_to(0..part.len(), rest).map_err(Error::ReadLost)?;
        }
        Ok(Some(items))
    }
}

/// The system hands out zeroed pages as they are touched, so this takes no time.
fn zeroed<T: Pod>(bytes: u64) -> Result<Vec<T>, Error> {
    let len = usize::try_from(bytes / size_of::<T>() as u64).ok();
    len.and_then(|len| bytemuck::allocation::try_zeroed_vec(len).ok())
        .ok_or_else(|| {
            Error::Argument(format!(
                "the host has no memory for a read of {bytes} bytes"
            ))
        })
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
        let mut reading = self.plan_read::<T>(buffer, bytes.clone())?;
        let mut items = zeroed(bytes.end - bytes.start)?;
        let mut rest = bytemuck::cast_slice_mut(&mut items);
        while reading.slices.is_some() {
            reading.begin_part(&mut self.inner).await?;
            if reading.slices.is_none() {
                self.drain().await?;
            }
            while let Some(part) = reading.take_done()? {
                rest = self.copy_out(&part, rest).await?;
            }
        }
        Ok(items)
    }

    /// The host can take longer over a slice than the GPU did, so a cancel can stop it in between.
    async fn copy_out<'t>(
        &mut self,
        part: &Part,
        mut target: &'t mut [u8],
    ) -> Result<&'t mut [u8], Error> {
        for start in (0..part.len()).step_by(GRANULE as usize) {
            if start > 0 {
                self.inner.check_in().await?;
            }
            target = match part.copy_to(start..part.len().min(start + GRANULE), target) {
                Ok(rest) => rest,
                Err(fault) => return Err(self.inner.fail(fault).await),
            };
        }
        Ok(target)
    }

    /// Begins a read. If the future is dropped, the same call goes on from the slices that it began.
    pub(crate) async fn begin_read<T: Pod>(
        &mut self,
        buffer: &wgpu::Buffer,
        bytes: Range<u64>,
    ) -> Result<Ticket<T>, Error> {
        let new = self.plan_read::<T>(buffer, bytes)?;
        let begun = self.reading.take().filter(|old| old.is_same(&new));
        let reading = self.reading.insert(begun.unwrap_or(new));
        while reading.slices.is_some() {
            reading.begin_part(&mut self.inner).await?;
        }
        let parts = std::mem::take(&mut reading.parts);
        self.reading = None;
        let item = PhantomData;
        Ok(Ticket { parts, item })
    }

    fn plan_read<T>(&self, buffer: &wgpu::Buffer, bytes: Range<u64>) -> Result<Reading, Error> {
        let size = check_range("read", buffer, BufferUsages::COPY_SRC, &bytes)?;
        let item = size_of::<T>() as u64;
        if size.checked_rem(item) != Some(0) {
            return Err(Error::Argument(format!(
                "can't read {size} bytes as items of {item} bytes"
            )));
        }
        let slices = Slices::new(bytes.clone()).granularity(GRANULE);
        Ok(Reading {
            buffer: buffer.clone(),
            bytes,
            position: self.position(),
            slices: Some(slices.max_granules(LONGEST / GRANULE)),
            parts: VecDeque::new(),
        })
    }
}

impl Reading {
    fn is_same(&self, other: &Self) -> bool {
        (&self.buffer, &self.bytes, self.position) == (&other.buffer, &other.bytes, other.position)
    }

    async fn begin_part(
        &mut self,
        job: &mut qslice_drain::AsyncJob<'_, super::queue::WgpuQueue>,
    ) -> Result<(), Error> {
        let encode = |batch: &mut Encoder, bytes: Range<u64>| {
            let size = bytes.end - bytes.start;
            (size > 0)
                .then(|| batch.attempt(|batch| batch.read(&self.buffer, bytes.start, size)))?
        };
        let is_long = self.bytes.end - self.bytes.start > GRANULE;
        let (copy, readback) = match &mut self.slices {
            Some(slices) if is_long => job.begin_read_slice(slices, encode).await?,
            _ => {
                let whole = |batch: &mut Encoder| encode(batch, self.bytes.clone());
                job.begin_read_back(whole).await?
            }
        };
        self.parts.push_back(Part { readback, copy });
        self.slices
            .take_if(|slices| !is_long || slices.remaining().is_empty());
        Ok(())
    }

    fn take_done(&mut self) -> Result<Option<Part>, Error> {
        let oldest = self.parts.front().map(|part| part.readback.is_done());
        let is_done = oldest.transpose()?.unwrap_or(false);
        Ok(is_done.then(|| self.parts.pop_front()).flatten())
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
        let ticket = block_on(job.0.begin_read::<u32>(&buffer, 0..16)).unwrap();
        ticket.parts[0].copy.as_ref().unwrap().destroy();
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
