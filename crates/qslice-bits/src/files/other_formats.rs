//! Names the formats that people have and that can't be read.

use super::error::Cause;

const CONVERT: &str = "save its tensors as .safetensors or .npz";
const UNPACK: &str = "unpack it first";
const CHECKPOINT: &str = "a PyTorch checkpoint (.pt)";
pub(super) const PYTORCH: Cause = Cause::OtherFormat(CHECKPOINT, CONVERT);

/// Each format's first bytes, its extensions, its name, and what to do with such a file.
const FORMATS: [(&[u8], &[&str], &str, &str); 9] = [
    (b"GGUF", &["gguf"], "a GGUF file", CONVERT),
    (
        b"\x80\x02\x8a\x0a",
        &["pt", "pth", "ckpt"],
        CHECKPOINT,
        CONVERT,
    ),
    (b"\x89HDF", &["h5", "hdf5"], "an HDF5 file", CONVERT),
    (b"", &["onnx"], "an ONNX model", CONVERT),
    (
        b"\x80\x04\x95",
        &["pkl", "pickle"],
        "a Python pickle",
        CONVERT,
    ),
    (b"\x1f\x8b\x08", &["gz"], "a gzip file (.gz)", UNPACK),
    (b"\x28\xb5\x2f\xfd", &["zst"], "a Zstandard file", UNPACK),
    (b"\xfd7zXZ", &["xz"], "an xz file", UNPACK),
    (b"BZh", &["bz2"], "a bzip2 file", UNPACK),
];

fn find(matches: impl Fn(&[u8], &[&str]) -> bool) -> Option<Cause> {
    let (.., name, advice) = FORMATS.into_iter().find(|it| matches(it.0, it.1))?;
    Some(Cause::OtherFormat(name, advice))
}

pub(super) fn by_signature(lead: &[u8]) -> Option<Cause> {
    find(|signature, _| !signature.is_empty() && lead.starts_with(signature))
}

pub(super) fn by_extension(extension: &str) -> Cause {
    find(|_, extensions| extensions.contains(&extension)).unwrap_or(Cause::UnknownFormat)
}
