//! Starting and dumping for C programs. The library has no heap, so the `tailcone` command does the work as a helper.

use core::ffi::CStr;
use core::fmt::Arguments;

use tailcone_core::helper::{self, Program, Wait};
use tailcone_core::settings::MAX_LIST_BYTES;
use tailcone_core::text::{Lossy, Text};
use tailcone_core::{process, stack};

use crate::startup;

const PATH_BYTES: usize = libc::PATH_MAX as usize;

pub fn complain(problem: Arguments) {
    let mut line = Text::<1024>::new();
    let line = line.format(format_args!("tailcone: {problem}\n")).bytes;
    // SAFETY: the bytes are valid for the call.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
}

/// Runs the helper, and gives what it printed if it did its work.
fn ask<'a>(program: Program, arguments: &[&CStr], buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let answer = helper::run(program, arguments, Wait::Always).inspect_err(|error| {
        complain(format_args!(
            "cannot run the tailcone command, which belongs in bin/ beside the library's lib/ (errno {})",
            error.raw_os_error()
        ));
    });
    let answer = answer.ok()?;
    let output = answer.read(buffer);
    if !answer.is_success {
        complain(format_args!("{}", Lossy(output)));
    }
    answer.is_success.then_some(output)
}

pub fn start() -> bool {
    startup::start();
    if process::has_started() { process::is_attached() } else { start_own_run().is_some() }
}

fn start_own_run() -> Option<()> {
    let library = stack::module_path((start as *const ()).addr() as u64)?;
    let (mut command, mut pid, mut buffer) =
        (Text::<PATH_BYTES>::new(), Text::<16>::new(), [0; PATH_BYTES + MAX_LIST_BYTES]);
    command.push(library.get(..library.iter().rposition(|&byte| byte == b'/')?)?);
    let (command, name) = (command.terminated(format_args!("/../bin/tailcone"))?, startup::program_name()?);
    let arguments = [helper::PREPARE, pid.terminated(format_args!("{}", process::id()))?, name];
    let answer = ask(Program::At(command), &arguments, &mut buffer)?;
    let folder = CStr::from_bytes_until_nul(answer).ok()?;
    let settings = str::from_utf8(answer.get(folder.count_bytes() + 1..)?).ok()?;
    let attached = process::attach(folder, name.to_bytes(), settings, true);
    crate::signals::install();
    attached.inspect_err(|error| complain(format_args!("cannot make a box (errno {})", error.raw_os_error()))).ok()
}

pub fn dump(path: &CStr) -> bool {
    let Some(folder) = process::folder() else {
        complain(format_args!("cannot dump: recording has not started"));
        return false;
    };
    process::prepare_dump();
    let mut pid = Text::<16>::new();
    let pid = pid.terminated(format_args!("{}", process::id())).unwrap_or_default();
    ask(Program::OfRun(folder), &[helper::DUMP, pid, folder, path], &mut [0; 1024]).is_some()
}
