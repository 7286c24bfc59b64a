//! The helper's own side: recognizing a request, and doing the work.

use std::ffi::{CStr, OsStr, OsString, c_char, c_int};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::process::Resource;
use tailcone_core::helper;
use tailcone_decode::Evidence;

use super::{RECOVER, TRIGGER, recover_from_command};
use crate::error::{Context, Result};
use crate::keeper::{Keeper, Trigger};
use crate::live::{self, Live};
use crate::{Config, config, output, recover, say, settings, system};

type Constructor = unsafe extern "C" fn(c_int, *const *const c_char);

#[used]
#[unsafe(link_section = ".init_array.00001")]
pub(super) static ENTRY: Constructor = {
    unsafe extern "C" fn enter(count: c_int, arguments: *const *const c_char) {
        // SAFETY: glibc passes constructors the program's arguments.
        let argument = |index| OsStr::from_bytes(unsafe { CStr::from_ptr(*arguments.add(index)) }.to_bytes());
        if count > 0 && argument(0).as_bytes() == helper::NAME.to_bytes() {
            serve_if_asked(&(0..count as usize).map(|index| argument(index).into()).collect::<Vec<_>>());
        }
    }
    enter
};

/// If these arguments make this process a helper, does its work and exits. Anyone can give a setuid program such
/// arguments, so one never serves.
pub fn serve_if_asked(arguments: &[OsString]) {
    let [name, request @ ..] = arguments else { return };
    if name.as_bytes() == helper::NAME.to_bytes() {
        system::volunteer_for_oom_kill();
        let served =
            if helper::is_privileged() { Err("the program is setuid or setgid").to("decode") } else { serve(request) };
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

/// `request` is what [`dump_in_background`](super::dump_in_background) makes of a trigger.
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

pub(super) fn write_dump(pid: u32, folder: &Path, path: &Path) -> Result<()> {
    let (_, evidence) = evidence_of(pid, folder)?;
    output::replace(path, |mut file| tailcone_decode::decode(&evidence, &mut file))
}

/// The process waits meanwhile, and deletes its box once this has succeeded.
fn report_crash(pid: u32, folder: &Path) -> Result<()> {
    // The limit that the program died of should not also stop its report.
    [Resource::As, Resource::Data, Resource::Nofile].into_iter().for_each(system::raise_limit);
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
        output::announce_crash(&overview, &output::report_beside(&overview, &recording)?);
    } else {
        // It only printed somebody else's panic.
        _ = std::fs::remove_file(recording);
    }
    if pid == keeper.manifest.pid {
        keeper.folder.remove_spool(&keeper.manifest.spool);
    }
    Ok(())
}
