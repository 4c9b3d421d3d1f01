//! Files are streamed. The allocator counts the whole process, so this test has one to itself.

use std::{
    alloc::System,
    fs::File,
    io::{self, Read, Write},
};

use qslice_bits::files::{Dtype, FilePair, TensorFile};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use zip::{ZipWriter, write::SimpleFileOptions};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

#[test]
fn files_of_32_mib_compare_in_under_1_mib_of_heap() {
    const BYTES: u64 = 32 << 20;
    let folder = tempfile::tempdir().unwrap();
    let (raw, npz) = (folder.path().join("a.bin"), folder.path().join("b.npz"));
    File::create(&raw).unwrap().set_len(BYTES).unwrap();
    let mut zip = ZipWriter::new(File::create(&npz).unwrap());
    zip.start_file("x.npy", SimpleFileOptions::default())
        .unwrap();
    let header = format!(
        "{{'descr': '>f4', 'fortran_order': False, 'shape': ({},)}}",
        BYTES / 4
    );
    zip.write_all(b"\x93NUMPY\x01\x00").unwrap();
    zip.write_all(&(header.len() as u16).to_le_bytes()).unwrap();
    zip.write_all(header.as_bytes()).unwrap();
    io::copy(&mut io::repeat(1).take(BYTES), &mut zip).unwrap();
    zip.finish().unwrap();

    let region = Region::new(ALLOCATOR);
    let open = |path| TensorFile::open(path, Some(Dtype::F32)).unwrap();
    let found = FilePair::new(open(&raw), open(&npz), None)
        .unwrap()
        .compare()
        .unwrap();
    // All that was ever allocated is a bound on the peak.
    let allocated = region.change().bytes_allocated;

    assert_eq!(found[0].mismatches, BYTES / 4);
    assert!(allocated < 1 << 20, "{allocated} bytes");
}
