use std::io;
use std::path::PathBuf;

/// Why tailcone could not do what it was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is misspelt, or its value is not valid.
    #[error("{0}")]
    Setting(String),
    /// There is no such program.
    #[error("cannot run {}: no such program{}", .0.display(), if .0.is_file() { " on PATH; write ./ before its name" } else { "" })]
    NoProgram(PathBuf),
    /// The program could not be started.
    #[error("cannot run {}: {source}", program.display())]
    Start {
        /// The program.
        program: PathBuf,
        /// Why.
        source: io::Error,
    },
    /// The output folder could not be written to.
    #[error("cannot write to {}: {source}; choose another output folder", folder.display())]
    Output {
        /// The folder.
        folder: PathBuf,
        /// Why.
        source: io::Error,
    },
    /// A running process could not be looked into.
    #[error("process {pid} {problem}")]
    Process {
        /// Its id.
        pid: u32,
        /// The rest of the sentence.
        problem: String,
    },
    /// Something else went wrong.
    #[error("cannot {action}: {source}")]
    Other {
        /// What was being done.
        action: String,
        /// Why it failed.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
}

pub type Result<T> = std::result::Result<T, Error>;

/// Says what was being done when an error came.
pub trait Context<T> {
    fn to(self, action: impl std::fmt::Display) -> Result<T>;
}

impl<T, E: Into<Box<dyn std::error::Error + Send + Sync>>> Context<T> for std::result::Result<T, E> {
    fn to(self, action: impl std::fmt::Display) -> Result<T> {
        self.map_err(|source| Error::Other { action: action.to_string(), source: source.into() })
    }
}

/// The first attempt that works, or else the first error, which is about the preferred choice.
pub fn first_success<T>(mut attempts: impl Iterator<Item = Result<T>>) -> Result<T> {
    let first = attempts.next().unwrap_or_else(|| Err("there is no place to try").to("start"));
    first.or_else(|error| attempts.find_map(Result::ok).ok_or(error))
}
