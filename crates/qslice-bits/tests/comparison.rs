//! What counts as a difference, how far apart it is, and how it reads.

use qslice_bits::{Word, compare};

fn ulps<T: Word>(left: T, right: T) -> Option<u64> {
    compare(&[left], &[right]).first_mismatches()[0].ulps()
}

fn line<T: Word>(left: T, right: T) -> String {
    compare(&[left], &[right]).first_mismatches()[0].to_string()
}

#[test]
fn the_two_zeros_differ_at_no_distance() {
    assert_eq!(ulps(0.0_f32, -0.0), Some(0));
    assert_eq!(ulps(-0.0_f64, 0.0), Some(0));
}

#[test]
fn a_nan_matches_only_its_own_payload_and_sign() {
    let nan = f32::from_bits(0x7fc0_0001);
    assert!(compare(&[nan], &[nan]).is_identical());
    assert!(!compare(&[nan], &[f32::from_bits(0x7fc0_0002)]).is_identical());
    assert!(!compare(&[nan], &[-nan]).is_identical());
}

#[test]
fn a_nan_has_no_distance() {
    assert_eq!(ulps(f32::NAN, 1.0), None);
    assert_eq!(ulps(f64::INFINITY, f64::NAN), None);
}

#[test]
fn distance_across_zero_counts_zero_once() {
    assert_eq!(ulps(0.0_f32.next_down(), 0.0_f32.next_up()), Some(2));
    assert_eq!(ulps(-1_i8, 1), Some(2));
}

#[test]
fn infinity_is_one_step_past_the_largest_float() {
    assert_eq!(ulps(f32::MAX, f32::INFINITY), Some(1));
}

#[test]
fn the_widest_distances_do_not_overflow() {
    assert_eq!(ulps(i64::MIN, i64::MAX), Some(u64::MAX));
    assert_eq!(ulps(u64::MAX, 0), Some(u64::MAX));
    assert_eq!(ulps(f64::NEG_INFINITY, f64::INFINITY), Some(0xffe0 << 48));
}

#[test]
fn empty_slices_are_identical() {
    let comparison = compare::<f32>(&[], &[]);
    assert!(comparison.is_identical());
    assert_eq!(comparison.to_string(), "identical: 0 words");
}

#[test]
fn unequal_lengths_are_a_result() {
    let comparison = compare(&[1_u8, 2], &[1, 2, 3]);
    assert!(!comparison.is_identical());
    assert_eq!(
        comparison.to_string(),
        "lengths differ: 2 vs 3; 0 of 2 words differ"
    );
}

#[test]
fn a_lone_mismatch_is_found_at_every_position() {
    // Long enough for two whole blocks and part of a third.
    let left = vec![0_u64; 4_100];
    let mut right = left.clone();
    for index in 0..left.len() {
        right[index] = 1;
        let comparison = compare(&left, &right);
        assert_eq!(comparison.mismatches(), 1);
        assert_eq!(comparison.first_mismatches()[0].index(), index as u64);
        right[index] = 0;
    }
}

#[test]
fn every_mismatch_is_counted_but_only_ten_are_listed() {
    let report = compare(&vec![0_u8; 100_000], &vec![1; 100_000]).to_string();
    let lines: Vec<_> = report.lines().collect();
    assert_eq!(lines.len(), 12);
    assert_eq!(lines[0], "100000 of 100000 words differ");
    assert_eq!(lines[11], "  and 99990 more");
}

#[test]
fn a_mismatch_shows_each_word_at_its_own_width() {
    assert_eq!(line(-1_i8, 2), "[0] 0xff (-1) vs 0x02 (2), 3 ULP apart");
    assert_eq!(
        line(u16::MAX, 0),
        "[0] 0xffff (65535) vs 0x0000 (0), 65535 ULP apart"
    );
    assert_eq!(
        line(0.1, f32::from_bits(0x7fc0_0001)),
        "[0] 0x3dcccccd (0.1) vs 0x7fc00001 (NaN)"
    );
    assert_eq!(
        line(0.0, 0.0_f64.next_up()),
        "[0] 0x0000000000000000 (0.0) vs 0x0000000000000001 (5e-324), 1 ULP apart"
    );
}

#[cfg(feature = "half")]
#[test]
fn half_floats_are_read_in_their_own_format() {
    use half::{bf16, f16};

    assert_eq!(
        line(f16::ONE, f16::INFINITY),
        "[0] 0x3c00 (1.0) vs 0x7c00 (inf), 16384 ULP apart"
    );
    assert_eq!(
        line(bf16::ONE, bf16::NEG_ZERO),
        "[0] 0x3f80 (1.0) vs 0x8000 (-0.0), 16256 ULP apart"
    );
}
