//! The course of a process's life, as the program's own calls show it.

use core::ffi::{CStr, c_int, c_void};
use core::sync::atomic::Ordering::{Relaxed, Release};

use rustix::io::{self, Errno};
use rustix::thread::{Timespec, nanosleep};
use tailcone_box::layout::header;
use tailcone_box::record::{Ending, STOPPED, encode_text, kind};
use tailcone_box::write::fill;

use crate::imports::look_up;
use crate::keeper_link::{self, Message};
use crate::recorder::{ARENA, CONFIG, Config, RECORDER, Recorder};
use crate::settings::Settings;
use crate::text::Text;
use crate::thread::Thread;
use crate::{alloc, clock, crash, describe, helper, interrupt, registry, run_folder, sandbox, stack, thread, tuning};

/// The environment variable that names the folder for a run's boxes.
pub const RUN_VARIABLE: &str = "TAILCONE_RUN";
/// The environment variable that is set if the run has no keeper.
pub const KEEPERLESS_VARIABLE: &str = "TAILCONE_KEEPERLESS";
/// The environment variable that holds the settings.
pub const SETTINGS_VARIABLE: &str = "TAILCONE_SET";

/// How a Rust program exits when its main thread has panicked.
pub const PANIC_STATUS: i32 = 101;
/// How long a dying process waits for its report.
const REPORT_TIME: core::time::Duration = core::time::Duration::from_secs(20);

/// Starts recording into a new box in `folder`. Only the first call counts. In a run that is the process's own, and not
/// that of `tailcone run`, a clean exit leaves nothing behind.
///
/// `malloc` may call it, but a signal handler may not: it takes the loader's lock to list the modules.
pub fn attach(folder: &CStr, name: &[u8], settings: &str, is_own_run: bool) -> io::Result<()> {
    if run_folder::noted_sandbox(folder).is_some_and(|harmless| sandbox::filters() > harmless) {
        return Err(Errno::PERM);
    }
    let keep = |bytes| ARENA.keep(bytes).ok_or(Errno::NOMEM);
    let settings = Settings(str::from_utf8(keep(settings.as_bytes())?).unwrap_or_default());
    let config = Config {
        folder: CStr::from_bytes_with_nul(keep(folder.to_bytes_with_nul())?).unwrap_or_default(),
        executable: stack::executable_path().ok_or(Errno::NOMEM)?,
        name: keep(name)?,
        properties: describe::at_start(),
        is_own_run,
        error_file: helper::error_file(),
        settings,
        other_rows: alloc::OtherRows::new().ok_or(Errno::NOMEM)?,
    };
    clock::choose(settings);
    clock::start_calibration();
    thread::create_exit_key();
    let config = CONFIG.set(config).ok_or(Errno::EXIST)?;
    tuning::adopt(settings, settings).ok_or(Errno::NOMEM)?;
    Thread::current().sampler.reset();
    stack::survey_modules().inspect_err(|&error| _ = keeper_link::send(Message::NoStacks(error), None)).ok();
    _ = run_folder::take_lease(config.folder);
    Recorder::open_or_explain()?;
    registry::configure_all();
    keeper_link::send_file(c"/proc/self/exe");
    Ok(())
}

/// Ends recording for good, in this process and those that it forks. The recorder then makes no system call.
pub fn stop(reason: core::fmt::Arguments) {
    const OFF: Settings = Settings("*#enabled=false");
    /// Other threads get this long to finish what they are recording.
    const GRACE: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };
    if !is_attached() {
        return;
    }
    open_box();
    RECORDER.add_fact(kind::PROPERTY, 0, &[], &[STOPPED.as_bytes(), Text::<256>::new().format(reason).bytes]);
    // With no keeper, nobody would learn how the process ends, and its box would be taken for that of a death.
    leave_own_run();
    interrupt::uninstall();
    crash::uninstall();
    tuning::adopt(OFF, OFF);
    registry::configure_event_types();
    tuning::withdraw();
    thread::withdraw_exit_key();
    CONFIG.withdraw();
    RECORDER.close();
    _ = nanosleep(&GRACE);
}

/// Leaves it to the preloaded recorder, which is in the same run, to show that the process lives and to tidy up.
pub fn rely_on_preload() {
    _ = run_folder::give_up_lease();
}

/// Whether this process has been told to record.
#[inline]
pub fn is_attached() -> bool {
    CONFIG.get().is_some()
}

/// Whether it has been, even if recording has stopped since. Starting again could then break a seccomp filter's rules.
pub fn has_started() -> bool {
    CONFIG.is_spent()
}

/// The calling process's id.
pub fn id() -> u32 {
    crate::recorder::own_pid()
}

/// The settings in force.
pub fn settings() -> Option<Settings<'static>> {
    tuning::poll();
    tuning::current().map(|tuning| tuning.settings)
}

