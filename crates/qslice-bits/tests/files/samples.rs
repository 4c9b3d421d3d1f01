//! Files that other libraries wrote, against the digests that NumPy gives.

use std::{
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use qslice_bits::files::{FilePair, TensorFile};
use serde_json::{Value, json};

/// NumPy 2 saved these, and `hashlib` took the digest of each array in little-endian C order.
#[test]
fn files_that_numpy_saved_have_its_types_shapes_and_digests() {
    check_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data"));
}

/// These are not part of the repository. `QSLICE_TENSOR_SAMPLES` names a folder that holds them
/// and their `expected.json`.
#[test]
fn third_party_samples_have_their_expected_types_shapes_and_digests() {
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/samples/tensors");
    let folder = env::var_os("QSLICE_TENSOR_SAMPLES").map_or(beside, PathBuf::from);
    if folder.is_dir() {
        check_folder(&folder);
    } else {
        // The harness would capture `eprintln!`.
        writeln!(io::stderr(), "SKIPPED: no samples in {}", folder.display()).unwrap();
    }
}

fn check_folder(folder: &Path) {
    let expected = fs::read(folder.join("expected.json")).unwrap();
    let expected: serde_json::Map<String, Value> = serde_json::from_slice(&expected).unwrap();
    assert!(!expected.is_empty());
    for (file, expected) in expected {
        let open = || TensorFile::open(folder.join(&file), None).unwrap();
        let found = FilePair::new(open(), open(), None)
            .unwrap()
            .compare()
            .unwrap();
        assert_eq!(found.len(), expected["tensors"].as_object().unwrap().len());
        for tensor in found {
            let expected = &expected["tensors"][tensor.name.as_deref().unwrap_or_default()];
            let left = tensor.left.as_ref().unwrap();
            assert_eq!(left.sha256.to_string(), expected["sha256"], "{file}");
            assert_eq!(left.dtype.to_string(), expected["dtype"], "{file}");
            assert_eq!(json!(left.shape), expected["shape"], "{file}");
        }
    }
}
