//! The comparison of one tensor with its match.

use std::fmt;

use super::{Dtype, Element, Error, Summary, Tensor, blocks::Blocks, summary::Summariser};
use crate::comparison::LISTED_MISMATCHES;

/// The way in which a tensor differs. Of several, it is the first in this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Difference {
    /// Only the second file has it.
    MissingLeft,
    /// Only the first file has it.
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
    pub(super) fn of_headers(left: Option<&Tensor>, right: Option<&Tensor>) -> Option<Self> {
        let (left, right) = match (left, right) {
            (Some(left), Some(right)) => (left, right),
            (None, _) => return Some(Self::MissingLeft),
            (_, None) => return Some(Self::MissingRight),
        };
        match (left.shape(), right.shape()) {
            _ if left.dtype() != right.dtype() => Some(Self::Dtype),
            (Some(left), Some(right)) if left != right => Some(Self::Shape),
            _ => (left.elements() != right.elements()).then_some(Self::Length),
        }
    }
}

/// What was found for one tensor, which at least one of the files has.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TensorComparison {
    left: Option<Summary>,
    right: Option<Summary>,
    difference: Option<Difference>,
    compared: u64,
    mismatches: u64,
    first_mismatches: Vec<ElementMismatch>,
}

impl TensorComparison {
    /// Its name in either file, unless it has none in both.
    pub fn name(&self) -> Option<&str> {
        self.left
            .iter()
            .chain(&self.right)
            .find_map(|side| side.tensor().name())
    }

    /// Whether both files have it, with the same type, shape and bits.
    pub fn is_identical(&self) -> bool {
        self.difference.is_none()
    }

    /// How it differs, if it does.
    pub fn difference(&self) -> Option<Difference> {
        self.difference
    }

    /// What the first file holds, if it has the tensor.
    pub fn left(&self) -> Option<&Summary> {
        self.left.as_ref()
    }

    /// What the second file holds, if it has the tensor.
    pub fn right(&self) -> Option<&Summary> {
        self.right.as_ref()
    }

    /// How many pairs of elements were compared: all, or 0 if the headers differ.
    pub fn compared(&self) -> u64 {
        self.compared
    }

    /// How many of the compared pairs differ.
    pub fn mismatches(&self) -> u64 {
        self.mismatches
    }

    /// The first ten mismatches, or all if there are fewer, in order of index.
    pub fn first_mismatches(&self) -> &[ElementMismatch] {
        &self.first_mismatches
    }

    pub(super) fn read(left: Option<Blocks<'_>>, right: Option<Blocks<'_>>) -> Result<Self, Error> {
        let difference = Difference::of_headers(
            left.as_ref().map(Blocks::tensor),
            right.as_ref().map(Blocks::tensor),
        );
        let mut found = Self {
            left: None,
            right: None,
            difference,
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
        let dtype = left.tensor().dtype();
        // Hashing takes most of the time, so the sides share it until they part.
        let (mut of_left, mut of_right) = (Summariser::new(dtype), None);
        while let (Some(left), Some(right)) = (left.next()?, right.next()?) {
            if left != right {
                self.difference = Some(Difference::Bits);
                of_right.get_or_insert_with(|| of_left.clone());
                match dtype.size() {
                    1 => self.record::<1>(left, right, dtype),
                    2 => self.record::<2>(left, right, dtype),
                    4 => self.record::<4>(left, right, dtype),
                    8 => self.record::<8>(left, right, dtype),
                    _ => self.record::<16>(left, right, dtype),
                }
            }
            of_left.update(left);
            if let Some(of_right) = &mut of_right {
                of_right.update(right);
            }
            self.compared += (left.len() / dtype.size()) as u64;
        }
        let of_right = of_right.unwrap_or_else(|| of_left.clone());
        self.left = Some(of_left.finish(left.tensor()));
        self.right = Some(of_right.finish(right.tensor()));
        Ok(())
    }

    fn record<const SIZE: usize>(&mut self, left: &[u8], right: &[u8], dtype: Dtype) {
        let pairs = left.as_chunks::<SIZE>().0.iter().zip(right.as_chunks().0);
        self.mismatches += pairs.clone().filter(|(left, right)| left != right).count() as u64;

        let listed = (self.compared..)
            .zip(pairs)
            .filter(|(_, (left, right))| left != right)
            .take(LISTED_MISMATCHES - self.first_mismatches.len())
            .map(|(index, (left, right))| ElementMismatch {
                index,
                left: Element::from_le_bytes(left, dtype),
                right: Element::from_le_bytes(right, dtype),
            });
        self.first_mismatches.extend(listed);
    }
}

fn summarise(mut blocks: Blocks<'_>) -> Result<Summary, Error> {
    let mut summariser = Summariser::new(blocks.tensor().dtype());
    while let Some(block) = blocks.next()? {
        summariser.update(block);
    }
    Ok(summariser.finish(blocks.tensor()))
}

/// A place where two tensors hold different bits. It displays as a
/// [`Mismatch`](crate::Mismatch) does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ElementMismatch {
    index: u64,
    left: Element,
    right: Element,
}

impl ElementMismatch {
    /// The flat position, in C order.
    pub fn index(&self) -> u64 {
        self.index
    }

    /// The first file's element.
    pub fn left(&self) -> Element {
        self.left
    }

    /// The second file's element.
    pub fn right(&self) -> Element {
        self.right
    }

    /// The distance, as in [`Mismatch::ulps`](crate::Mismatch::ulps). NaNs,
    /// complex numbers and 8-bit floats have none.
    pub fn ulps(&self) -> Option<u64> {
        self.left.ulps_from(self.right)
    }
}

impl fmt::Display for ElementMismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { index, left, right } = self;
        write!(f, "[{index}] {left:#x} ({left}) vs {right:#x} ({right})")?;
        match self.ulps() {
            Some(ulps) => write!(f, ", {ulps} ULP apart"),
            None => Ok(()),
        }
    }
}
