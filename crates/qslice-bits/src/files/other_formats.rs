//! Names the formats that people have and that can't be read.

use super::error::Cause;

const CONVERT: &str = "save its tensors as .safetensors or .npz";
const UNPACK: &str = "unpack it first";
pub(super) const PYTORCH: Cause = Cause::OtherFormat("a PyTorch checkpoint (.pt)", CONVERT);

/// Each format's first bytes, or else its extensions.
const FORMATS: [(&[u8], &[&str], Cause); 9] = [
    (
        b"GGUF",
        &["gguf"],
        Cause::OtherFormat("a GGUF file", CONVERT),
    ),
    (b"\x80\x02\x8a\x0a", &["pt", "pth", "ckpt"], PYTORCH),
    (
        b"\x89HDF",
        &["h5", "hdf5"],
        Cause::OtherFormat("an HDF5 file", CONVERT),
    ),
    (b"", &["onnx"], Cause::OtherFormat("an ONNX model", CONVERT)),
    (
        b"\x80\x04\x95",
        &["pkl", "pickle"],
        Cause::OtherFormat("a Python pickle", CONVERT),
    ),
    (
        b"\x1f\x8b\x08",
        &["gz"],
        Cause::OtherFormat("a gzip file (.gz)", UNPACK),
    ),
    (
        b"\x28\xb5\x2f\xfd",
        &["zst"],
        Cause::OtherFormat("a Zstandard file", UNPACK),
    ),
    (
        b"\xfd7zXZ",
        &["xz"],
        Cause::OtherFormat("an xz file", UNPACK),
    ),
    (b"BZh", &["bz2"], Cause::OtherFormat("a bzip2 file", UNPACK)),
];

pub(super) fn by_signature(lead: &[u8]) -> Option<Cause> {
    let found = FORMATS
        .into_iter()
        .find(|(signature, ..)| !signature.is_empty() && lead.starts_with(signature));
    found.map(|(.., cause)| cause)
}

pub(super) fn by_extension(extension: &str) -> Option<Cause> {
    let found = FORMATS
        .into_iter()
        .find(|(_, extensions, _)| extensions.contains(&extension));
    found.map(|(.., cause)| cause)
}
