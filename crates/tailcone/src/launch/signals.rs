//! The launcher's signals, all blocked and read from a descriptor.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::null_mut;

use libc::{SIG_DFL, c_int, signalfd_siginfo, sigset_t};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};

/// How signals stood when the launcher was started, which is how the program must find them.
#[derive(Clone, Copy)]
pub struct Inherited {
    mask: sigset_t,
    /// The launcher needs its children's statuses, and `Command` resets SIGPIPE.
    dispositions: [(c_int, libc::sighandler_t); 2],
}

impl Inherited {
    pub fn restore(&self) {
        // SAFETY: after `exec`, a disposition is only ever "default" or "ignore".
        unsafe {
            self.dispositions.iter().for_each(|&(signal, disposition)| _ = libc::signal(signal, disposition));
            libc::sigprocmask(libc::SIG_SETMASK, &self.mask, null_mut());
        }
    }
}

pub struct Signals {
    pending: OwnedFd,
    inherited: Inherited,
}

fn set_of(signals: Option<&[c_int]>) -> sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: the first call initializes the set. `None` means all.
    unsafe {
        if signals.is_some() {
            libc::sigemptyset(set.as_mut_ptr())
        } else {
            libc::sigfillset(set.as_mut_ptr())
        };
        signals.into_iter().flatten().for_each(|&signal| _ = libc::sigaddset(set.as_mut_ptr(), signal));
        set.assume_init()
    }
}

impl Signals {
    pub fn take_over() -> io::Result<Self> {
        let (all, mut mask) = (set_of(None), set_of(None));
        // SAFETY: plain calls on valid sets; the descriptor is new.
        unsafe {
            libc::sigprocmask(libc::SIG_BLOCK, &all, &mut mask);
            let dispositions = [libc::SIGCHLD, libc::SIGPIPE].map(|signal| (signal, libc::signal(signal, SIG_DFL)));
            match libc::signalfd(-1, &all, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
                -1 => Err(io::Error::last_os_error()),
                pending => {
                    Ok(Self { pending: OwnedFd::from_raw_fd(pending), inherited: Inherited { mask, dispositions } })
                }
            }
        }
    }

    pub fn inherited(&self) -> Inherited {
        self.inherited
    }

    pub fn as_fd(&self) -> BorrowedFd<'_> {
        self.pending.as_fd()
    }

    /// The signals that have arrived.
    pub fn drain(&self) -> impl Iterator<Item = signalfd_siginfo> {
        std::iter::from_fn(|| {
            let mut info = MaybeUninit::<signalfd_siginfo>::uninit();
            // SAFETY: a read that succeeds fills the whole struct.
            unsafe {
                (libc::read(self.pending.as_raw_fd(), info.as_mut_ptr().cast(), size_of_val(&info)) > 0)
                    .then(|| info.assume_init())
            }
        })
    }
}

/// Sends on a signal to a process, or to the group of a negative id, with its value if it was queued with one.
pub fn forward(info: &signalfd_siginfo, pid: libc::pid_t) {
    let signal = info.ssi_signo as c_int;
    // SAFETY: plain system calls; the value is only passed along.
    unsafe {
        match info.ssi_code {
            libc::SI_QUEUE if pid > 0 => {
                libc::sigqueue(pid, signal, libc::sigval { sival_ptr: info.ssi_ptr as *mut _ })
            }
            _ => libc::kill(pid, signal),
        };
    }
}

/// Lets these signals act on this process again.
pub fn unblock(signals: &[c_int]) {
    // SAFETY: a plain call on a valid set.
    unsafe { libc::sigprocmask(libc::SIG_UNBLOCK, &set_of(Some(signals)), null_mut()) };
}

/// Takes a signal's default action, as the program has: stops until continued, or dies. PID 1 does neither.
pub fn suffer(signal: c_int) {
    // SAFETY: plain calls that install no handler.
    unsafe {
        libc::signal(signal, SIG_DFL);
        libc::kill(libc::getpid(), signal);
        unblock(&[signal]);
        libc::sigprocmask(libc::SIG_BLOCK, &set_of(None), null_mut());
    }
}

/// Dies of `signal` without a core dump, which would replace the program's. Gives the status to exit with if it cannot.
pub fn die_of(signal: c_int) -> i32 {
    _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
    suffer(signal);
    128 + signal
}
