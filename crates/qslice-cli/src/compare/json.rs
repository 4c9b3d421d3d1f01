//! The comparison as JSON.

use qslice_bits::files::{Difference, ElementMismatch, Summary, Tensor, TensorComparison};
use serde::Serialize;
use serde_json::Value;

#[derive(Serialize)]
struct Document<'a> {
    identical: bool,
    tensors: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    name: &'a str,
    identical: bool,
    difference: Option<&'static str>,
    dtype: Option<String>,
    shape: Vec<u64>,
    compared: u64,
    mismatches: u64,
    first_mismatches: Vec<Mismatch>,
    a: Option<Side<'a>>,
    b: Option<Side<'a>>,
}

#[derive(Serialize)]
struct Side<'a> {
    dtype: String,
    shape: Option<&'a [u64]>,
    elements: u64,
    sha256: String,
    non_finite: u64,
    nonzero: u64,
    max_abs: Value,
}

/// Values are strings, since JSON has no NaN or infinity and many readers round
/// a 64-bit integer.
#[derive(Serialize)]
struct Mismatch {
    index: u64,
    a: String,
    b: String,
    a_bits: String,
    b_bits: String,
    ulps: Option<u64>,
}

pub(super) fn render(identical: bool, tensors: &[TensorComparison]) -> serde_json::Result<String> {
    let tensors = tensors.iter().map(entry).collect();
    let json = serde_json::to_string(&Document { identical, tensors })?;
    // JSON allows DEL and the C1 controls raw, and terminals act on them.
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c.is_control() {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    Ok(escaped)
}

fn entry(found: &TensorComparison) -> Entry<'_> {
    let tensors = || {
        found
            .left()
            .into_iter()
            .chain(found.right())
            .map(Summary::tensor)
    };
    let flat = || tensors().take(1).map(Tensor::elements).collect();
    Entry {
        name: found.name().unwrap_or_default(),
        identical: found.is_identical(),
        difference: found.difference().map(|difference| match difference {
            Difference::MissingLeft => "missing-in-a",
            Difference::MissingRight => "missing-in-b",
            Difference::Dtype => "dtype",
            Difference::Shape => "shape",
            Difference::Length => "length",
            _ => "bits",
        }),
        dtype: tensors().next().map(|tensor| tensor.dtype().to_string()),
        shape: tensors()
            .find_map(Tensor::shape)
            .map_or_else(flat, Vec::from),
        compared: found.compared(),
        mismatches: found.mismatches(),
        first_mismatches: found.first_mismatches().iter().map(mismatch).collect(),
        a: found.left().map(side),
        b: found.right().map(side),
    }
}

fn side(summary: &Summary) -> Side<'_> {
    let tensor = summary.tensor();
    Side {
        dtype: tensor.dtype().to_string(),
        shape: tensor.shape(),
        elements: tensor.elements(),
        sha256: summary.sha256().to_string(),
        non_finite: summary.non_finite(),
        nonzero: summary.nonzero(),
        max_abs: summary
            .max_abs_integer()
            .map_or(summary.max_abs().into(), Value::from),
    }
}

fn mismatch(found: &ElementMismatch) -> Mismatch {
    Mismatch {
        index: found.index(),
        a: found.left().to_string(),
        b: found.right().to_string(),
        a_bits: format!("{:#x}", found.left()),
        b_bits: format!("{:#x}", found.right()),
        ulps: found.ulps(),
    }
}
