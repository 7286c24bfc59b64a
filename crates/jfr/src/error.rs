/// Why a recording could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file itself could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The file has no bytes.
    #[error("the file is empty")]
    Empty,
    /// The file does not start as a recording does.
    #[error("this is not a JFR recording")]
    NotJfr,
    /// The chunk has a layout that this crate does not know.
    #[error("JFR format {0}.{1} is not supported; formats 1.0 to 2.1 are")]
    Version(u16, u16),
    /// The file ends inside a chunk.
    #[error("the recording is cut short: a chunk needs {wanted} bytes and {found} are left")]
    CutShort {
        /// The size that the chunk claims.
        wanted: u64,
        /// The bytes left in the file.
        found: u64,
    },
    /// The bytes contradict the format.
    #[error("the recording is damaged: {0}")]
    Damaged(&'static str),
    /// A value or declaration given to the writer does not fit the declared types.
    #[error("cannot write {0}")]
    Mismatch(String),
}

/// The result of reading or writing a recording.
pub type Result<T> = std::result::Result<T, Error>;
