//! Matching the tensors of two files.

use std::collections::HashMap;

use super::{Difference, Error, TensorComparison, TensorFile, error::Cause, fortran};

/// Enough names for a message to show what they look like.
const LISTED_NAMES: usize = 8;

/// A tensor's index in each file that has it.
type Match = (Option<usize>, Option<usize>);

/// Two files whose tensors have been matched.
#[derive(Debug)]
pub struct FilePair {
    left: TensorFile,
    right: TensorFile,
    matches: Vec<Match>,
}

impl FilePair {
    /// Matches tensors by name, keeping just the one named `only` if that is
    /// given. An unnamed tensor matches the one that is left of the other file.
    ///
    /// # Errors
    ///
    /// If neither file has `only`, if an unnamed tensor could match several, or
    /// if a tensor to be read is in Fortran order and larger than 1 GiB.
    pub fn new(left: TensorFile, right: TensorFile, only: Option<&str>) -> Result<Self, Error> {
        if let Some(name) = only {
            check_either_has(name, &left, &right)?;
        }
        let matches = if is_unnamed(&left) || is_unnamed(&right) {
            vec![(sole(&left, only)?, sole(&right, only)?)]
        } else {
            by_name(&left, &right, only)
        };
        let sides = matches.iter().flat_map(|&(l, r)| [(&left, l), (&right, r)]);
        for (file, index) in sides {
            if let Some(tensor) = index.map(|index| &file.tensors[index]) {
                fortran::check_size(tensor).map_err(|cause| tensor.error(&file.path, cause))?;
            }
        }
        Ok(Self {
            left,
            right,
            matches,
        })
    }

    /// Reads every tensor. The results are in the first file's order, followed
    /// by those that only the second has.
    ///
    /// # Errors
    ///
    /// If a read fails, or an archive's data is corrupt.
    pub fn compare(&mut self) -> Result<Vec<TensorComparison>, Error> {
        let compare = |&(left, right): &Match| {
            TensorComparison::read(
                left.map(|index| self.left.blocks(index)).transpose()?,
                right.map(|index| self.right.blocks(index)).transpose()?,
            )
        };
        self.matches.iter().map(compare).collect()
    }

    /// Whether every tensor is identical. It hashes nothing, and stops at the
    /// first difference.
    ///
    /// # Errors
    ///
    /// As for [`compare`](Self::compare), as far as it reads.
    pub fn is_identical(&mut self) -> Result<bool, Error> {
        let mut pairs = Vec::new();
        for &(left, right) in &self.matches {
            let Some((left, right)) = left.zip(right) else {
                return Ok(false);
            };
            if Difference::of_headers(&self.left.tensors[left], &self.right.tensors[right])
                .is_some()
            {
                return Ok(false);
            }
            pairs.push((left, right));
        }
        for (left, right) in pairs {
            let (mut left, mut right) = (self.left.blocks(left)?, self.right.blocks(right)?);
            while let (Some(left), Some(right)) = (left.next()?, right.next()?) {
                if left != right {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

fn is_unnamed(file: &TensorFile) -> bool {
    matches!(&file.tensors[..], [tensor] if tensor.name.is_none())
}

fn position(file: &TensorFile, name: &str) -> Option<usize> {
    file.tensors
        .iter()
        .position(|tensor| tensor.name.as_deref() == Some(name))
}

fn check_either_has(name: &str, left: &TensorFile, right: &TensorFile) -> Result<(), Error> {
    if position(left, name).or(position(right, name)).is_some() {
        return Ok(());
    }
    let file = if is_unnamed(left) { right } else { left };
    let error = Error::from(Cause::NoSuchTensor(list_names(file)));
    Err(error.in_file(&file.path).in_tensor(Some(name)))
}

/// The tensor that stands for the file when either file's is unnamed.
fn sole(file: &TensorFile, only: Option<&str>) -> Result<Option<usize>, Error> {
    match (only, &file.tensors[..]) {
        (Some(name), _) if !is_unnamed(file) => Ok(position(file, name)),
        (_, []) => Ok(None),
        (_, [_]) => Ok(Some(0)),
        _ => Err(Error::from(Cause::Ambiguous(list_names(file))).in_file(&file.path)),
    }
}

fn by_name(left: &TensorFile, right: &TensorFile, only: Option<&str>) -> Vec<Match> {
    if let Some(name) = only {
        return vec![(position(left, name), position(right, name))];
    }
    let mut unmatched: HashMap<_, _> = right.tensors.iter().map(|it| &it.name).zip(0..).collect();
    let mut matches: Vec<_> = (0..)
        .zip(&left.tensors)
        .map(|(index, tensor)| (Some(index), unmatched.remove(&tensor.name)))
        .collect();
    matches.extend(unmatched.into_values().map(|index| (None, Some(index))));
    matches[left.tensors.len()..].sort_unstable();
    matches
}

fn list_names(file: &TensorFile) -> String {
    let names = file.tensors.iter().filter_map(|it| it.name.as_ref());
    let listed: Vec<_> = names
        .take(LISTED_NAMES)
        .map(|name| format!("{name:?}"))
        .collect();
    match file.tensors.len() - listed.len() {
        _ if listed.is_empty() => "no named tensor".into(),
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}
