//! The members of a `.npz` archive.

use std::{
    collections::HashSet,
    fs::File,
    io::{BufReader, Read, Seek, SeekFrom},
};

use zip::{CompressionMethod, ZipArchive, read::ZipFile};

use super::{
    Dtype, Error,
    error::{Cause, check_count},
    npy,
    tensor::Tensor,
};

pub(super) type Archive = ZipArchive<BufReader<File>>;

pub(super) const MEMBER_MAGIC: &[u8] = b"PK\x03\x04";
const END_MAGIC: &[u8] = b"PK\x05\x06";

/// The end record's fixed part.
const END_BYTES: usize = 22;

/// The end record and the longest comment that may follow it.
const MAX_END_BYTES: u64 = END_BYTES as u64 + u16::MAX as u64;

/// At best, deflate spends two bits on a run of 258 bytes.
const MAX_DEFLATE_RATIO: u64 = 1032;

pub(super) fn open(mut file: File, len: u64) -> Result<Archive, Cause> {
    // `zip` would search the whole of a truncated archive for its end.
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(len.saturating_sub(MAX_END_BYTES)))?;
    file.read_to_end(&mut tail)?;
    if !tail
        .windows(END_BYTES)
        .any(|bytes| bytes.starts_with(END_MAGIC))
    {
        return Err(Cause::NoDirectory);
    }
    let archive = ZipArchive::new(BufReader::new(file))?;
    check_count(archive.len())?;
    if archive.file_names().any(|name| name.ends_with("/data.pkl")) {
        return Err(super::other_formats::PYTORCH);
    }
    Ok(archive)
}

/// Reads the header of each member of an archive of `len` bytes.
pub(super) fn read(
    archive: &mut Archive,
    len: u64,
    opaque: Option<Dtype>,
) -> Result<Vec<Tensor>, Error> {
    let (mut tensors, mut names) = (Vec::new(), HashSet::new());
    for index in 0..archive.len() {
        let member = archive.by_index(index).map_err(Cause::Zip)?;
        if member.is_dir() {
            continue;
        }
        let name = member.name();
        let name = name.strip_suffix(".npy").unwrap_or(name).to_owned();
        let tensor = if names.insert(name.clone()) {
            read_member(member, len, opaque)
        } else {
            Err(Cause::Duplicate)
        };
        let mut tensor = tensor.map_err(|cause| Error::from(cause).in_tensor(Some(&name)))?;
        tensor.name = Some(name);
        tensor.member = index;
        tensors.push(tensor);
    }
    Ok(tensors)
}

fn read_member(
    member: ZipFile<'_, impl Read>,
    archive_len: u64,
    opaque: Option<Dtype>,
) -> Result<Tensor, Cause> {
    let (size, packed) = (member.size(), member.compressed_size());
    let possible = match member.compression() {
        CompressionMethod::Stored => size == packed,
        _ => size <= packed.saturating_mul(MAX_DEFLATE_RATIO),
    };
    if !possible || packed > archive_len {
        return Err(Cause::WrongSize);
    }
    npy::read(member, size, opaque)
}
