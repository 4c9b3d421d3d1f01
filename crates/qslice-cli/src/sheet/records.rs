//! CSV records, of which each is held in memory whole.

use std::io::{Read, Take};

use anyhow::{Result, ensure};
use csv::StringRecord;

const MAX_MIB: u64 = 4;

pub(super) struct Records<'a>(csv::Reader<Take<&'a [u8]>>);

impl<'a> Records<'a> {
    pub(super) fn new(text: &'a str, separator: u8) -> Self {
        let reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes().take(0));
        Self(reader)
    }

    /// Gives `false` at the end.
    pub(super) fn read(&mut self, record: &mut StringRecord) -> Result<bool> {
        self.0.get_mut().set_limit((MAX_MIB << 20) + 1);
        let found = self.0.read_record(record);
        ensure!(
            self.0.get_ref().limit() > 0,
            "a row is longer than the limit of {MAX_MIB} MiB: is a quote not closed?"
        );
        Ok(found?)
    }

    /// Gives the records up to the first that can't be read.
    pub(super) fn while_readable(mut self) -> impl Iterator<Item = StringRecord> + 'a {
        std::iter::from_fn(move || {
            let mut record = StringRecord::new();
            self.read(&mut record).ok()?.then_some(record)
        })
    }
}
