//! Running the helper: a short-lived process that does the work which needs a heap, such as decoding.
//!
//! The program must not notice it. So it is the child of a go-between, which shares the caller's memory as after
//! `vfork`, sends no SIGCHLD and is hidden from `wait`. All of this is signal-safe.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::ptr::null_mut;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::time::Duration;

use rustix::fd::{AsRawFd, BorrowedFd, OwnedFd};
use rustix::fs::{self, MemfdFlags, Mode, OFlags};
use rustix::io::{self, Errno};
use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use rustix::thread::{Timespec, nanosleep};
use tailcone_box::layout::HELPER_LINK;

use crate::arch::system_call;
use crate::process::RUN_VARIABLE;
use crate::signal;

/// The `argv[0]` by which a program knows that it is to be the helper.
pub const NAME: &CStr = c"tailcone-helper";

/// The request to make a run for a process, given its id and name. The answer is the folder, a null and the settings.
pub const PREPARE: &CStr = c"prepare";
/// The request to write a recording, given the process's id, its run's folder and the file.
pub const DUMP: &CStr = c"dump";
/// The request to write the recording and the report of a dying process, given its id and its run's folder.
pub const CRASH: &CStr = c"crash";

const MAX_ARGUMENTS: usize = 4;
const STACK_BYTES: usize = 32 << 10;
const MAX_VARIABLES: usize = 4096;
const POLL: Duration = Duration::from_millis(1);

unsafe extern "C" {
    static environ: *const *const c_char;
}

/// Which program is the helper.
#[derive(Clone, Copy)]
pub enum Program<'a> {
    /// This process's own executable.
    Own,
    /// The one at this path.
    At(&'a CStr),
    /// The one that the run's folder links to.
    OfRun(&'a CStr),
}

static IS_OWN_EXECUTABLE: AtomicBool = AtomicBool::new(false);

/// Says that the program's own executable can be its helper.
pub fn use_own_executable() {
    IS_OWN_EXECUTABLE.store(true, Relaxed);
}

/// The helper for a process of the run in `folder`.
pub fn program(folder: &CStr) -> Program<'_> {
    if IS_OWN_EXECUTABLE.load(Relaxed) { Program::Own } else { Program::OfRun(folder) }
}

/// How long the caller waits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// Not at all: the helper is left to itself.
    Never,
    /// Until it ends.
    Always,
    /// Until it ends, or is killed after this long.
    AtMost(Duration),
}

/// What a helper that has ended said.
pub struct Answer {
    /// Whether it did its work.
    pub is_success: bool,
    output: OwnedFd,
}

impl Answer {
    /// As much of its standard output as fits. After a failure, that says why.
    pub fn read<'a>(&self, buffer: &'a mut [u8]) -> &'a [u8] {
        let len = io::pread(&self.output, &mut *buffer, 0).unwrap_or(0);
        buffer.get(..len).unwrap_or_default()
    }
}

/// All the memory that the two new processes use.
#[repr(C, align(16))]
struct Scratch {
    stacks: [[u8; STACK_BYTES]; 2],
    environment: [*const c_char; MAX_VARIABLES],
    arguments: [*const c_char; MAX_ARGUMENTS + 2],
    program: c_int,
    output: c_int,
    wait: Wait,
    /// Set by whichever process fails to make or become the next.
    error: c_int,
    is_silent: bool,
    is_success: bool,
}

/// For a process that has no memory left.
static mut SPARE: core::mem::MaybeUninit<Scratch> = core::mem::MaybeUninit::uninit();
static IS_SPARE_TAKEN: AtomicBool = AtomicBool::new(false);

/// The device and inode of standard error.
pub(crate) fn error_file() -> Option<(u64, u64)> {
    // SAFETY: it is only looked at, and one that is closed gives an error.
    fs::fstat(unsafe { BorrowedFd::borrow_raw(libc::STDERR_FILENO) }).ok().map(|status| (status.st_dev, status.st_ino))
}

