//! Reading: a file is chunks, a chunk is events, and values are decoded only when asked for.

mod chunk;
mod frame;
mod value;

use std::fs::File;
use std::io::Read;
use std::path::Path;

pub use chunk::{Chunk, Event};
pub use frame::Frame;
pub use value::{Array, Object, Value};

use crate::{Error, Result};

/// The bytes of a `.jfr` file.
pub struct Recording {
    bytes: Box<dyn AsRef<[u8]> + Send + Sync>,
}

impl Recording {
    /// Maps a file into memory, or reads a pipe to its end. The file must not change while it is open.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let mut file = File::open(path)?;
        if file.metadata()?.is_file() {
            // SAFETY: the mapping is read-only, and recordings are not changed once written.
            return Ok(Self { bytes: Box::new(unsafe { memmap2::Mmap::map(&file) }?) });
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(Self::from_bytes(bytes))
    }

    /// Reads a recording that is already in memory.
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self { bytes: Box::new(bytes) }
    }

    /// The chunks in file order. An error is the last item.
    pub fn chunks(&self) -> impl Iterator<Item = Result<Chunk<'_>>> {
        let bytes = (*self.bytes).as_ref();
        let mut rest = Some(bytes);
        std::iter::from_fn(move || {
            let unread = rest.take()?;
            if unread.is_empty() {
                return bytes.is_empty().then_some(Err(Error::Empty));
            }
            Some(match Chunk::parse(unread) {
                Ok(chunk) => {
                    rest = Some(&unread[chunk.header().size as usize..]);
                    Ok(chunk)
                }
                Err(Error::NotJfr) if unread.len() < bytes.len() => Err(Error::Damaged("other data follows a chunk")),
                Err(error) => Err(error),
            })
        })
    }
}
