//! Comparing files, with fixtures that the tests write.

mod fixtures;
mod formats;
mod matching;
mod refusals;
mod samples;
mod values;