/// Runs the helper with `arguments`. Its standard error is the caller's, unless that number now stands for another file.
pub fn run(program: Program, arguments: &[&CStr], wait: Wait) -> io::Result<Answer> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let open = |path| fs::open(path, flags, Mode::empty());
    let program = match program {
        // Emulators translate only the first, and only the second outlasts the main thread.
        Program::Own => open(c"/proc/self/exe").or_else(|_| open(c"/proc/thread-self/exe")),
        Program::At(path) => open(path),
        Program::OfRun(folder) => fs::openat(crate::recorder::open_folder(folder)?, HELPER_LINK, flags, Mode::empty()),
    };
    // Above the standard descriptors, which the program may have closed.
    let [program, output] =
        [program, fs::memfd_create(NAME, MemfdFlags::CLOEXEC)].map(|file| io::fcntl_dupfd_cloexec(file?, 3));
    let (program, output) = (program?, output?);
    // SAFETY: the scratch is this call's alone, zeros are valid in it, and it outlives both uses of it: each `clone`
    // returns only once its child has called `exec` or ended. Signals are blocked meanwhile, so no handler of the
    // program's runs in a process that shares its memory.
    let outcome = unsafe {
        let has_spare = !IS_SPARE_TAKEN.swap(true, Acquire);
        let map = || {
            mm::mmap_anonymous(null_mut(), size_of::<Scratch>(), ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE)
        };
        let scratch = if has_spare { (&raw mut SPARE).cast::<Scratch>() } else { map()?.cast() };
        scratch.write_bytes(0, 1);
        (&raw mut (*scratch).wait).write(wait);
        (*scratch).is_silent = crate::recorder::CONFIG.get().is_some_and(|config| config.error_file != error_file());
        (*scratch).describe(arguments, program.as_raw_fd(), output.as_raw_fd());
        let (errno, mask) = (*libc::__errno_location(), signal::block_all());
        if let Some(child) = spawn(scratch, 0, go_between, 0) {
            _ = waitpid(Some(child), WaitOptions::from_bits_retain(libc::__WALL as u32));
        }
        signal::swap_mask(libc::SIG_SETMASK, mask);
        *libc::__errno_location() = errno;
        let outcome = ((*scratch).error, (*scratch).is_success);
        if has_spare {
            IS_SPARE_TAKEN.store(false, Release)
        } else {
            _ = mm::munmap(scratch.cast(), size_of::<Scratch>())
        }
        outcome
    };
    match outcome {
        (error @ 1..4096, _) => Err(Errno::from_raw_os_error(error)),
        (_, is_success) => Ok(Answer { is_success, output }),
    }
}

impl Scratch {
    /// # Safety
    /// No other thread changes the environment meanwhile, as for any reader of it.
    unsafe fn describe(&mut self, arguments: &[&CStr], program: c_int, output: c_int) {
        (self.program, self.output) = (program, output);
        let given = core::iter::once(NAME).chain(arguments.iter().copied().take(MAX_ARGUMENTS));
        self.arguments.iter_mut().zip(given).for_each(|(slot, argument)| *slot = argument.as_ptr());
        // The helper itself is not to be recorded.
        // SAFETY: `environ` is null, or a null-terminated array of terminated strings.
        let variables =
            unsafe { variables() }.filter(|variable| !variable.to_bytes().starts_with(RUN_VARIABLE.as_bytes()));
        self.environment
            .iter_mut()
            .take(MAX_VARIABLES - 1)
            .zip(variables)
            .for_each(|(slot, variable)| *slot = variable.as_ptr());
    }
}

/// The environment as `NAME=VALUE`, read without `getenv`, which some programs replace.
///
/// # Safety
/// No other thread changes the environment while the strings are in use.
pub(crate) unsafe fn variables() -> impl Iterator<Item = &'static CStr> {
    // SAFETY: `environ` is null, or a null-terminated array of terminated strings.
    (0..).map_while(|index| unsafe {
        (!environ.is_null() && !(*environ.add(index)).is_null()).then(|| CStr::from_ptr(*environ.add(index)))
    })
}

