//! Stepping aside when the program restricts itself in a way that the recorder would not survive.

mod filter;

use core::ffi::{c_int, c_long};
use core::slice;

use filter::{Fate, worst_fate};
use libc::{sock_filter, sock_fprog};

use crate::arch::is_readable;
use crate::imports::Import;
use crate::recorder::{CONFIG, RECORDER};
use crate::{arch, describe, process, run_folder};

macro_rules! calls {
    ($($name:ident)*) => { &[$((stringify!($name), libc::$name)),*] };
}

/// The system calls that the recorder makes once it has started, which the manual lists too. These must work.
const VITAL: &[(&str, c_long)] = calls! {
    SYS_close SYS_getpid SYS_getppid SYS_gettid SYS_munmap SYS_prlimit64 SYS_rt_sigaction SYS_rt_sigprocmask SYS_rt_sigreturn
    SYS_rt_tgsigqueueinfo SYS_sigaltstack SYS_timer_delete
};
/// These may fail.
const OPTIONAL: &[(&str, c_long)] = calls! {
    SYS_clock_gettime SYS_fallocate SYS_fchmod SYS_flock SYS_fstat SYS_ftruncate SYS_getdents64 SYS_getpeername SYS_getrandom
    SYS_getsockopt SYS_madvise SYS_mmap SYS_mprotect SYS_nanosleep SYS_open SYS_openat SYS_prctl SYS_pread64 SYS_read SYS_readlinkat
    SYS_renameat SYS_rt_sigpending SYS_sendmsg SYS_socket SYS_tgkill SYS_timer_create SYS_timer_settime SYS_unlinkat
};
/// So may these, with which a process that has no keeper gets its report.
const KEEPERLESS: &[(&str, c_long)] = calls! {
    SYS_clone SYS_close_range SYS_dup3 SYS_execveat SYS_fcntl SYS_kill SYS_memfd_create SYS_wait4
};

/// # Safety
/// The program does not change the filter at `address` meanwhile.
unsafe fn filter_at<'a>(address: usize) -> Option<&'a [sock_filter]> {
    let is_whole = |start: usize, bytes: usize| {
        (start..start.saturating_add(bytes)).step_by(8).all(|word| is_readable(word as u64))
    };
    // SAFETY: the kernel has just read both. Libraries probe with null.
    unsafe {
        let program = (address != 0 && is_whole(address, size_of::<sock_fprog>()))
            .then(|| (address as *const sock_fprog).read_unaligned())?;
        let (start, len) = (program.filter, program.len.into());
        (!start.is_null() && start.is_aligned() && is_whole(start.addr(), len * size_of::<sock_filter>()))
            .then(|| slice::from_raw_parts(start, len))
    }
}

fn first_harmed(filter: &[sock_filter], is_keeperless: bool) -> Option<&'static str> {
    let lists = [
        (VITAL, Fate::Allowed),
        (OPTIONAL, Fate::Refused),
        (if is_keeperless { KEEPERLESS } else { &[] }, Fate::Refused),
    ];
    let harmed = |(calls, bearable): (&'static [(&str, c_long)], Fate)| {
        calls.iter().find(|call| worst_fate(filter, call.1 as u32) > bearable)
    };
    lists.into_iter().find_map(harmed)?.0.strip_prefix("SYS_")
}

/// The program is about to call `prctl` or `seccomp` with these arguments.
///
/// # Safety
/// They are fit for that call.
pub unsafe fn before_call(number: c_long, [what, how, details]: [usize; 3]) -> Option<()> {
    let (config, what) = (CONFIG.get()?, what as c_int);
    let mode = match number {
        libc::SYS_prctl if what == libc::PR_SET_SECCOMP => how as u32,
        libc::SYS_prctl if (what, how as c_int) == (libc::PR_SET_TSC, libc::PR_TSC_SIGSEGV) => {
            process::stop(format_args!("it forbade itself to read the cycle counter"));
            return None;
        }
        libc::SYS_seccomp if what as u32 == libc::SECCOMP_SET_MODE_FILTER => libc::SECCOMP_MODE_FILTER,
        libc::SYS_seccomp if (what as u32, how as u32, details) == (libc::SECCOMP_SET_MODE_STRICT, 0, 0) => {
            libc::SECCOMP_MODE_STRICT
        }
        _ => return None,
    };
    let harmed = match mode {
        libc::SECCOMP_MODE_STRICT => "almost everything",
        // SAFETY: the caller's contract.
        libc::SECCOMP_MODE_FILTER => first_harmed(unsafe { filter_at(details) }?, config.is_own_run)?,
        _ => return None,
    };
    run_folder::note_sandbox(filters());
    RECORDER.is_callers().then(|| process::stop(format_args!("it installed a seccomp filter that may forbid {harmed}")))
}

/// How many filters the calling thread has.
pub(crate) fn filters() -> u64 {
    let mut buffer = [0; 4096];
    let mut lines = describe::read(c"/proc/thread-self/status", &mut buffer).split(|&byte| byte == b'\n');
    lines
        .find_map(|line| str::from_utf8(line.strip_prefix(b"Seccomp_filters:")?).ok()?.trim().parse().ok())
        .unwrap_or(0)
}

static PRCTL: Import = Import::new(c"prctl");
pub(crate) static SYSCALL: Import = Import::new(c"syscall");

type Call = unsafe extern "C" fn(usize, usize, usize, usize, usize) -> c_long;

unsafe extern "C" fn watched_prctl(what: usize, how: usize, details: usize, d: usize, e: usize) -> c_long {
    // SAFETY: the arguments are the caller's.
    unsafe {
        before_call(libc::SYS_prctl, [what, how, details]);
        PRCTL.real::<Call>()(what, how, details, d, e)
    }
}

pub(crate) unsafe extern "C" fn watched_syscall(
    number: c_long,
    what: usize,
    how: usize,
    details: usize,
    d: usize,
    e: usize,
) -> c_long {
    // SAFETY: the arguments are the caller's.
    unsafe {
        before_call(number, [what, how, details]);
        SYSCALL.real::<unsafe extern "C" fn(c_long, ...) -> c_long>()(number, what, how, details, d, e)
    }
}

/// The imports through which a program restricts itself, each with a replacement that calls [`before_call`].
pub fn replacements() -> [(&'static Import, *const ()); 2] {
    [(&PRCTL, watched_prctl as *const ()), (&SYSCALL, arch::sifting_syscall as *const ())]
}
