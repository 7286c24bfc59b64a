//! The helper: a short-lived process that decodes for a recorded program, which has no keeper or cannot wait for it.
//!
//! It is the `tailcone` command, or the program's own executable. That is entered from `.init_array`, before any code of
//! the program's own, and exits there.

mod serve;

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use serve::serve_if_asked;
use serve::{ENTRY, write_dump};
use tailcone_core::helper::{self, Program, Wait};
use tailcone_core::{process, stack};

use crate::error::{Context, Result};
use crate::keeper::Trigger;
use crate::{recover, say, settings};

const RECOVER: &CStr = c"recover";
const TRIGGER: &CStr = c"trigger";

/// Whether running the program's own executable reaches [`ENTRY`]. It does not if the crate is in a shared library,
/// or the program was started by running the loader.
pub(crate) fn is_own_helper() -> bool {
    // Reading the entry keeps the linker from leaving it out.
    // SAFETY: reads a static, and a value that the kernel passed.
    unsafe {
        stack::is_in_executable((&raw const ENTRY).read_volatile() as usize as u64)
            && libc::getauxval(libc::AT_BASE) != 0
            && !helper::is_privileged()
    }
}

/// The `tailcone` command, if the program cannot be its own helper and has one.
pub(crate) fn command_if_needed() -> Option<PathBuf> {
    let folders = settings::variable("PATH").filter(|_| !is_own_helper())?;
    std::env::split_paths(&folders)
        .map(|folder| folder.join("tailcone"))
        .find(|path| path.is_absolute() && path.is_file())
}

/// Makes the program its own helper if it can be.
pub(crate) fn choose() {
    if is_own_helper() {
        helper::use_own_executable();
    }
}

fn c_path(path: &Path) -> Result<CString> {
    CString::new(path.as_os_str().as_bytes()).to(format_args!("use the path {}", path.display()))
}

/// Has a helper write a recording of this process. Where none can be started, this process does it itself.
pub(crate) fn dump(path: &Path) -> Result<()> {
    let action = || format!("dump to {}", path.display());
    let folder = process::folder()
        .ok_or("there was no room to record, or a seccomp filter has ended the recording")
        .to(action())?;
    process::prepare_dump();
    let pid = CString::new(std::process::id().to_string()).to(action())?;
    match helper::run(helper::program(folder), &[helper::DUMP, &pid, folder, &c_path(path)?], Wait::Always) {
        Ok(answer) if answer.is_success => Ok(()),
        Ok(answer) => Err(match String::from_utf8_lossy(answer.read(&mut [0; 4096])).into_owned() {
            problem if problem.is_empty() => "the decoder was killed".into(),
            problem => problem,
        })
        .to(action()),
        Err(_) => write_dump(std::process::id(), Path::new(OsStr::from_bytes(folder.to_bytes())), path),
    }
}

/// Has a helper write the dump that a trigger calls for, and does not wait for it.
pub(crate) fn dump_in_background(Trigger { kind, reason, process, thread }: Trigger) -> Option<()> {
    let [process, thread] =
        [process.map(|process| process.pid), thread].map(|id| id.map_or("-".into(), |id| id.to_string()));
    let [pid, request] = [std::process::id().to_string(), format!("{kind} {process} {thread} {reason}")]
        .map(|text| CString::new(text.replace('\0', " ")).ok());
    let folder = process::folder()?;
    helper::run(helper::program(folder), &[TRIGGER, &pid?, folder, &request?], Wait::Never)
        .inspect_err(|error| say!("{reason}, but no dump could be started: {error}"))
        .ok()
        .map(drop)
}

/// Has a helper recover earlier runs, and does not wait for it.
pub(crate) fn recover_in_background(near: &Path) {
    if let Some((folder, near)) = process::folder().zip(c_path(near).ok()) {
        _ = helper::run(helper::program(folder), &[RECOVER, &near], Wait::Never);
    }
}

/// The same in the `tailcone` command, if there is anything to recover.
pub(crate) fn recover_from_command(near: &Path) {
    if let Some(near) = c_path(near).ok().filter(|_| recover::is_needed(near)) {
        _ = helper::run(Program::Own, &[RECOVER, &near], Wait::Never);
    }
}
