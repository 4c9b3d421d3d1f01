//! The same elements are identical however they are stored.

use proptest::{collection::vec, prelude::*, sample::select};
use qslice_bits::{files::Dtype, sha256};
use zip::CompressionMethod::{Deflated, Stored};

use crate::fixtures::*;

#[test]
fn every_type_is_identical_across_formats_and_byte_orders() {
    for (name, descr, stored, size, part) in [
        ("bool", "b1", Some("BOOL"), 1, 1),
        ("uint8", "u1", Some("U8"), 1, 1),
        ("uint16", "u2", Some("U16"), 2, 2),
        ("uint32", "u4", Some("U32"), 4, 4),
        ("uint64", "u8", Some("U64"), 8, 8),
        ("int8", "i1", Some("I8"), 1, 1),
        ("int16", "i2", Some("I16"), 2, 2),
        ("int32", "i4", Some("I32"), 4, 4),
        ("int64", "i8", Some("I64"), 8, 8),
        ("float16", "f2", Some("F16"), 2, 2),
        ("bfloat16", "V2", Some("BF16"), 2, 2),
        ("float32", "f4", Some("F32"), 4, 4),
        ("float64", "f8", Some("F64"), 8, 8),
        ("complex64", "c8", Some("C64"), 8, 4),
        ("complex128", "c16", None, 16, 8),
        ("float8_e4m3fn", "V1", Some("F8_E4M3"), 1, 1),
        ("float8_e5m2", "V1", Some("F8_E5M2"), 1, 1),
        ("float8_e4m3fnuz", "V1", Some("F8_E4M3FNUZ"), 1, 1),
        ("float8_e5m2fnuz", "V1", Some("F8_E5M2FNUZ"), 1, 1),
        ("float8_e8m0fnu", "V1", Some("F8_E8M0"), 1, 1),
    ] {
        let data: Vec<u8> = (0..6 * size).collect();
        let swapped: Vec<_> = data
            .chunks(part)
            .flat_map(|part| part.iter().rev())
            .copied()
            .collect();
        let little = npy(&format!("<{descr}"), "(2, 3)", &data);
        let big = npy(&format!(">{descr}"), "(2, 3)", &swapped);
        let mut others = vec![
            raw(&data),
            npz(Stored, &[("x", little.clone())]),
            npz(Deflated, &[("x", big.clone())]),
            big,
        ];
        others.extend(stored.map(|stored| safetensors(&[("x", stored, &[2, 3], &data)])));
        for other in &others {
            let found = compare_one(&little, other, Some(name.parse().unwrap()));
            assert!(found.is_identical(), "{name} in {}", other.0);
            assert_eq!(found.compared, 6);
            assert_eq!(found.right.as_ref().unwrap().sha256, sha256(&data));
            assert_eq!(found.right.as_ref().unwrap().dtype.to_string(), name);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn fortran_order_is_read_in_c_order(
        shape in vec(1..24_usize, 1..5),
        (descr, size) in select(&[("|u1", 1), ("<f2", 2), (">f4", 4), ("<i8", 8), (">c16", 16)][..]),
    ) {
        let elements = shape.iter().product::<usize>();
        let c: Vec<_> = (0..elements * size).map(|byte| (byte % 251) as u8).collect();
        let mut f = vec![0; c.len()];
        for (flat, element) in c.chunks(size).enumerate() {
            let (_, place) = shape.iter().rev().fold((flat, 0), |(rest, place), length| {
                (rest / length, place * length + rest % length)
            });
            f[place * size..][..size].copy_from_slice(element);
        }
        let shape: Vec<_> = shape.iter().map(|length| format!("{length},")).collect();
        let shape = format!("({})", shape.concat());
        let found = compare_one(&npy(descr, &shape, &c), &fortran(descr, &shape, &f), None);
        prop_assert!(found.is_identical());
        prop_assert_eq!(found.compared, elements as u64);
    }
}

#[test]
fn a_scalar_has_one_element_and_an_empty_tensor_none() {
    let scalar = safetensors(&[("x", "U8", &[], &[7])]);
    let found = compare_one(&npy("|u1", "()", &[7]), &scalar, None);
    assert_eq!((found.is_identical(), found.compared), (true, 1));

    let empty = safetensors(&[("x", "F32", &[2, 0, 3], &[])]);
    let found = compare_one(&fortran("<f4", "(2, 0, 3)", &[]), &empty, None);
    assert_eq!((found.is_identical(), found.compared), (true, 0));
    assert_eq!(found.left.as_ref().unwrap().sha256, sha256(b""));
}

#[test]
fn later_npy_versions_and_python_2_lengths_are_read() {
    let first = npy("|u1", "(1L, 2L)", &[1, 2]);
    for version in [2, 3] {
        let (lead, rest) = first.1.split_at(10);
        let later = [&lead[..6], &[version, 0], &lead[8..], &[0, 0], rest].concat();
        assert!(compare_one(&first, &("t.npy", later), None).is_identical());
    }
}

#[test]
fn a_file_without_an_extension_is_known_by_its_first_bytes() {
    let plain = npy("|u1", "(1,)", &[7]);
    let archive = npz(Stored, &[("x", plain.clone())]);
    for (_, bytes) in [
        plain.clone(),
        archive,
        safetensors(&[("x", "U8", &[1], &[7])]),
    ] {
        assert!(compare_one(&plain, &("blob", bytes), None).is_identical());
    }
}

#[test]
fn raw_numbers_that_spell_a_short_signature_stay_raw() {
    let numbers = raw(b"PK\x03\x04");
    assert_eq!(compare_one(&numbers, &numbers, Some(Dtype::U8)).compared, 4);
}
