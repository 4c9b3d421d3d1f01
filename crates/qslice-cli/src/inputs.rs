//! Reads an input file whole, within a limit.

use std::{fs, io::Read, path::Path};

use anyhow::{Context, Result, ensure};

const MOST_BYTES: u64 = 1 << 30;

/// Reads a file. A directory, a device or a huge file is refused at once.
pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let size = fs::metadata(path)?.len();
    ensure!(
        size <= MOST_BYTES,
        "it has {size} bytes, and the limit is 1 GiB"
    );
    let mut bytes = Vec::with_capacity(size as usize);
    fs::File::open(path)?
        .take(MOST_BYTES + 1)
        .read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MOST_BYTES,
        "it is longer than the limit of 1 GiB"
    );
    Ok(bytes)
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    String::from_utf8(read_bytes(path)?).context("can't read it as UTF-8 text: save it as that")
}