/// Whether the program runs with rights that its caller lacks.
pub fn is_privileged() -> bool {
    // SAFETY: reads a value that the kernel passed.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// One variable of the environment. A privileged program takes no orders from its caller's.
///
/// # Safety
/// No other thread changes the environment while the string is in use.
pub unsafe fn variable(name: &str) -> Option<&'static CStr> {
    // SAFETY: the caller's contract.
    let entries = unsafe { variables() }.take_while(|_| !is_privileged());
    let mut values =
        entries.filter_map(|entry| entry.to_bytes_with_nul().strip_prefix(name.as_bytes())?.strip_prefix(b"="));
    CStr::from_bytes_with_nul(values.next()?).ok()
}

/// # Safety
/// `scratch` is valid, and nobody else uses its `index`th stack.
unsafe fn spawn(
    scratch: *mut Scratch,
    index: usize,
    main: extern "C" fn(*mut c_void) -> c_int,
    exit_signal: c_int,
) -> Option<Pid> {
    // SAFETY: the child runs on a stack of its own while the caller is suspended.
    unsafe {
        let top = (&raw mut (*scratch).stacks).cast::<u8>().add((index + 1) * STACK_BYTES);
        let child = libc::clone(main, top.cast(), libc::CLONE_VM | libc::CLONE_VFORK | exit_signal, scratch.cast());
        if child < 0 {
            (*scratch).error = *libc::__errno_location();
        }
        Pid::from_raw(child.max(0))
    }
}

extern "C" fn go_between(scratch: *mut c_void) -> c_int {
    let scratch = scratch.cast::<Scratch>();
    // SAFETY: `run` is suspended and keeps the scratch. This process has its own signal dispositions, and a SIGCHLD that
    // was ignored would cost it the helper's status.
    unsafe {
        signal::swap_action(libc::SIGCHLD, Some(&Default::default()));
        let Some(helper) = spawn(scratch, 1, become_helper, libc::SIGCHLD) else { return 0 };
        let ended =
            |options| waitpid(Some(helper), options).ok().flatten().map(|(_, status)| status.exit_status() == Some(0));
        (*scratch).is_success = match (*scratch).wait {
            Wait::Never => true,
            Wait::Always => ended(WaitOptions::empty()) == Some(true),
            Wait::AtMost(limit) => {
                let pause = Timespec { tv_sec: 0, tv_nsec: POLL.subsec_nanos().into() };
                let mut polls = (0..limit.as_millis() / POLL.as_millis()).inspect(|_| _ = nanosleep(&pause));
                polls.find_map(|_| ended(WaitOptions::NOHANG)).unwrap_or_else(|| {
                    kill_process(helper, Signal::KILL).is_ok() && ended(WaitOptions::empty()) == Some(true)
                })
            }
        };
    }
    0
}

extern "C" fn become_helper(scratch: *mut c_void) -> c_int {
    const CLOSE_RANGE_CLOEXEC: u64 = 4;
    // SAFETY: as in `go_between`. The descriptors are this process's own copies.
    unsafe {
        let scratch = &mut *scratch.cast::<Scratch>();
        system_call(libc::SYS_dup3, [scratch.output as u64, 1, 0, 0, 0]);
        if scratch.is_silent {
            system_call(libc::SYS_dup3, [scratch.output as u64, 2, 0, 0, 0]);
        }
        system_call(libc::SYS_close_range, [3, u32::MAX.into(), CLOSE_RANGE_CLOEXEC, 0, 0]);
        let [arguments, environment] =
            [scratch.arguments.as_ptr(), scratch.environment.as_ptr()].map(|array| array as u64);
        let call = [scratch.program as u64, c"".as_ptr() as u64, arguments, environment, libc::AT_EMPTY_PATH as u64];
        scratch.error = system_call(libc::SYS_execveat, call).wrapping_neg() as c_int;
    }
    1
}
