//! The comparison of one tensor with its match.

use std::fmt;

use serde::Serialize;

use super::{Error, Summary, blocks::Blocks, summary::Summariser, tensor::Tensor};
use crate::{
    format::Format,
    mismatch::{LISTED_MISMATCHES, Mismatch, write_list},
};

/// The way in which a tensor differs. Of several, it is the first in this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Difference {
    /// Only the second file has it.
    #[serde(rename = "missing-in-a")]
    MissingLeft,
    /// Only the first file has it.
    #[serde(rename = "missing-in-b")]
    MissingRight,
    /// The element types differ.
    Dtype,
    /// The shapes differ.
    Shape,
    /// A raw file has another number of elements than its match.
    Length,
    /// The bits of some elements differ.
    Bits,
}

impl Difference {
    /// What the headers alone show.
    pub(super) fn of_headers(left: &Tensor, right: &Tensor) -> Option<Self> {
        match (&left.shape, &right.shape) {
            _ if left.dtype != right.dtype => Some(Self::Dtype),
            (Some(left), Some(right)) if left != right => Some(Self::Shape),
            _ => (left.elements != right.elements).then_some(Self::Length),
        }
    }
}

/// What was found for one tensor, which at least one of the files has.
///
/// It displays as a verdict, followed by a line for each of the first mismatches. It serialises
/// as an item of `tensors` in the JSON of `qslice compare`. Both call the files A and B.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TensorComparison {
    /// Its name in either file. The tensor of a `.npy` or raw file has none.
    pub name: Option<String>,
    /// How it differs, if it does.
    pub difference: Option<Difference>,
    /// What the first file holds, if it has the tensor.
    pub left: Option<Summary>,
    /// What the second file holds, if it has the tensor.
    pub right: Option<Summary>,
    /// How many pairs of elements were compared: all, or 0 if the headers differ.
    pub compared: u64,
    /// How many of the compared pairs differ.
    pub mismatches: u64,
    first_mismatches: Vec<Mismatch>,
}

impl TensorComparison {
    /// Whether both files have it, with the same type, shape and bits.
    pub fn is_identical(&self) -> bool {
        self.difference.is_none()
    }

    /// The first ten mismatches, or all if there are fewer, in order of index.
    pub fn first_mismatches(&self) -> &[Mismatch] {
        &self.first_mismatches
    }

    pub(super) fn read(left: Option<Blocks<'_>>, right: Option<Blocks<'_>>) -> Result<Self, Error> {
        let difference = match (&left, &right) {
            (None, _) => Some(Difference::MissingLeft),
            (_, None) => Some(Difference::MissingRight),
            (Some(left), Some(right)) => Difference::of_headers(left.tensor, right.tensor),
        };
        let mut sides = left.iter().chain(&right);
        let mut found = Self {
            name: sides.find_map(|side| side.tensor.name.clone()),
            difference,
            left: None,
            right: None,
            compared: 0,
            mismatches: 0,
            first_mismatches: Vec::new(),
        };
        match (left, right) {
            (Some(left), Some(right)) if difference.is_none() => found.read_both(left, right)?,
            (left, right) => {
                found.left = left.map(summarise).transpose()?;
                found.right = right.map(summarise).transpose()?;
            }
        }
        Ok(found)
    }

    fn read_both(&mut self, mut left: Blocks<'_>, mut right: Blocks<'_>) -> Result<(), Error> {
        let (size, format) = (left.tensor.dtype.size(), left.tensor.dtype.format());
        // Hashing takes most of the time, so the sides share it until their first difference.
        let (mut of_left, mut of_right) = (Summariser::new(format), None);
        while let (Some(left), Some(right)) = (left.next()?, right.next()?) {
            if left != right {
                self.difference = Some(Difference::Bits);
                of_right.get_or_insert_with(|| of_left.clone());
                match size {
                    1 => self.record::<1>(left, right, format),
                    2 => self.record::<2>(left, right, format),
                    4 => self.record::<4>(left, right, format),
                    8 => self.record::<8>(left, right, format),
                    _ => self.record::<16>(left, right, format),
                }
            }
            of_left.update(left);
            if let Some(of_right) = &mut of_right {
                of_right.update(right);
            }
            self.compared += (left.len() / size) as u64;
        }
        let of_right = of_right.unwrap_or_else(|| of_left.clone());
        self.left = Some(of_left.finish(left.tensor));
        self.right = Some(of_right.finish(right.tensor));
        Ok(())
    }

    fn record<const SIZE: usize>(&mut self, left: &[u8], right: &[u8], format: Format) {
        let pairs = left.as_chunks::<SIZE>().0.iter().zip(right.as_chunks().0);
        self.mismatches += pairs.clone().filter(|(left, right)| left != right).count() as u64;

        let listed = (self.compared..)
            .zip(pairs)
            .filter(|(_, (left, right))| left != right)
            .take(LISTED_MISMATCHES - self.first_mismatches.len())
            .map(|(index, (left, right))| Mismatch {
                index,
                bits: [bits(left), bits(right)],
                format,
            });
        self.first_mismatches.extend(listed);
    }
}

fn bits(little_endian: &[u8]) -> u128 {
    let mut padded = [0; 16];
    padded[..little_endian.len()].copy_from_slice(little_endian);
    u128::from_le_bytes(padded)
}

fn summarise(mut blocks: Blocks<'_>) -> Result<Summary, Error> {
    let mut summariser = Summariser::new(blocks.tensor.dtype.format());
    while let Some(block) = blocks.next()? {
        summariser.update(block);
    }
    Ok(summariser.finish(blocks.tensor))
}

impl fmt::Display for TensorComparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (a, b) = match (&self.left, &self.right) {
            (None, _) => return f.write_str("missing in A"),
            (_, None) => return f.write_str("missing in B"),
            (Some(a), Some(b)) => (a, b),
        };
        let (mismatches, compared) = (self.mismatches, self.compared);
        let elements = if compared == 1 { "element" } else { "elements" };
        match (self.difference, &a.shape, &b.shape) {
            (None, ..) => write!(f, "identical: {compared} {elements}"),
            (Some(Difference::Dtype), ..) => write!(f, "dtypes differ: {} vs {}", a.dtype, b.dtype),
            (Some(Difference::Shape), Some(a), Some(b)) => {
                write!(f, "shapes differ: {a:?} vs {b:?}")
            }
            (Some(Difference::Length), ..) => write!(
                f,
                "lengths differ: {} vs {} elements",
                a.elements, b.elements
            ),
            _ => write!(f, "bits differ in {mismatches} of {compared} {elements}"),
        }?;
        write_list(f, &self.first_mismatches, mismatches)
    }
}
