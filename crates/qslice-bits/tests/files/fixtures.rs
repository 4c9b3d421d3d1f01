//! Writers of each format, and shorthands for comparing what they write.

use std::io::{Cursor, Write};

use qslice_bits::files::{Dtype, Error, FilePair, TensorComparison, TensorFile};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

/// A file's name and contents.
pub(crate) type Fixture = (&'static str, Vec<u8>);

pub(crate) fn npy_with_header(header: &str, data: &[u8]) -> Fixture {
    let len = u16::try_from(header.len()).unwrap().to_le_bytes();
    (
        "t.npy",
        [b"\x93NUMPY\x01\x00", &len[..], header.as_bytes(), data].concat(),
    )
}

pub(crate) fn npy(descr: &str, shape: &str, data: &[u8]) -> Fixture {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}\n");
    npy_with_header(&header, data)
}

pub(crate) fn fortran(descr: &str, shape: &str, data: &[u8]) -> Fixture {
    let header = format!("{{'descr': '{descr}', 'fortran_order': True, 'shape': {shape}, }}\n");
    npy_with_header(&header, data)
}

pub(crate) fn npz(method: CompressionMethod, members: &[(&str, Fixture)]) -> Fixture {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, (_, bytes)) in members {
        let options = SimpleFileOptions::default().compression_method(method);
        zip.start_file(format!("{name}.npy"), options).unwrap();
        zip.write_all(bytes).unwrap();
    }
    ("t.npz", zip.finish().unwrap().into_inner())
}

pub(crate) fn safetensors(tensors: &[(&str, &str, &[u64], &[u8])]) -> Fixture {
    let (mut header, mut all) = (serde_json::json!({}), Vec::new());
    for &(name, dtype, shape, data) in tensors {
        let offsets = [all.len(), all.len() + data.len()];
        header[name] = serde_json::json!({"dtype": dtype, "shape": shape, "data_offsets": offsets});
        all.extend(data);
    }
    let header = header.to_string();
    let len = (header.len() as u64).to_le_bytes();
    ("t.safetensors", [&len, header.as_bytes(), &all].concat())
}

pub(crate) fn raw(data: &[u8]) -> Fixture {
    ("t.bin", data.into())
}

/// Compares in full, and checks that the quick verdict agrees.
pub(crate) fn compare_with(
    a: &Fixture,
    b: &Fixture,
    dtype: Option<Dtype>,
    only: Option<&str>,
) -> Result<Vec<TensorComparison>, Error> {
    let folder = tempfile::tempdir().unwrap();
    let open = |side: &str, (name, bytes): &Fixture| {
        let path = folder.path().join(format!("{side}-{name}"));
        std::fs::write(&path, bytes).unwrap();
        TensorFile::open(path, dtype)
    };
    let mut pair = FilePair::new(open("a", a)?, open("b", b)?, only)?;
    let found = pair.compare()?;
    assert_eq!(
        pair.is_identical().unwrap(),
        found.iter().all(TensorComparison::is_identical)
    );
    Ok(found)
}

pub(crate) fn compare_one(a: &Fixture, b: &Fixture, dtype: Option<Dtype>) -> TensorComparison {
    let [found] = compare_with(a, b, dtype, None).unwrap().try_into().unwrap();
    found
}
