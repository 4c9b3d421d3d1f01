//! SHA-256 of a slice of words.

use std::fmt;

use sha2::{Digest as _, Sha256};

use crate::Word;

/// Hashes the words in little-endian order, whatever the target's own.
///
/// Neither the type nor the length is mixed in, so the digest is the one that
/// `sha256sum` gives for a raw dump of the words.
///
/// # Examples
///
/// ```
/// use qslice_bits::sha256;
///
/// assert_eq!(sha256(&[0x0201_u16]), sha256(&[1_u8, 2]));
/// assert_ne!(sha256(&[0.0_f32]), sha256(&[-0.0_f32]));
/// assert!(sha256(b"abc").to_string().starts_with("ba7816bf"));
/// ```
pub fn sha256<T: Word>(words: &[T]) -> Digest {
    let mut hasher = Sha256::new();
    if cfg!(target_endian = "little") {
        hasher.update(T::native_bytes(words));
    } else {
        update_word_by_word(&mut hasher, words);
    }
    Digest(hasher.finalize().into())
}

fn update_word_by_word<T: Word>(hasher: &mut Sha256, words: &[T]) {
    for word in words {
        let bits: u64 = word.raw_bits().into();
        hasher.update(&bits.to_le_bytes()[..size_of::<T>()]);
    }
}

/// A SHA-256 digest, from [`sha256`]. It displays as 64 lowercase hex digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[must_use]
pub struct Digest([u8; 32]);

/// Wraps a digest that was stored, or worked out elsewhere.
impl From<[u8; 32]> for Digest {
    fn from(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Going through `pad` lets `{:.12}` abbreviate a digest in a table.
        f.pad(&self.0.map(|byte| format!("{byte:02x}")).concat())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Digest({self})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_for_big_endian_targets_hashes_little_endian_bytes() {
        let mut hasher = Sha256::new();
        update_word_by_word(&mut hasher, &[0x0201_i16, -2]);
        assert_eq!(hasher.finalize(), Sha256::digest([1, 2, 0xfe, 0xff]));
    }
}