/// Brings the box up to date for a recording that is made now. Not for signal handlers.
pub fn prepare_dump() {
    open_box();
    _ = stack::survey_modules();
    describe::present_state();
}

/// The folder of this process's run.
pub fn folder() -> Option<&'static CStr> {
    CONFIG.get().map(|config| config.folder)
}

/// Recording stays sound in a child whose fork does not call this.
extern "C" fn forked() {
    if is_attached() {
        RECORDER.note_own_pid();
        Thread::current().reseed();
        interrupt::thread_starts();
    }
}

/// Has the C library tell the recorder of `exit` and `fork`. `at_exit` must call [`exiting`].
///
/// Not for `malloc` to call: it takes locks that the C library can be holding then.
pub fn watch_exit_and_fork(at_exit: extern "C" fn(c_int, *mut c_void)) {
    type OnExit = unsafe extern "C" fn(extern "C" fn(c_int, *mut c_void), *mut c_void) -> c_int;
    type RegisterAtFork = unsafe extern "C" fn(usize, usize, extern "C" fn(), usize) -> c_int;
    // These are not linked by name, or a child program that uses musl would fail to start.
    // SAFETY: glibc declares them so, and the recorder is never unloaded, so the handlers stay valid.
    unsafe {
        if let Some(on_exit) = look_up(libc::RTLD_DEFAULT, c"on_exit") {
            core::mem::transmute::<*mut c_void, OnExit>(on_exit)(at_exit, core::ptr::null_mut());
        }
        if let Some(at_fork) = look_up(libc::RTLD_DEFAULT, c"__register_atfork") {
            core::mem::transmute::<*mut c_void, RegisterAtFork>(at_fork)(0, 0, forked, 0);
        }
    }
}

/// Gives back most of the address space that the box has reserved, if there is any to give.
pub fn shrink_box() -> bool {
    RECORDER.region.shrink().is_some()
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

/// Notes in the box that the process has begun to exit.
pub fn announce_exit(status: i32) {
    announce(Ending::Exit, |page| fill(page, header::EXIT_STATUS, [u64::from(status as u8)]));
}

/// The process is about to exit, and will record no more.
pub fn exiting(status: i32) {
    announce_exit(status);
    if is_panic_exit(status) { report_own_crash() } else { leave_own_run() }
}

/// Whether exiting with this status would be the end of a panic.
pub fn is_panic_exit(status: i32) -> bool {
    status == PANIC_STATUS && RECORDER.region.header().is_some_and(|page| page[header::PANICS].load(Relaxed) != 0)
}

fn own_run() -> Option<&'static CStr> {
    CONFIG.get().filter(|config| config.is_own_run && RECORDER.is_callers()).map(|config| config.folder)
}

fn leave_own_run() {
    own_run().map(run_folder::leave);
}

/// Notes in the box that the process is about to die of `signal`.
pub(crate) fn announce_crash(signal: i32) {
    announce(Ending::Crash, |page| fill(page, header::EXIT_STATUS, [signal as u64]));
}

/// With no keeper to do it, has a helper write the recording and the report. Failing that, the box waits for `recover`.
pub(crate) fn report_own_crash() {
    let mut pid = Text::<16>::new();
    if let Some((folder, pid)) = own_run().zip(pid.terminated(format_args!("{}", id())))
        && helper::run(helper::program(folder), &[helper::CRASH, pid, folder], helper::Wait::AtMost(REPORT_TIME))
            .is_ok_and(|answer| answer.is_success)
    {
        leave_own_run();
    }
}

/// The calling thread's id, or 0 if there is no box. After the first time it takes no system call.
#[inline]
pub(crate) fn thread_id() -> u32 {
    Thread::current().lane.id()
}

/// The calling thread has changed its name. It may never have an event that would say so, and yet be named as a lock's owner.
pub fn thread_renamed() {
    if let Some(recorder) = Recorder::owned() {
        let now = clock::ticks();
        Thread::current().lane.identify_anew(recorder, now);
        // Its earlier name may be on another lane, so only the time shows which is the later.
        if let Some(turn) = recorder.lanes.shared_turn(recorder, now, 2) {
            fill(turn.room, 1, [now]);
            turn.publish_note(kind::RENAMED, 2);
        }
    }
}

/// Two words of the calling thread's own, for the preloaded library, which can have no `thread_local!`.
#[inline(always)]
pub fn thread_scratch() -> &'static core::cell::Cell<(usize, usize)> {
    &Thread::current().scratch
}

/// Whether this is known to be the calling thread's id.
#[inline]
pub fn is_own_thread(id: u32) -> bool {
    Thread::current().lane.known_id() == Some(id)
}

/// Runs `exec`, which replaces the program with `target` and returns only if that fails.
pub fn replacing<T>(target: &[u8], exec: impl FnOnce() -> T) -> T {
    let fitting = target.get(..8 * (header::RESIDENT - header::EXEC_TARGET - 1)).unwrap_or(target);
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
