/// Why a recording could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file itself could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// A pipe or a packed file could not be copied to a temporary file.
    #[error("it cannot be copied to {folder}: {0}; TMPDIR names another folder", folder = std::env::temp_dir().display())]
    Temporary(#[source] std::io::Error),
    /// The folder has no file whose name ends in `.jfr`.
    #[error("this folder has no .jfr files")]
    NoRecordings,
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
    #[error(
        "the recording is cut short: a chunk needs {wanted} bytes and {found} are left, whose events may lack their stacks"
    )]
    CutShort {
        /// The size that the chunk claims.
        wanted: u64,
        /// The bytes left in the file.
        found: u64,
    },
    /// A chunk's writer stopped, this many bytes after its last flush.
    #[error("a chunk was never finished: what came after its last flush ({0} bytes) cannot be read")]
    Unfinished(u64),
    /// A gzip, zip or LZ4 file is cut short or damaged.
    #[error("it cannot be unpacked to its end: {0}")]
    Packing(String),
    /// A packed file holds more than this many bytes.
    #[error("it unpacks to more than {0} bytes, the limit for a file of its size; unpack it first")]
    TooLarge(u64),
    /// An event does not fit the struct that it was to be read into.
    #[error("the field {field} of {event} is missing, or does not fit {wanted}")]
    Field {
        /// The event's type.
        event: &'static str,
        /// The field's name.
        field: &'static str,
        /// The Rust type.
        wanted: &'static str,
    },
    /// The bytes contradict the format.
    #[error("the recording is damaged: {0}")]
    Damaged(&'static str),
    /// A value or declaration given to the writer does not fit the declared types.
    #[error("cannot write {0}")]
    Mismatch(String),
}

impl Error {
    /// Whether a failed copy to a temporary file is the fault of that file's disk, and not of what was read.
    pub(crate) fn is_lack_of_room(error: &std::io::Error) -> bool {
        matches!(error.kind(), std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded)
    }
}

/// The result of reading or writing a recording.
pub type Result<T> = std::result::Result<T, Error>;
