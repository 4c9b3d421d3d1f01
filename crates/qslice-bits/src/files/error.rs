//! Why files couldn't be compared.

use std::{
    fmt::{self, Write},
    io,
    path::{Path, PathBuf},
};

/// In Fortran order, the first row in C order is spread over the whole tensor. A deflated
/// tensor can't be read out of order, so it is held in memory.
pub(super) const MAX_FORTRAN_BYTES: u64 = 1 << 30;

/// Why files couldn't be compared. It displays as one line with the file, the
/// tensor and the cause, and with control characters escaped.
#[derive(Debug)]
pub struct Error {
    path: Option<PathBuf>,
    tensor: Option<String>,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("not a readable .npz archive: {0}")]
    Zip(#[from] zip::result::ZipError),
    #[error("not a readable .safetensors header: {0}")]
    Safetensors(#[from] serde_json::Error),
    #[error("not a readable .npy header: {0}")]
    Npy(&'static str),
    #[error("it is a directory; name a file in it")]
    Directory,
    #[error("it is not a regular file; save it to one first")]
    NotRegular,
    #[error("the file is empty")]
    Empty,
    #[error("not a .npy, .npz or .safetensors file; if it is raw, give its dtype")]
    UnknownFormat,
    #[error("it is {0}, which can't be read; {1}")]
    OtherFormat(&'static str, &'static str),
    #[error("the dtypes are {0}")]
    UnknownDtype(String),
    #[error("its {0} bytes are not a whole number of {1} elements")]
    Ragged(u64, String),
    #[error("truncated: it ends early")]
    EndsEarly,
    #[error("truncated: the header claims {claimed} bytes, and only {held} follow")]
    Truncated { claimed: u64, held: u64 },
    #[error("{0} bytes follow the data that the header describes, and would go uncompared")]
    Trailing(u64),
    #[error("the header takes {claimed} bytes, and the limit is {limit}")]
    LongHeader { claimed: u64, limit: u64 },
    #[error("the shape {0:?} overflows a 64-bit size")]
    Overflow(Vec<u64>),
    #[error("the size that the archive records is not that of the data")]
    WrongSize,
    #[error("truncated, or not a .npz archive: it has no directory at its end")]
    NoDirectory,
    #[error("two members of the archive have this name")]
    Duplicate,
    #[error("an object array holds pickles, not numbers; save it with a numeric dtype")]
    Object,
    #[error("a structured dtype is not supported; save each field as an array of its own")]
    Structured,
    #[error("the header says only that an element has {0} bytes; give a dtype of that size")]
    Opaque(u64),
    #[error("a long double's layout and padding depend on the machine; save it as float64")]
    LongDouble,
    #[error("the dtype {0} is not supported")]
    Unsupported(String),
    #[error(
        "{0} bytes in Fortran order are past the limit of {limit} GiB; save it in C order",
        limit = MAX_FORTRAN_BYTES >> 30
    )]
    LargeFortran(u64),
    #[error("it has {0} tensors, and the limit is {MAX_TENSORS}")]
    ManyTensors(usize),
    #[error("the other file has one unnamed tensor, and this one has {0}; pick one")]
    Ambiguous(String),
    #[error("no such tensor; it has {0}")]
    NoSuchTensor(String),
}

impl Error {
    /// Whether giving a dtype to [`TensorFile::open`](super::TensorFile::open) may help.
    pub fn needs_dtype(&self) -> bool {
        matches!(self.cause, Cause::UnknownFormat | Cause::Opaque(_))
    }

    /// Whether giving a tensor's name to [`FilePair::new`](super::FilePair::new) would help.
    pub fn needs_name(&self) -> bool {
        matches!(self.cause, Cause::Ambiguous(_))
    }

    pub(super) fn in_file(mut self, path: &Path) -> Self {
        self.path = Some(path.into());
        self
    }

    pub(super) fn in_tensor(mut self, name: Option<&str>) -> Self {
        self.tensor = name.map(String::from);
        self
    }
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        let cause = match cause {
            Cause::Io(error) if error.kind() == io::ErrorKind::UnexpectedEof => Cause::EndsEarly,
            cause => cause,
        };
        Self {
            path: None,
            tensor: None,
            cause,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        if let Some(path) = &self.path {
            write!(text, "{}: ", path.display())?;
        }
        if let Some(name) = &self.tensor {
            write!(text, "tensor {name:?}: ")?;
        }
        write!(text, "{}", self.cause)?;
        // The parsers' own messages quote the file.
        text.chars().try_for_each(|c| {
            if c.is_control() {
                write!(f, "{}", c.escape_debug())
            } else {
                f.write_char(c)
            }
        })
    }
}

impl std::error::Error for Error {}

/// Checks that a header describes exactly the bytes that follow it.
pub(super) fn check_length(claimed: u64, held: u64) -> Result<(), Cause> {
    match held.checked_sub(claimed) {
        None => Err(Cause::Truncated { claimed, held }),
        Some(0) => Ok(()),
        Some(extra) => Err(Cause::Trailing(extra)),
    }
}

/// Checks a header's own length, before anything is allocated for it.
pub(super) fn check_header(claimed: u64, held: u64, limit: u64) -> Result<(), Cause> {
    if claimed > held {
        Err(Cause::Truncated { claimed, held })
    } else if claimed > limit {
        Err(Cause::LongHeader { claimed, limit })
    } else {
        Ok(())
    }
}

/// Each tensor's comparison is kept, and may take kilobytes to show.
const MAX_TENSORS: usize = 100_000;

pub(super) fn check_count(tensors: usize) -> Result<(), Cause> {
    if tensors > MAX_TENSORS {
        return Err(Cause::ManyTensors(tensors));
    }
    Ok(())
}
