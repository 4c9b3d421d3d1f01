//! Opening a file of any format.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use super::{
    Dtype, Error, blocks::Blocks, error::Cause, npy, npz, other_formats, safetensors,
    tensor::Tensor,
};

/// An open file of tensors, whose headers have been checked against its length.
#[derive(Debug)]
pub struct TensorFile {
    pub(super) path: PathBuf,
    /// The tensors are in the file's order.
    pub(super) tensors: Vec<Tensor>,
    source: Source,
}

#[derive(Debug)]
enum Source {
    Plain(File),
    Archive(npz::Archive),
}

enum Kind {
    Npy,
    Npz,
    Safetensors,
    Raw(Dtype),
}

impl TensorFile {
    /// Opens a file and reads its headers.
    ///
    /// `dtype` is the type of elements whose file doesn't give one: those of a
    /// raw file, which are little-endian, and those that NumPy saved as voids,
    /// such as bfloat16. With it, a file is raw unless it starts as a `.npy` file
    /// does, or its extension is `npy`, `npz` or `safetensors`.
    ///
    /// # Errors
    ///
    /// If the file can't be read, is empty or malformed, holds more or less than
    /// its headers say, or has a tensor of an unsupported type.
    pub fn open(path: impl AsRef<Path>, dtype: Option<Dtype>) -> Result<Self, Error> {
        let path = path.as_ref();
        let (tensors, source) = read_headers(path, dtype).map_err(|error| error.in_file(path))?;
        Ok(Self {
            path: path.into(),
            tensors,
            source,
        })
    }

    /// Starts to read the tensor at this index.
    pub(super) fn blocks(&mut self, index: usize) -> Result<Blocks<'_>, Error> {
        let (path, tensor) = (&self.path, &self.tensors[index]);
        self.source
            .elements(tensor)
            .and_then(|reader| Blocks::new(path, tensor, reader))
            .map_err(|cause| tensor.error(path, cause))
    }
}

impl Source {
    /// A reader that should end where the tensor does.
    fn elements(&mut self, tensor: &Tensor) -> Result<Box<dyn Read + '_>, Cause> {
        Ok(match self {
            Self::Plain(file) => {
                file.seek(SeekFrom::Start(tensor.offset))?;
                Box::new(file.take(tensor.bytes()))
            }
            Self::Archive(archive) => {
                let mut member = archive.by_index(tensor.member)?;
                io::copy(&mut member.by_ref().take(tensor.offset), &mut io::sink())?;
                Box::new(member)
            }
        })
    }
}

fn read_headers(path: &Path, dtype: Option<Dtype>) -> Result<(Vec<Tensor>, Source), Error> {
    let (mut file, len) = open_regular(path)?;
    let tensors = match kind(path, &mut file, dtype)? {
        Kind::Npy => vec![npy::read(&file, len, dtype)?],
        Kind::Safetensors => safetensors::read(&file, len)?,
        Kind::Raw(dtype) => vec![Tensor::raw(dtype, len)?],
        Kind::Npz => {
            let mut archive = npz::open(file, len)?;
            let tensors = npz::read(&mut archive, len, dtype)?;
            return Ok((tensors, Source::Archive(archive)));
        }
    };
    Ok((tensors, Source::Plain(file)))
}

fn open_regular(path: &Path) -> Result<(File, u64), Cause> {
    // Opening a named pipe would wait for a writer, so look first.
    let metadata = fs::metadata(path)?;
    match metadata.len() {
        _ if metadata.is_dir() => Err(Cause::Directory),
        _ if !metadata.is_file() => Err(Cause::NotRegular),
        0 => Err(Cause::Empty),
        len => Ok((File::open(path)?, len)),
    }
}

fn kind(path: &Path, file: &mut File, dtype: Option<Dtype>) -> Result<Kind, Cause> {
    let mut lead = Vec::new();
    file.take(9).read_to_end(&mut lead)?;
    file.rewind()?;
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_named = ["npy", "npz", "safetensors"]
        .iter()
        .any(|name| extension == *name);
    let may_be_read = safetensors::starts(&lead) || (dtype.is_some() && !is_named);
    if let Some(cause) = other_formats::by_signature(&lead).filter(|_| !may_be_read) {
        return Err(cause);
    }
    Ok(match (extension.to_str(), dtype) {
        _ if lead.starts_with(npy::MAGIC) => Kind::Npy,
        (Some("npy"), _) => Kind::Npy,
        (Some("npz"), _) => Kind::Npz,
        (Some("safetensors"), _) => Kind::Safetensors,
        // The other signatures are short enough for raw numbers to spell them.
        (_, Some(dtype)) => Kind::Raw(dtype),
        _ if lead.starts_with(npz::MEMBER_MAGIC) => Kind::Npz,
        _ if safetensors::starts(&lead) => Kind::Safetensors,
        (extension, _) => return Err(other_formats::by_extension(extension.unwrap_or_default())),
    })
}
