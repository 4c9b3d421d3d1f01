//! Which tensors are paired, and how they are said to differ.

use qslice_bits::files::{Difference, Dtype};
use zip::CompressionMethod::Stored;

use crate::fixtures::*;

fn bytes_named(tensors: &[(&str, u8)]) -> Fixture {
    let member = |&(name, value)| (name, npy("|u1", "(1,)", &[value]));
    npz(Stored, &tensors.iter().map(member).collect::<Vec<_>>())
}

#[test]
fn tensors_are_matched_by_name_and_the_missing_are_named() {
    let a = bytes_named(&[("same", 1), ("only a", 2), ("changed", 3)]);
    let b = bytes_named(&[("z", 0), ("changed", 4), ("y", 0), ("same", 1)]);
    let found = compare_with(&a, &b, None, None).unwrap();
    let found: Vec<_> = found
        .iter()
        .map(|t| (t.name.as_deref().unwrap(), t.difference))
        .collect();
    let expected = [
        ("same", None),
        ("only a", Some(Difference::MissingRight)),
        ("changed", Some(Difference::Bits)),
        ("z", Some(Difference::MissingLeft)),
        ("y", Some(Difference::MissingLeft)),
    ];
    assert_eq!(found, expected);
}

#[test]
fn an_unnamed_tensor_needs_a_name_to_match_one_of_several() {
    let (lone, several) = (npy("|u1", "(1,)", &[2]), bytes_named(&[("x", 1), ("y", 2)]));
    let pick = |only| compare_with(&lone, &several, None, only);
    assert!(pick(None).unwrap_err().needs_name());
    assert!(!pick(Some("x")).unwrap()[0].is_identical());
    assert!(pick(Some("y")).unwrap()[0].is_identical());
    let error = pick(Some("z")).unwrap_err().to_string();
    assert!(
        error.ends_with(r#"b-t.npz: tensor "z": no such tensor; it has "x", "y""#),
        "{error}"
    );
}

#[test]
fn a_picked_name_leaves_the_other_tensors_out() {
    let (a, b) = (bytes_named(&[("x", 1), ("y", 2)]), bytes_named(&[("y", 2)]));
    let found = compare_with(&a, &b, None, Some("y")).unwrap();
    assert_eq!((found.len(), found[0].is_identical()), (1, true));
}

#[test]
fn equal_bytes_under_another_header_are_a_difference() {
    let a = npy("|u1", "(2, 2)", &[0; 4]);
    for (b, expected) in [
        (npy("|i1", "(2, 2)", &[0; 4]), Difference::Dtype),
        (npy("|u1", "(4,)", &[0; 4]), Difference::Shape),
        (raw(&[0; 5]), Difference::Length),
        (npz(Stored, &[]), Difference::MissingRight),
    ] {
        let found = compare_one(&a, &b, Some(Dtype::U8));
        assert_eq!((found.difference, found.compared), (Some(expected), 0));
    }
}
