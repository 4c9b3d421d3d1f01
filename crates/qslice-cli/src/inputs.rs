//! Reads an input file whole, within a limit.

use std::{fs, io::Read, path::Path};

use anyhow::{Context, Result, ensure};

pub(crate) const MOST_BYTES: u64 = 1 << 30;

/// Turns UTF-16 with a byte-order mark into UTF-8, and passes all else on as it is, without such a mark.
pub(crate) fn decoded(source: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source)
}

/// Reads a file that should be text. A directory, a device or a huge file is refused at once.
pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let size = fs::metadata(path)?.len();
    ensure!(
        size <= MOST_BYTES,
        "it has {size} bytes, and the limit is 1 GiB"
    );
    let mut bytes = Vec::with_capacity(size as usize);
    decoded(fs::File::open(path)?)
        .take(MOST_BYTES + 1)
        .read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MOST_BYTES,
        "it is longer than the limit of 1 GiB"
    );
    // A few signatures are plain letters, so only what isn't text is asked for its format.
    if let Some(format) =
        infer::get(&bytes).filter(|_| str::from_utf8(&bytes).is_err() || bytes.contains(&0))
    {
        let advice = if format.matcher_type() == infer::MatcherType::Archive {
            "unpack it"
        } else {
            "save it as text, such as CSV"
        };
        let (extension, name) = (format.extension(), format.mime_type());
        ensure!(
            format.matcher_type() == infer::MatcherType::Text,
            "it is a .{extension} file ({name}), and not text: {advice}"
        );
    }
    Ok(bytes)
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    String::from_utf8(read_bytes(path)?).context("can't read it as UTF-8 text: save it as that")
}
