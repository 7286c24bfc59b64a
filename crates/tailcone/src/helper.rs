//! The helper: a short-lived process that decodes for a recorded program, which has no keeper or cannot wait for it.
//!
//! It is the `tailcone` command, or the program's own executable. That is entered from `.init_array`, before any code of
//! the program's own, and exits there.

use std::ffi::{CStr, CString, OsStr, OsString, c_char, c_int};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tailcone_core::helper::{self, Program, Wait};
use tailcone_core::{process, stack};
use tailcone_decode::Evidence;

use crate::error::{Context, Result};
use crate::keeper::{Keeper, Trigger};
use crate::live::{self, Live};
use crate::{Config, config, output, recover, say, settings};

const RECOVER: &CStr = c"recover";
const TRIGGER: &CStr = c"trigger";

type Constructor = unsafe extern "C" fn(c_int, *const *const c_char);

#[used]
#[unsafe(link_section = ".init_array.00001")]
static ENTRY: Constructor = {
    unsafe extern "C" fn enter(count: c_int, arguments: *const *const c_char) {
        // SAFETY: glibc passes constructors the program's arguments.
        let argument = |index| OsStr::from_bytes(unsafe { CStr::from_ptr(*arguments.add(index)) }.to_bytes());
        if count > 0 && argument(0).as_bytes() == helper::NAME.to_bytes() {
            serve_if_asked(&(0..count as usize).map(|index| argument(index).into()).collect::<Vec<_>>());
        }
    }
    enter
};

/// Whether the program runs with rights that its caller lacks.
pub(crate) fn is_privileged() -> bool {
    // SAFETY: reads a value that the kernel passed.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// If these arguments make this process a helper, does its work and exits. Anyone can give a setuid program such
/// arguments, so one never serves.
pub fn serve_if_asked(arguments: &[OsString]) {
    let [name, request @ ..] = arguments else { return };
    if name.as_bytes() == helper::NAME.to_bytes() {
        _ = std::fs::write("/proc/self/oom_score_adj", "1000");
        let served = if is_privileged() { Err("the program is setuid or setgid").to("decode") } else { serve(request) };
        let status = c_int::from(served.is_err());
        _ = std::io::stdout()
            .write_all(&served.unwrap_or_else(|error| error.to_string().into()))
            .and_then(|()| std::io::stdout().flush());
        // SAFETY: ends the process without running the program's exit handlers.
        unsafe { libc::_exit(status) }
    }
}

fn serve(request: &[OsString]) -> Result<Vec<u8>> {
    let is = |verb: &OsString, wanted: &CStr| verb.as_bytes() == wanted.to_bytes();
    let number = |pid: &OsString| pid.to_string_lossy().parse::<u32>().to("read a process id");
    match request {
        [verb, pid, folder, path] if is(verb, helper::DUMP) => {
            write_dump(number(pid)?, Path::new(folder), Path::new(path)).map(|()| Vec::new())
        }
        [verb, pid, folder] if is(verb, helper::CRASH) => {
            report_crash(number(pid)?, Path::new(folder)).inspect_err(|error| say!("{error}")).map(|()| Vec::new())
        }
        [verb, pid, folder, trigger] if is(verb, TRIGGER) => {
            write_triggered(number(pid)?, Path::new(folder), &trigger.to_string_lossy())
                .inspect_err(|error| say!("{error}"))
                .map(|()| Vec::new())
        }
        [verb, near] if is(verb, RECOVER) => recover::recover_and_announce(Path::new(near)).map(|()| Vec::new()),
        [verb, pid, name] if is(verb, helper::PREPARE) => {
            let (settings, command) =
                (settings::resolve(None, &[], &[])?, std::env::current_exe().to("find the tailcone command")?);
            let (run, manifest) =
                config::create_own_run(number(pid)?, name, &Config::new(), &settings, Some(&command))?;
            recover_from_command(&manifest.output);
            Ok([run.path().as_os_str().as_bytes(), b"\0", settings.as_bytes()].concat())
        }
        _ => Err("it is from another release of tailcone").to("understand the request"),
    }
}

fn evidence_of(pid: u32, folder: &Path) -> Result<(Keeper, Evidence)> {
    let live = Live::in_run(pid, folder)?;
    let evidence = live.evidence(Some(live.process), None)?;
    Ok((live.keeper, evidence))
}

/// `request` is what [`dump_in_background`] makes of a trigger.
fn write_triggered(pid: u32, folder: &Path, request: &str) -> Result<()> {
    let [kind, process, thread, reason] = request.splitn(4, ' ').collect::<Vec<_>>()[..] else {
        return Err("it is incomplete").to("understand the request");
    };
    let live = Live::in_run(process.parse().unwrap_or(pid), folder)?;
    let process = process.parse::<u32>().ok().map(|_| live.process);
    live::dump_triggered(
        &live.keeper,
        &Trigger { kind: kind.into(), reason: reason.into(), process, thread: thread.parse().ok() },
    )
}

fn write_dump(pid: u32, folder: &Path, path: &Path) -> Result<()> {
    let (_, evidence) = evidence_of(pid, folder)?;
    output::replace(path, |file| tailcone_decode::decode(&evidence, file))
}

/// The process waits meanwhile, and deletes its box once this has succeeded.
fn report_crash(pid: u32, folder: &Path) -> Result<()> {
    // The limit that the program died of should not also stop its report.
    for resource in [Resource::As, Resource::Data, Resource::Nofile] {
        _ = setrlimit(resource, Rlimit { current: getrlimit(resource).maximum, ..getrlimit(resource) });
    }
    let (keeper, evidence) = evidence_of(pid, folder)?;
    let name = evidence
        .boxes
        .iter()
        .filter(|open| open.is_alive)
        .find_map(|open| open.image.program())
        .unwrap_or_default()
        .name;
    let (output, stem) = (&keeper.manifest.output, output::stem(&name, pid));
    let recording = output::write_recording(&evidence, output, &stem)?;
    let overview = output::read_overview(&recording)?;
    if overview.has_unexplained_end() {
        output::announce_crash(&overview, &output::write_crash_report(&overview, output, &stem)?);
    } else {
        // It only printed somebody else's panic.
        _ = std::fs::remove_file(recording);
    }
    if pid == keeper.manifest.pid {
        keeper.folder.remove_spool(&keeper.manifest.spool);
    }
    Ok(())
}

/// Whether running the program's own executable reaches [`ENTRY`]. It does not if the crate is in a shared library,
/// or the program was started by running the loader.
fn is_own_helper() -> bool {
    // Reading the entry keeps the linker from leaving it out.
    // SAFETY: reads a static, and a value that the kernel passed.
    unsafe {
        stack::is_in_executable((&raw const ENTRY).read_volatile() as usize as u64)
            && libc::getauxval(libc::AT_BASE) != 0
            && !is_privileged()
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
        _ = helper::run(Program::At(c"/proc/self/exe"), &[RECOVER, &near], Wait::Never);
    }
}
