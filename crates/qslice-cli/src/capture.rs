//! Takes in a command's output without holding the command up.

use std::{
    fs::File,
    hash::{BuildHasher, RandomState},
    io::{self, PipeReader, PipeWriter, Read, Seek, Write},
    thread::{self, JoinHandle},
};

use anyhow::{Result, anyhow, ensure};
use qslice_bits::Digest;
use sha2::{Digest as _, Sha256};

/// How much of the end of an output is kept in memory.
const TAIL_BYTES: usize = 1 << 20;
/// How much of an output can be compared.
const MAX_BYTES: u64 = 4 << 30;
const CHUNK_BYTES: usize = 1 << 16;

/// Reads a pipe on a thread of its own.
///
/// A daemon that the command has started may hold the pipe open for ever, so its end can't be waited for.
/// Once the command has ended, a random marker is written to the pipe, and all before that is the output.
pub(crate) struct Capture {
    writer: PipeWriter,
    marker: Vec<u8>,
    reader: JoinHandle<Result<Captured>>,
}

pub(crate) struct Captured {
    /// At least the last mebibyte.
    tail: Vec<u8>,
    /// All of it, if that was asked for. Hashing is slower than many commands write, so it is left for later.
    whole: Option<File>,
}

impl Capture {
    /// Starts to read, and also gives the end of the pipe that the command gets.
    pub(crate) fn new(keeps_whole: bool) -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        let marker = [0, 1].map(|_| RandomState::new().hash_one(0).to_le_bytes());
        let marker = marker.concat();
        let captured = Captured {
            tail: Vec::new(),
            whole: keeps_whole.then(tempfile::tempfile).transpose()?,
        };
        let reader = thread::spawn({
            let marker = marker.clone();
            move || captured.read_until(reader, &marker)
        });
        let theirs = writer.try_clone()?;
        let capture = Self {
            writer,
            marker,
            reader,
        };
        Ok((capture, theirs))
    }

    /// Gives the output, once the command has ended.
    pub(crate) fn finish(mut self) -> Result<Captured> {
        // This fails only if the reader has, and that error is the one to give.
        let _ = self.writer.write_all(&self.marker);
        self.reader
            .join()
            .map_err(|_| anyhow!("its output could not be read"))?
    }
}

impl Captured {
    fn read_until(mut self, mut pipe: PipeReader, marker: &[u8]) -> Result<Self> {
        let (mut chunk, mut total) = (vec![0; CHUNK_BYTES], 0);
        loop {
            let len = pipe.read(&mut chunk)?;
            let searched = self.tail.len().saturating_sub(marker.len());
            ensure!(len > 0, "its output broke off");
            total += len as u64;
            self.tail.extend(&chunk[..len]);
            if let Some(file) = &mut self.whole {
                ensure!(
                    total <= MAX_BYTES,
                    "it printed more than the 4 GiB that can be compared"
                );
                file.write_all(&chunk[..len])?;
            }
            if let Some(offset) = memchr::memmem::find(&self.tail[searched..], marker) {
                let extra = self.tail.drain(searched + offset..).len();
                if let Some(file) = &self.whole {
                    file.set_len(total - extra as u64)?;
                }
                return Ok(self);
            }
            if self.tail.len() > 4 * TAIL_BYTES {
                self.tail.drain(..self.tail.len() - TAIL_BYTES);
            }
        }
    }

    pub(crate) fn tail(&self) -> String {
        String::from_utf8_lossy(&self.tail).into_owned()
    }

    /// `None` unless the whole was kept.
    pub(crate) fn sha256(self) -> io::Result<Option<Digest>> {
        let Some(mut file) = self.whole else {
            return Ok(None);
        };
        let (mut digest, mut chunk) = (Sha256::new(), vec![0; CHUNK_BYTES]);
        file.rewind()?;
        while let len @ 1.. = file.read(&mut chunk)? {
            digest.update(&chunk[..len]);
        }
        Ok(Some(<[u8; 32]>::from(digest.finalize()).into()))
    }
}
