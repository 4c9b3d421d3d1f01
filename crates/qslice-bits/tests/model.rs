//! Every word type against a naive model that works from the numbers' values.

use proptest::{collection::vec, prelude::*, sample::Index, sample::select};
use qslice_bits::{compare, sha256, statistics};
use sha2::{Digest, Sha256};

/// Bit patterns of `width` bits, rich in what uniform ones would rarely hit:
/// zeros, extremes, infinities and their neighbours.
fn patterns(width: usize) -> impl Strategy<Value = u64> {
    let edge =
        (0..width, 0..=1_usize, select(&[-1, 0, 1][..])).prop_map(move |(low, top, nudge)| {
            let run_of_ones = (u64::MAX << low) & (u64::MAX >> (64 - width + top));
            run_of_ones.wrapping_add_signed(nudge)
        });
    prop_oneof![any::<u64>(), edge, Just(0)].prop_map(move |bits| bits & (u64::MAX >> (64 - width)))
}

/// A slice, often of several blocks, and a copy with some words changed and
/// sometimes with another length.
fn pairs(width: usize) -> impl Strategy<Value = (Vec<u64>, Vec<u64>)> {
    let len = prop_oneof![0..40_usize, 0..40_000_usize];
    let growth = prop_oneof![Just(0), -3..=3_isize];
    let edits = vec((any::<Index>(), patterns(width)), 0..24);
    (vec(patterns(width), 1..32), len, growth, edits).prop_map(|(tile, len, growth, edits)| {
        let tiled = |len| tile.iter().copied().cycle().take(len).collect::<Vec<_>>();
        let (left, mut right) = (tiled(len), tiled(len.saturating_add_signed(growth)));
        if !right.is_empty() {
            for (index, bits) in edits {
                *index.get_mut(&mut right) = bits;
            }
        }
        (left, right)
    })
}

fn integer_ulps<T: Into<i128>>(left: T, right: T, _: u64, _: u64) -> Option<u64> {
    Some(left.into().abs_diff(right.into()).try_into().unwrap())
}

fn float_ulps<T: Into<f64>>(left: T, right: T, left_bits: u64, right_bits: u64) -> Option<u64> {
    let (left, right) = (left.into(), right.into());
    let magnitude = u64::MAX >> (65 - 8 * size_of::<T>());
    let (left_steps, right_steps) = (left_bits & magnitude, right_bits & magnitude);
    if left.is_nan() || right.is_nan() {
        None
    } else if left.is_sign_negative() == right.is_sign_negative() {
        Some(left_steps.abs_diff(right_steps))
    } else {
        Some(left_steps + right_steps)
    }
}

macro_rules! model {
    ($name:ident, $word:ty, $bits:ty, $ulps:ident, $value:expr) => {
        mod $name {
            use super::*;

            const WIDTH: usize = <$bits>::BITS as usize;

            fn word(bits: u64) -> $word {
                bytemuck::cast(bits as $bits)
            }

            fn words(bits: &[u64]) -> Vec<$word> {
                bits.iter().copied().map(word).collect()
            }

            proptest! {
                #[test]
                fn comparison_agrees_with_the_model((left, right) in pairs(WIDTH)) {
                    let compared = left.len().min(right.len());
                    let expected: Vec<_> = (0..compared)
                        .map(|index| (index as u64, left[index], right[index]))
                        .filter(|(_, a, b)| a != b)
                        .map(|(index, a, b)| (index, [a, b].map(u128::from), $ulps(word(a), word(b), a, b)))
                        .collect();

                    let found = compare(&words(&left), &words(&right));
                    let listed: Vec<_> = found
                        .first_mismatches()
                        .iter()
                        .map(|m| (m.index(), m.bits(), m.ulps()))
                        .collect();
                    prop_assert_eq!(found.is_identical(), left == right);
                    let lengths = format!("lengths differ: {} vs {};", left.len(), right.len());
                    prop_assert_eq!(found.to_string().starts_with(&lengths), left.len() != right.len());
                    prop_assert_eq!(found.compared(), compared as u64);
                    prop_assert_eq!(found.mismatches(), expected.len() as u64);
                    prop_assert_eq!(&listed[..], &expected[..expected.len().min(10)]);
                }

                #[test]
                fn statistics_agree_with_the_model(bits in vec(patterns(WIDTH), 0..64)) {
                    let words = words(&bits);
                    let values = || words.iter().copied().map($value);
                    let finite = || values().filter(|value: &f64| value.is_finite());

                    let found = statistics(&words);
                    prop_assert_eq!(found.non_finite(), (words.len() - finite().count()) as u64);
                    prop_assert_eq!(found.nonzero(), values().filter(|&v| v != 0.0).count() as u64);
                    prop_assert_eq!(found.max_abs(), finite().map(f64::abs).fold(0.0, f64::max));
                }

                #[test]
                fn the_digest_is_of_the_little_endian_bytes(bits in vec(patterns(WIDTH), 0..64)) {
                    let words = words(&bits);
                    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
                    let expected: [u8; 32] = Sha256::digest(bytes).into();
                    prop_assert_eq!(sha256(&words), expected.into());
                }
            }
        }
    };
}

model!(of_u8, u8, u8, integer_ulps, f64::from);
model!(of_u16, u16, u16, integer_ulps, f64::from);
model!(of_u32, u32, u32, integer_ulps, f64::from);
model!(of_u64, u64, u64, integer_ulps, |word| word as f64);
model!(of_i8, i8, u8, integer_ulps, f64::from);
model!(of_i16, i16, u16, integer_ulps, f64::from);
model!(of_i32, i32, u32, integer_ulps, f64::from);
model!(of_i64, i64, u64, integer_ulps, |word| word as f64);
model!(of_f32, f32, u32, float_ulps, f64::from);
model!(of_f64, f64, u64, float_ulps, f64::from);
#[cfg(feature = "half")]
model!(of_f16, half::f16, u16, float_ulps, f64::from);
#[cfg(feature = "half")]
model!(of_bf16, half::bf16, u16, float_ulps, f64::from);
