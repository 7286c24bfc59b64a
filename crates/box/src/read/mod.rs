//! The keeper's and the decoder's side of a box, and the files that they keep beside it.
//!
//! A box is read with `pread`, never mapped, so that no program can fault or swell its reader. Every size in it is
//! checked before use.

mod activity;
mod copy;
mod file;
mod image;
mod journal;
mod manifest;
mod records;
pub mod spool;
pub mod trust;
mod types;

pub use activity::{Context, Level, LogEntry, Mark};
pub use file::BoxFile;
pub use image::{Header, Image, LiveRow, Module, Program, Segment};
pub use journal::Journal;
pub use manifest::Manifest;
pub use records::{Fields, Record};
pub use types::{EventField, EventType};

/// Why a box, spool or manifest could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file itself could not be read.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The file is not what its name says.
    #[error("it was not written by tailcone, or is damaged")]
    Foreign,
    /// A later release wrote the file.
    #[error("it has format version {0}, and this tailcone reads version {VERSION}; use a newer tailcone")]
    Newer(u64),
}

use crate::layout::{MAGIC, VERSION};

/// The result of reading.
pub type Result<T> = std::result::Result<T, Error>;

/// Checks the two words that every file starts with.
fn check_signature(words: &[u64]) -> Result<()> {
    match *words {
        [MAGIC, VERSION, ..] => Ok(()),
        [MAGIC, version, ..] if version > VERSION => Err(Error::Newer(version)),
        _ => Err(Error::Foreign),
    }
}
