//! SHA-256 against the vectors that NIST publishes.

use qslice_bits::sha256;

#[test]
fn an_empty_slice_has_the_digest_of_no_bytes() {
    assert_eq!(
        sha256::<f64>(&[]).to_string(),
        "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    );
}

#[test]
fn bytes_have_their_published_digest() {
    assert_eq!(
        sha256(b"abc").to_string(),
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    );
    assert_eq!(
        sha256(&vec![b'a'; 1_000_000]).to_string(),
        "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0"
    );
}

#[test]
fn wider_words_are_hashed_little_endian() {
    let message = b"abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq";
    let (chunks, _) = message.as_chunks();
    let words: Vec<_> = chunks.iter().copied().map(f32::from_le_bytes).collect();
    assert_eq!(
        sha256(&words).to_string(),
        "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1"
    );
}

#[test]
fn a_precision_abbreviates_a_digest() {
    assert_eq!(format!("{:.8}", sha256(b"abc")), "ba7816bf");
}
