//! Bad files get an error that names the file and the cause.

use proptest::{prelude::*, sample::Index};
use qslice_bits::files::{Dtype, FilePair, TensorFile};
use zip::CompressionMethod::{self, Deflated, Stored};

use crate::fixtures::*;

#[track_caller]
fn assert_refused(file: &Fixture, cause: &str) {
    let error = compare_with(file, file, None, None)
        .unwrap_err()
        .to_string();
    assert!(error.contains(file.0) && error.contains(cause), "{error}");
}

fn one_of_each() -> [Fixture; 4] {
    let plain = fortran("<u2", "(2, 2)", &[1; 8]);
    [
        npz(Stored, &[("x", plain.clone())]),
        npz(Deflated, &[("x", plain.clone())]),
        safetensors(&[("x", "U16", &[2, 2], &[1; 8])]),
        plain,
    ]
}

/// An archive whose directory misstates the size of its member by `lie` bytes.
fn lying_npz(method: CompressionMethod, member: Fixture, lie: i32) -> Fixture {
    let size = (member.1.len() as u32).wrapping_add_signed(lie);
    let (name, mut bytes) = npz(method, &[("x", member)]);
    let entry = bytes
        .windows(4)
        .rposition(|bytes| bytes == b"PK\x01\x02")
        .unwrap();
    bytes[entry + 24..][..4].copy_from_slice(&size.to_le_bytes());
    (name, bytes)
}

#[test]
fn a_file_cut_at_any_byte_is_refused() {
    for (name, bytes) in one_of_each() {
        assert_refused(&(name, Vec::new()), "empty");
        for len in 1..bytes.len() {
            assert_refused(&(name, bytes[..len].into()), "truncated");
        }
    }
}

#[test]
fn types_that_are_not_numbers_are_refused_by_name() {
    assert_refused(&npy("|O", "(1,)", b"pickle"), "object array");
    assert_refused(&npy("<U1", "(1,)", &[0; 4]), "\"<U1\" is not supported");
    assert_refused(
        &npy("<M8[ns]", "(1,)", &[0; 8]),
        "\"<M8[ns]\" is not supported",
    );
    assert_refused(&npy("<f16", "(1,)", &[0; 16]), "long double");
    assert_refused(&npy("|V2", "(1,)", &[0; 2]), "give a dtype");
    assert_refused(
        &safetensors(&[("x", "F4", &[2], &[0])]),
        "F4 is not supported",
    );
    for descr in ["[('a', '<u2')]".into(), "[(".repeat(5000)] {
        let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': (1,)}}");
        assert_refused(&npy_with_header(&header, &[0; 2]), "structured");
    }
}

#[test]
fn a_header_must_describe_exactly_what_follows() {
    assert_refused(
        &npy("<f8", "(1000000000000,)", &[0; 8]),
        "claims 8000000000000 bytes",
    );
    assert_refused(&npy("<f8", "(4294967296, 4294967296)", &[]), "overflows");
    assert_refused(&npy("<f8", "(-1,)", &[]), "shape");
    assert_refused(&npy("|u1", "(1,)", &[0; 3]), "2 bytes follow");
    assert_refused(
        &("t.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".into()),
        "claims 4294967295",
    );
    assert_refused(
        &("t.safetensors", vec![0xff; 16]),
        "claims 18446744073709551615",
    );
    assert_refused(
        &safetensors(&[("x", "U8", &[1 << 40, 1 << 40], &[])]),
        "overflow",
    );
}

#[test]
fn an_archive_that_lies_about_a_size_is_refused() {
    let short = || npy("|u1", "(108,)", &[0; 8]);
    assert_refused(
        &lying_npz(Stored, short(), 100),
        "size that the archive records",
    );
    assert_refused(&lying_npz(Deflated, short(), 100), "ends early");
    let long = npy("|u1", "(8,)", &[0; 108]);
    assert_refused(&lying_npz(Deflated, long, -100), "tensor \"x\"");
    let huge = fortran("|u1", "(32768, 32768)", &[]);
    assert_refused(
        &lying_npz(Deflated, huge, 1 << 30),
        "size that the archive records",
    );
}

#[test]
fn a_corrupt_member_fails_its_checksum() {
    let (name, mut bytes) = npz(Stored, &[("x", npy("|u1", "(4,)", b"data"))]);
    let data = bytes.windows(4).position(|bytes| bytes == b"data").unwrap();
    bytes[data] ^= 1;
    assert_refused(&(name, bytes), "checksum");
}

#[test]
fn a_raw_file_needs_a_dtype_that_divides_it() {
    let file = raw(&[0; 6]);
    assert!(
        compare_with(&file, &file, None, None)
            .unwrap_err()
            .needs_dtype()
    );
    let error = compare_with(&file, &file, Some(Dtype::F32), None).unwrap_err();
    assert!(
        error
            .to_string()
            .ends_with("6 bytes are not a whole number of float32 elements")
    );
}

#[test]
fn a_directory_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let error = TensorFile::open(&folder, None).unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with(&format!("{}: ", folder.path().display()))
    );
    assert!(error.to_string().contains("it is a directory"));
}

#[test]
fn fortran_order_past_the_limit_is_refused_before_it_is_read() {
    let pair = |columns: u64| {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (_, header) = fortran("|u1", &format!("(2, {columns})"), &[]);
        std::fs::write(&file, &header).unwrap();
        file.as_file()
            .set_len(header.len() as u64 + 2 * columns)
            .unwrap();
        let open = || TensorFile::open(&file, None).unwrap();
        FilePair::new(open(), open(), None)
    };
    assert!(pair(1 << 29).is_ok());
    assert!(
        pair((1 << 29) + 1)
            .unwrap_err()
            .to_string()
            .contains("limit of 1 GiB")
    );
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1024))]

    #[test]
    fn a_changed_byte_gives_a_result_or_one_printable_line(format in 0..4_usize, place: Index, byte: u8) {
        let mut file = one_of_each()[format].clone();
        *place.get_mut(&mut file.1) = byte;
        match compare_with(&file, &file, None, None) {
            Ok(found) => prop_assert!(found.iter().all(|tensor| tensor.is_identical())),
            Err(error) => prop_assert!(!error.to_string().contains(char::is_control)),
        }
    }
}
