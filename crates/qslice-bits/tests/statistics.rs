//! The statistics at the edges of each type.

use qslice_bits::{Word, statistics};

fn summary<T: Word>(words: &[T]) -> (u64, u64, f64) {
    let found = statistics(words);
    (found.non_finite(), found.nonzero(), found.max_abs())
}

#[test]
fn an_empty_slice_gives_zeros() {
    assert_eq!(summary::<f32>(&[]), (0, 0, 0.0));
    assert_eq!(statistics::<i8>(&[]).max_abs_integer(), Some(0));
}

#[test]
fn negative_zero_is_zero_and_a_subnormal_is_not() {
    assert_eq!(summary(&[0.0_f32, -0.0]), (0, 0, 0.0));
    assert_eq!(summary(&[-5e-324_f64]), (0, 1, 5e-324));
}

#[test]
fn non_finite_words_are_counted_but_have_no_magnitude() {
    assert_eq!(summary(&[f32::NAN, -2.0, f32::NEG_INFINITY]), (2, 3, 2.0));
    assert_eq!(summary(&[f64::NAN]), (1, 1, 0.0));
    assert_eq!(summary(&[f64::MIN]), (0, 1, f64::MAX));
}

#[test]
fn extreme_integers_have_exact_magnitudes() {
    assert_eq!(
        statistics(&[i64::MAX, i64::MIN]).max_abs_integer(),
        Some(1 << 63)
    );
    assert_eq!(statistics(&[u64::MAX]).max_abs_integer(), Some(u64::MAX));
    assert_eq!(summary(&[i64::MIN]), (0, 1, -(i64::MIN as f64)));
}

#[test]
fn floats_have_no_integer_magnitude() {
    assert_eq!(statistics(&[1.0_f32]).max_abs_integer(), None);
}

#[test]
fn a_long_slice_is_summarised_from_end_to_end() {
    let mut words = vec![f32::NAN; 200_000];
    words[0] = -3.0;
    assert_eq!(summary(&words), (199_999, 200_000, 3.0));
}
