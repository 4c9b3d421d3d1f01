//! The header of a `.safetensors` file.
//!
//! `SafeTensors::read_metadata` wants the whole file in memory. Deserialising
//! `Metadata` makes the same checks of shapes and offsets from the header alone.

use std::io::{BufReader, Read};

use safetensors::tensor::{Dtype as Stored, Metadata, TensorInfo};

use super::{
    Dtype, Error,
    error::{Cause, check_count, check_header, check_length},
    tensor::Tensor,
};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// Whether a file's first bytes are a header's length and the start of its JSON.
pub(super) fn starts(lead: &[u8]) -> bool {
    matches!(lead.split_first_chunk(), Some((&len, [b'{', ..])) if u64::from_le_bytes(len) <= MAX_HEADER_BYTES)
}

/// Lists the tensors of a file of `len` bytes, in the order in which they lie.
pub(super) fn read(file: impl Read, len: u64) -> Result<Vec<Tensor>, Error> {
    let (metadata, start) = read_metadata(file, len)?;
    let infos = metadata.tensors();
    check_count(infos.len())?;
    let mut infos: Vec<_> = infos.into_iter().collect();
    // Empty tensors can share their offsets.
    infos.sort_by(|a, b| (a.1.data_offsets, &a.0).cmp(&(b.1.data_offsets, &b.0)));
    infos
        .into_iter()
        .map(|(name, info)| {
            let mut tensor =
                tensor(info, start).map_err(|cause| Error::from(cause).in_tensor(Some(&name)))?;
            tensor.name = Some(name);
            Ok(tensor)
        })
        .collect()
}

fn read_metadata(mut file: impl Read, len: u64) -> Result<(Metadata, u64), Cause> {
    let mut json_len = [0; 8];
    file.read_exact(&mut json_len)?;
    let (json_len, held) = (u64::from_le_bytes(json_len), len.saturating_sub(8));
    check_header(json_len, held, MAX_HEADER_BYTES)?;
    let metadata: Metadata = serde_json::from_reader(BufReader::new(file.take(json_len)))?;
    check_length(metadata.data_len() as u64, held - json_len)?;
    Ok((metadata, 8 + json_len))
}

fn tensor(info: &TensorInfo, start: u64) -> Result<Tensor, Cause> {
    let dtype = match info.dtype {
        Stored::BOOL => Dtype::Bool,
        Stored::U8 => Dtype::U8,
        Stored::U16 => Dtype::U16,
        Stored::U32 => Dtype::U32,
        Stored::U64 => Dtype::U64,
        Stored::I8 => Dtype::I8,
        Stored::I16 => Dtype::I16,
        Stored::I32 => Dtype::I32,
        Stored::I64 => Dtype::I64,
        Stored::F16 => Dtype::F16,
        Stored::BF16 => Dtype::Bf16,
        Stored::F32 => Dtype::F32,
        Stored::F64 => Dtype::F64,
        Stored::C64 => Dtype::C64,
        Stored::F8_E4M3 => Dtype::F8E4M3,
        Stored::F8_E5M2 => Dtype::F8E5M2,
        Stored::F8_E4M3FNUZ => Dtype::F8E4M3Fnuz,
        Stored::F8_E5M2FNUZ => Dtype::F8E5M2Fnuz,
        Stored::F8_E8M0 => Dtype::F8E8M0,
        other => return Err(Cause::Unsupported(format!("{other:?}"))),
    };
    let shape = info.shape.iter().map(|&length| length as u64).collect();
    Tensor::shaped(dtype, shape, start + info.data_offsets.0 as u64)
}
