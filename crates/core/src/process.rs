//! The course of a process's life, as the program's own calls show it.

use core::ffi::CStr;
use core::sync::atomic::Ordering::{Relaxed, Release};

use rustix::fs::{self, FlockOperation, Mode, OFlags};
use rustix::io::{self, Errno};
use rustix::mm::{MapFlags, ProtFlags, mmap};
use tailcone_box::layout::{LEASE_FILE, header};
use tailcone_box::record::{Ending, encode_text};
use tailcone_box::write::fill;

use crate::keeper_link::{self, Message};
use crate::recorder::{ARENA, CONFIG, Config, RECORDER, Recorder, open_folder};
use crate::settings::{Settings, event};
use crate::thread::Thread;
use crate::{alloc, clock, lanes, stack};

/// The environment variable that names the folder for a run's boxes.
pub const RUN_VARIABLE: &str = "TAILCONE_RUN";
/// The environment variable that holds the settings.
pub const SETTINGS_VARIABLE: &str = "TAILCONE_SET";
/// Where `/proc/PID/stat` has the time at which the process started.
pub const STAT_START_TIME: usize = 22;

/// A field of `/proc/PID/stat` from the third on, numbered as in proc(5).
pub fn stat_field(stat: &[u8], number: usize) -> Option<&str> {
    // The second field is the program's name in parentheses, and may hold anything.
    let after_name = stat.rsplit(|&byte| byte == b')').next()?;
    str::from_utf8(after_name).ok()?.split_ascii_whitespace().nth(number.checked_sub(3)?)
}

/// Starts recording into a new box in `folder`. Only the first call counts.
///
/// `malloc` may call it, but a signal handler may not: it takes the loader's lock to list the modules.
pub fn attach(folder: &CStr, name: &[u8], settings: &str) -> io::Result<()> {
    let keep = |bytes| ARENA.keep(bytes).ok_or(Errno::NOMEM);
    let settings = Settings(str::from_utf8(keep(settings.as_bytes())?).unwrap_or_default());
    let config = Config {
        folder: CStr::from_bytes_with_nul(keep(folder.to_bytes_with_nul())?).unwrap_or_default(),
        executable: stack::executable_path().ok_or(Errno::NOMEM)?,
        name: keep(name)?,
        settings,
        stack_depth: settings.number(event::RECORDER, "stackDepth").unwrap_or(1) as usize,
        allocation: alloc::Config::new(settings).ok_or(Errno::NOMEM)?,
    };
    clock::avoid_cycle_counter(!settings.flag(event::RECORDER, "clock"));
    lanes::watch_thread_exits();
    let config = CONFIG.set(config).ok_or(Errno::EXIST)?;
    Thread::current().sampler.reset();
    stack::list_loaded_modules().inspect_err(|&error| keeper_link::send(Message::NoStacks(error), None)).ok();
    _ = take_lease(config.folder);
    Recorder::open().ok_or(Errno::IO)?;
    keeper_link::send_file(c"/proc/self/exe");
    Ok(())
}

/// Shows the keeper that a process of this run lives. Forked children inherit the mapping, and with it the lock.
fn take_lease(folder: &CStr) -> io::Result<()> {
    let lease = fs::openat(open_folder(folder)?, LEASE_FILE, OFlags::CLOEXEC, Mode::empty())?;
    fs::flock(&lease, FlockOperation::NonBlockingLockShared)?;
    // SAFETY: a new mapping that is never touched.
    unsafe { mmap(core::ptr::null_mut(), 1, ProtFlags::empty(), MapFlags::SHARED, &lease, 0) }.map(drop)
}

/// Call it in the child after `fork`, where that is possible. Recording stays sound without it.
pub fn forked() {
    RECORDER.note_own_pid();
    Thread::current().reseed();
}

/// Opens a forked child's box now, because it may soon be unable to.
pub fn open_box() {
    Recorder::open();
}

fn announce(ending: Ending, write_details: impl FnOnce(&[tailcone_box::write::Word])) {
    if let Some(page) = Recorder::owned().and_then(|recorder| recorder.region.header()) {
        write_details(page);
        fill(page, header::END, clock::pair().to_words());
        page[header::ENDING].store(ending as u64, Release);
    }
}

/// The process is about to exit.
pub fn exiting(status: i32) {
    announce(Ending::Exit, |page| fill(page, header::EXIT_STATUS, [u64::from(status as u8)]));
}

/// Runs `exec`, which replaces the program with `target` and returns only if that fails.
pub fn replacing<T>(target: &[u8], exec: impl FnOnce() -> T) -> T {
    let fitting = target.get(..8 * (header::FIELDS - header::EXEC_TARGET - 1)).unwrap_or(target);
    announce(Ending::Exec, |page| fill(page, header::EXEC_TARGET, encode_text(fitting)));
    let failure = exec();
    announce(Ending::Unannounced, |_| ());
    failure
}

/// The program has collected the wait status of a child that ended. Nobody else can learn it from now on.
pub fn reaped(pid: u32, wait_status: i32) {
    // A child that exits says so in its own box, so only a killed one is worth opening a box for.
    let recorder = if libc::WIFSIGNALED(wait_status) { Recorder::open() } else { Some(&RECORDER) };
    if let Some(page) = recorder.and_then(|recorder| recorder.region.header()) {
        let count = page[header::REAPED].fetch_add(1, Relaxed) as usize;
        let entry = u64::from(pid) << 32 | u64::from(wait_status as u32);
        fill(page, header::REAPED_RING + count % header::REAPED_RING_LEN, [entry]);
    }
}
