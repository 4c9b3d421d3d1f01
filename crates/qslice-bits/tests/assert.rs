//! What `assert_bits_eq!` accepts, and what it says on failure.

use qslice_bits::assert_bits_eq;

#[test]
fn vectors_arrays_and_slices_are_borrowed_in_any_mix() {
    let array = [1.0, f32::NAN];
    let vector = array.to_vec();
    assert_bits_eq!(vector, array);
    assert_bits_eq!(&vector, &array,);
    assert_bits_eq!(vector.as_slice(), array.to_vec());
    assert_bits_eq!(vector[..0], []);
}

#[test]
fn operands_are_evaluated_once_and_the_message_only_on_failure() {
    let mut calls = 0;
    let mut call = || {
        calls += 1;
        [1_u8]
    };
    assert_bits_eq!(call(), call(), "{:?}", call());
    assert_eq!(calls, 2);
}

#[test]
#[should_panic(
    expected = "assertion `actual` has the bits of `expected` failed: layer 3
1 of 2 words differs
  [1] 0x80000000 (-0.0) vs 0x00000000 (0.0), 0 ULP apart"
)]
fn a_failure_names_the_operands_the_message_and_the_words() {
    let (actual, expected, layer) = ([1.0_f32, -0.0], [1.0, 0.0], 3);
    assert_bits_eq!(actual, expected, "layer {layer}");
}

#[test]
#[should_panic(expected = "lengths differ: 1 vs 2")]
fn a_matching_prefix_fails() {
    assert_bits_eq!([1_u8], [1, 2]);
}
