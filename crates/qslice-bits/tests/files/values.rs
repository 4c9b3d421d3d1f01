//! The mismatches and the statistics of each kind of element.

use qslice_bits::{files::Dtype, sha256};

use crate::fixtures::*;

fn summary(data: &[u8], dtype: Dtype) -> (u64, u64, f64) {
    let found = compare_one(&raw(data), &raw(data), Some(dtype));
    let left = found.left.as_ref().unwrap();
    (
        left.statistics.non_finite(),
        left.statistics.nonzero(),
        left.statistics.max_abs(),
    )
}

fn complex(parts: &[f64]) -> Vec<u8> {
    parts.iter().flat_map(|part| part.to_le_bytes()).collect()
}

#[test]
fn mismatches_across_blocks_keep_their_indices_and_each_side_its_digest() {
    let a = vec![1_u8; 1 << 20];
    let mut b = a.clone();
    let changed: Vec<_> = (0..12).map(|step| 40_000 + 19_000 * step).collect();
    for &index in &changed {
        b[4 * index as usize..][..4].fill(0);
    }
    let found = compare_one(&raw(&a), &raw(&b), Some(Dtype::U32));
    let listed: Vec<_> = found.first_mismatches().iter().map(|m| m.index()).collect();
    assert_eq!((found.compared, found.mismatches), (1 << 18, 12));
    assert_eq!(listed, changed[..10]);
    assert_eq!(found.left.as_ref().unwrap().sha256, sha256(&a));
    assert_eq!(found.right.as_ref().unwrap().sha256, sha256(&b));
    assert_eq!(
        found.right.as_ref().unwrap().statistics.nonzero(),
        (1 << 18) - 12
    );
}

#[test]
fn a_complex_number_is_one_element() {
    let a = complex(&[3.0, -4.0, f64::NAN, f64::INFINITY, -0.0, 0.0]);
    let b = complex(&[1.0, 2.0, f64::NAN, f64::INFINITY, -0.0, 0.0]);
    let found = compare_one(&raw(&a), &raw(&b), Some(Dtype::C128));
    assert_eq!((found.compared, found.mismatches), (3, 1));
    assert_eq!(
        found.first_mismatches()[0].to_string(),
        "[0] 0xc0100000000000004008000000000000 ((3.0, -4.0)) vs 0x40000000000000003ff0000000000000 ((1.0, 2.0))"
    );
    assert_eq!(summary(&a, Dtype::C128), (1, 2, 5.0));
    assert_eq!(
        summary(&complex(&[f64::MAX; 2]), Dtype::C128),
        (0, 1, f64::MAX)
    );
}

#[test]
fn each_8_bit_float_has_its_own_range_and_special_values() {
    let all: Vec<_> = (0..=u8::MAX).collect();
    for (dtype, expected, smallest) in [
        (Dtype::F8E4M3, (2, 254, 448.0), -9),
        (Dtype::F8E5M2, (8, 254, 57344.0), -16),
        (Dtype::F8E4M3Fnuz, (1, 255, 240.0), -10),
        (Dtype::F8E5M2Fnuz, (1, 255, 57344.0), -17),
        (Dtype::F8E8M0, (1, 256, 2_f64.powi(127)), -126),
    ] {
        assert_eq!(summary(&all, dtype), expected, "{dtype}");
        assert_eq!(summary(&[1], dtype).2, 2_f64.powi(smallest), "{dtype}");
    }
}
