//! Reads a trace in JSON one record at a time, from a plain or a gzipped file.

use std::{
    cell::Cell,
    fmt,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use serde::{
    Deserializer,
    de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};

use super::{chrome, kernels::Trace, rocprof};
use crate::inputs::decoded;

const MAX_BYTES: u64 = 4 << 30;
/// Deflate can't shrink anything by more than this.
const MAX_COMPRESSION: u64 = 1032;
/// An event is held in memory whole.
const MAX_EVENT_BYTES: usize = 64 << 20;
/// While the count of bytes since the last event has this value, that limit is lifted.
const UNLIMITED: usize = usize::MAX;
const BUFFER_BYTES: usize = 1 << 16;

/// Gives the text, and whether it was compressed.
fn open(path: &Path) -> io::Result<(Box<dyn Read>, bool)> {
    let mut file = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
    Ok(if infer::archive::is_gz(file.fill_buf()?) {
        (Box::new(MultiGzDecoder::new(file)), true)
    } else {
        (Box::new(file), false)
    })
}

/// `None` if the file isn't JSON.
pub(super) fn read(path: &Path) -> Result<Option<Trace>> {
    // A pipe can be read only once, and so is left to the CSV reader.
    if !path.is_file() {
        return Ok(None);
    }
    let ((text, is_compressed), mut start) = (open(path)?, Vec::new());
    decoded(text)
        .take(1024)
        .read_to_end(&mut start)
        .context("can't unpack it")?;
    let mut marks = start.iter().filter(|byte| !byte.is_ascii_whitespace());
    let marks = (marks.next(), marks.next());
    let is_object = matches!(marks, (Some(b'{'), Some(b'"' | b'}')));
    if !is_object && !matches!(marks, (Some(b'['), Some(b'{' | b']'))) {
        return Ok(None);
    }
    // Unpacking is many times as fast as parsing, so a trace that could be too long is measured first.
    let mut size = path.metadata()?.len();
    if is_compressed && size.saturating_mul(MAX_COMPRESSION) > MAX_BYTES {
        let text = BufReader::with_capacity(BUFFER_BYTES, open(path)?.0);
        size =
            io::copy(&mut text.take(MAX_BYTES + 1), &mut io::sink()).context("can't unpack it")?;
    }
    ensure!(
        size <= MAX_BYTES,
        "the limit for a trace is 4 GiB, unpacked: profile fewer steps"
    );

    // PyTorch writes the names of Python functions as they are, UTF-8 or not.
    let text = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build(open(path)?.0);
    let since_event = &Cell::new(0);
    let text = BufReader::with_capacity(BUFFER_BYTES, Limited { text, since_event });
    let mut json = serde_json::Deserializer::from_reader(text);
    let mut readers = Readers {
        chrome: chrome::Reader::new(),
        rocprof: rocprof::Reader::new(),
        since_event,
    };
    let outcome = Part(Place::Events, &mut readers).deserialize(&mut json);
    match outcome.and_then(|()| json.end()) {
        Err(error) if error.is_eof() => bail!("the trace was cut short: {error}"),
        Err(error) if error.is_syntax() => bail!("it is not valid JSON: {error}"),
        outcome => outcome?,
    }
    let trace = readers.rocprof.finish();
    Ok(Some(trace.unwrap_or_else(|| readers.chrome.finish())))
}

/// Fails once too many bytes have been read without a whole event.
struct Limited<'a, R> {
    text: R,
    since_event: &'a Cell<usize>,
}

impl<R: Read> Read for Limited<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.text.read(buffer)?;
        self.since_event.update(|bytes| bytes.saturating_add(len));
        if (MAX_EVENT_BYTES..UNLIMITED).contains(&self.since_event.get()) {
            return Err(io::Error::other(
                "it goes on for more than 64 MiB without a whole event",
            ));
        }
        Ok(len)
    }
}

struct Readers<'a> {
    chrome: chrome::Reader,
    rocprof: rocprof::Reader,
    since_event: &'a Cell<usize>,
}

/// What a value in the file is.
#[derive(Clone, Copy)]
enum Place {
    /// A list of Chrome's events, or the object that has it or rocprofv3's processes.
    Events,
    /// One of those processes, or the list of them.
    Process,
    BufferRecords,
    List(&'static str),
}

/// Hands the value at one place in the file to the readers.
struct Part<'a, 'b>(Place, &'a mut Readers<'b>);

impl<'de> DeserializeSeed<'de> for Part<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Part<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of a trace's events or records")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let Self(place, readers) = self;
        while let Some(name) = fields.next_key::<String>()? {
            let inner = match (place, &*name) {
                (Place::Events, "traceEvents") => Some(Place::Events),
                (Place::Events, "rocprofiler-sdk-tool") => Some(Place::Process),
                (Place::Process, "buffer_records") => Some(Place::BufferRecords),
                (Place::Process | Place::BufferRecords, name) => {
                    let list = rocprof::LISTS.into_iter().find(|it| *it == name);
                    list.map(Place::List)
                }
                _ => None,
            };
            match (inner, place) {
                (Some(inner), _) => fields.next_value_seed(Part(inner, readers))?,
                (None, Place::Events) => _ = fields.next_value::<IgnoredAny>()?,
                (None, _) => {
                    // rocprofv3's other lists may be as long as those that are read, and take no memory.
                    readers.since_event.set(UNLIMITED);
                    fields.next_value::<IgnoredAny>()?;
                    readers.since_event.set(0);
                }
            }
        }
        match place {
            Place::Process => readers.rocprof.end_process().map_err(de::Error::custom),
            _ => Ok(()),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Self(place, readers) = self;
        loop {
            let added = match place {
                Place::Events => items.next_element()?.map(|it| readers.chrome.add(&it)),
                Place::List(list) => items
                    .next_element()?
                    .map(|it| readers.rocprof.add(list, &it)),
                _ => items.next_element_seed(Part(place, readers))?.map(Ok),
            };
            let Some(added) = added else {
                return Ok(());
            };
            readers.since_event.set(0);
            added.map_err(de::Error::custom)?;
        }
    }
}
