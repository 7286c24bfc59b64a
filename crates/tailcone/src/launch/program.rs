//! Finding and starting the program.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{Access, access};
use rustix::process::Pid;

use super::signals::Signals;
use crate::error::{Error, Result};

/// What `execvp` searches when `PATH` is not set.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

pub struct Program<'a> {
    typed: &'a Path,
    arguments: &'a [OsString],
    /// The file that will run.
    pub path: PathBuf,
    pub name: String,
}

impl<'a> Program<'a> {
    /// Finds the program as a shell would.
    pub fn find(command: &'a [OsString]) -> Result<Self> {
        let (typed, arguments) = command.split_first().ok_or_else(|| Error::NoProgram(PathBuf::new()))?;
        let typed = Path::new(typed);
        let found = if typed.as_os_str().as_encoded_bytes().contains(&b'/') {
            Some(typed.to_owned()).filter(|path| !matches!(path.try_exists(), Ok(false)))
        } else {
            let folders = std::env::var_os("PATH").unwrap_or(DEFAULT_PATH.into());
            let files = std::env::split_paths(&folders).map(|folder| folder.join(typed)).filter(|path| path.is_file());
            files.min_by_key(|path| access(path, Access::EXEC_OK).is_err())
        };
        let path =
            found.and_then(|path| std::path::absolute(path).ok()).ok_or_else(|| Error::NoProgram(typed.into()))?;
        Ok(Self { typed, arguments, path, name: typed.file_name().unwrap_or_default().to_string_lossy().into() })
    }

    /// The command, which will start with the signal mask and dispositions that this process was started with.
    pub fn command(&self, signals: &Signals) -> Command {
        let mut command = Command::new(self.typed);
        let inherited = signals.inherited();
        before_exec(command.args(self.arguments), move || inherited.restore());
        command
    }

    pub fn spawn(&self, mut command: Command) -> Result<Pid> {
        command.spawn().map(|child| Pid::from_child(&child)).map_err(|source| self.start_error(source))
    }

    /// It returns only if the program cannot be started.
    pub fn replace_this_process(&self, command: &mut Command) -> Error {
        self.start_error(command.exec())
    }

    fn start_error(&self, source: io::Error) -> Error {
        let source = match source.kind() {
            io::ErrorKind::NotFound => {
                io::Error::new(source.kind(), "the interpreter or loader that it names is missing")
            }
            _ => source,
        };
        Error::Start { program: self.typed.into(), source }
    }
}

/// Has the child run `step` just before it becomes the program.
pub fn before_exec(command: &mut Command, mut step: impl FnMut() + Send + Sync + 'static) {
    // SAFETY: the launcher has one thread, so its forked child may do anything.
    unsafe {
        command.pre_exec(move || {
            step();
            Ok(())
        });
    }
}
