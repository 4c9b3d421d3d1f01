//! The header of a `.npy` file.
//!
//! `npyz::NpyHeader` allocates whatever length a file claims and multiplies the
//! shape unchecked, so this calls the two parsers that it is made of.

use std::io::Read;

use npyz::{Endianness, TypeChar, TypeStr};
use py_literal::Value;

use super::{
    Dtype,
    error::{Cause, check_header, check_length},
    tensor::Tensor,
};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

/// The most that version 1 can express. Only structured types need more.
const MAX_HEADER_BYTES: u64 = u16::MAX as u64;

/// The dictionary, the shape and a unit of time. Only structured types need
/// more, and the parser's time is exponential in their nesting.
const MAX_BRACKETS: usize = 3;

/// Reads the header of a file of `len` bytes. `opaque` is the type of elements
/// for which the header gives only a size.
pub(super) fn read(mut file: impl Read, len: u64, opaque: Option<Dtype>) -> Result<Tensor, Cause> {
    let mut lead = [0; 8];
    file.read_exact(&mut lead)?;
    let width = match lead.strip_prefix(MAGIC) {
        Some([1, 0]) => 2,
        Some([2 | 3, 0]) => 4,
        Some(_) => return Err(Cause::Npy("its version is not 1.0, 2.0 or 3.0")),
        None => return Err(Cause::Npy("it doesn't start with NumPy's signature")),
    };
    let mut text_len = [0; 8];
    file.read_exact(&mut text_len[..width])?;
    let (start, text_len) = (8 + width as u64, u64::from_le_bytes(text_len));
    check_header(text_len, len.saturating_sub(start), MAX_HEADER_BYTES)?;
    let mut text = vec![0; text_len as usize];
    file.read_exact(&mut text)?;

    let tensor = parse(&String::from_utf8_lossy(&text), start + text_len, opaque)?;
    check_length(tensor.bytes(), len.saturating_sub(tensor.offset))?;
    Ok(tensor)
}

fn parse(text: &str, offset: u64, opaque: Option<Dtype>) -> Result<Tensor, Cause> {
    if text.matches(['{', '(', '[']).count() > MAX_BRACKETS {
        return Err(Cause::Structured);
    }
    // Python 2 wrote a long integer as `3L`.
    let text = text.trim().replace("L,", ",").replace("L)", ")");
    let Ok(Value::Dict(fields)) = text.parse() else {
        return Err(Cause::Npy("it is not a Python dictionary"));
    };
    let field = |name: &str| {
        let named = |(key, _): &&(Value, Value)| key.as_string().is_some_and(|key| key == name);
        fields.iter().rfind(named).map(|(_, value)| value)
    };

    let descr = field("descr").and_then(Value::as_string);
    let (dtype, order) = dtype(descr.ok_or(Cause::Npy("it names no dtype"))?, opaque)?;
    let length = |axis: &Value| u64::try_from(axis.as_integer()?).ok();
    let shape: Vec<_> = field("shape")
        .and_then(|shape| shape.as_tuple()?.iter().map(length).collect())
        .ok_or(Cause::Npy("its shape is not a tuple of 64-bit lengths"))?;
    let fortran = field("fortran_order")
        .and_then(Value::as_boolean)
        .ok_or(Cause::Npy("it gives no memory order"))?;

    let long_axes = shape.iter().filter(|&&length| length > 1).count();
    let mut tensor = Tensor::shaped(dtype, shape, offset)?;
    tensor.big_endian = order == Endianness::Big;
    // Otherwise the two orders coincide, and the tensor can be streamed.
    tensor.fortran = fortran && long_axes > 1 && tensor.elements > 0;
    Ok(tensor)
}

fn dtype(descr: &str, opaque: Option<Dtype>) -> Result<(Dtype, Endianness), Cause> {
    let unsupported = || Cause::Unsupported(format!("{descr:?}"));
    // `ml_dtypes` saves float8_e5m2 as `<f1`, and its other types as voids.
    let descr = if descr == "<f1" { "|V1" } else { descr };
    let parsed: TypeStr = descr.parse().map_err(|_| unsupported())?;
    let dtype = match (parsed.type_char(), parsed.size_field()) {
        (TypeChar::Bool, 1) => Dtype::Bool,
        (TypeChar::Uint, 1) => Dtype::U8,
        (TypeChar::Uint, 2) => Dtype::U16,
        (TypeChar::Uint, 4) => Dtype::U32,
        (TypeChar::Uint, 8) => Dtype::U64,
        (TypeChar::Int, 1) => Dtype::I8,
        (TypeChar::Int, 2) => Dtype::I16,
        (TypeChar::Int, 4) => Dtype::I32,
        (TypeChar::Int, 8) => Dtype::I64,
        (TypeChar::Float, 2) => Dtype::F16,
        (TypeChar::Float, 4) => Dtype::F32,
        (TypeChar::Float, 8) => Dtype::F64,
        (TypeChar::Complex, 8) => Dtype::C64,
        (TypeChar::Complex, 16) => Dtype::C128,
        (TypeChar::Float | TypeChar::Complex, _) => return Err(Cause::LongDouble),
        (TypeChar::RawData, size) => opaque
            .filter(|dtype| dtype.size() as u64 == size)
            .ok_or(Cause::Opaque(size))?,
        (TypeChar::Object, _) => return Err(Cause::Object),
        _ => return Err(unsupported()),
    };
    Ok((dtype, parsed.endianness()))
}
