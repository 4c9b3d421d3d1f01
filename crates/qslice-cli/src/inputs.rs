//! Reads an input file whole, within a limit.

use std::{fs, io::Read, path::Path};

use anyhow::{Context, Result, bail, ensure};
use infer::MatcherType;

/// Turns UTF-16 with a byte-order mark into UTF-8, and passes all else on as it is, without such a mark.
pub(crate) fn decoded(source: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source)
}

#[derive(Debug, thiserror::Error)]
#[error("it is {0}")]
pub(crate) struct NotText(String);

/// Reads a file that should be text. A directory, a device or a file of over `max_mib` MiB is refused at once.
pub(crate) fn read_bytes(path: &Path, max_mib: u64) -> Result<Vec<u8>> {
    let (size, most) = (fs::metadata(path)?.len(), max_mib << 20);
    ensure!(
        size <= most,
        "it has {size} bytes, and the limit is {max_mib} MiB"
    );
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size as usize)?;
    decoded(fs::File::open(path)?)
        .take(most + 1)
        .read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= most,
        "it is longer than the limit of {max_mib} MiB"
    );
    // A pipe's size isn't known, and UTF-16 changes its size.
    bytes.shrink_to_fit();
    // A few signatures are plain letters, so only what isn't text is asked for its format.
    let is_binary = || str::from_utf8(&bytes).is_err() || bytes.contains(&0);
    let format = infer::get(&bytes).filter(|it| it.matcher_type() != MatcherType::Text);
    if let Some(format) = format.filter(|_| is_binary()) {
        let advice = match format.matcher_type() {
            MatcherType::Archive => "unpack it",
            _ => "save it as text, such as CSV",
        };
        let (extension, name) = (format.extension(), format.mime_type());
        let what = format!("a .{extension} file ({name}), and not text: {advice}");
        bail!(NotText(what));
    }
    // No text has these control characters, and most binary formats soon do.
    ensure!(
        !bytes.iter().take(1024).any(|byte| (1..7).contains(byte)),
        NotText("a binary file, and not text".into())
    );
    Ok(bytes)
}

pub(crate) fn read_text(path: &Path, max_mib: u64) -> Result<String> {
    String::from_utf8(read_bytes(path, max_mib)?)
        .context("can't read it as UTF-8 text: save it as that")
}
