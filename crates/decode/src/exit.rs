//! How a process ended, from the evidence alone.

use libc::{
    SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGINT, SIGKILL, SIGPIPE, SIGQUIT, SIGSEGV, SIGSYS, SIGTERM, SIGTRAP, SIGXCPU,
    SIGXFSZ,
};
use tailcone_box::read::Header;
use tailcone_box::read::spool::Death;
use tailcone_box::record::Ending;
use tailcone_core::process::PANIC_STATUS;

/// The kind of end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It exited with this status.
    Exit(i32),
    /// A Rust panic made it exit.
    Panic,
    /// It died of this signal.
    Signal(i32),
    /// The kernel's OOM killer ended it.
    OutOfMemory,
    /// It is gone, and nobody saw how.
    Unknown,
}

/// Linux's signals from 1 on, each with what it says about the death.
const SIGNALS: [(&str, &str); 31] = [
    ("SIGHUP", "hangup"),
    ("SIGINT", "interrupt"),
    ("SIGQUIT", "quit"),
    ("SIGILL", "illegal instruction"),
    ("SIGTRAP", "breakpoint trap"),
    ("SIGABRT", "abort"),
    ("SIGBUS", "bus error"),
    ("SIGFPE", "arithmetic fault"),
    ("SIGKILL", "sender unknown"),
    ("SIGUSR1", "user signal 1"),
    ("SIGSEGV", "segmentation fault"),
    ("SIGUSR2", "user signal 2"),
    ("SIGPIPE", "broken pipe"),
    ("SIGALRM", "timer expired"),
    ("SIGTERM", "asked to end"),
    ("SIGSTKFLT", "coprocessor stack fault"),
    ("SIGCHLD", "child changed state"),
    ("SIGCONT", "continue"),
    ("SIGSTOP", "stop"),
    ("SIGTSTP", "stop from the terminal"),
    ("SIGTTIN", "terminal input"),
    ("SIGTTOU", "terminal output"),
    ("SIGURG", "urgent data"),
    ("SIGXCPU", "CPU time limit"),
    ("SIGXFSZ", "file size limit"),
    ("SIGVTALRM", "virtual timer expired"),
    ("SIGPROF", "profiling timer expired"),
    ("SIGWINCH", "window resized"),
    ("SIGIO", "input or output possible"),
    ("SIGPWR", "power failure"),
    ("SIGSYS", "forbidden system call"),
];

impl Cause {
    /// From a wait status.
    pub fn of(death: &Death) -> Self {
        match death.wait_status {
            _ if death.out_of_memory => Self::OutOfMemory,
            status if libc::WIFSIGNALED(status) => Self::Signal(libc::WTERMSIG(status)),
            status => Self::Exit(libc::WEXITSTATUS(status)),
        }
    }

    /// A wait status outranks the box, since a process can still crash after it has called `exit`.
    pub(crate) fn from_evidence(death: Option<&Death>, last_box: Option<&Header>) -> Self {
        let announced = last_box.and_then(|header| match header.ending {
            Ending::Exit => Some(Self::Exit(header.exit_status.into())),
            Ending::Crash => Some(Self::Signal(header.exit_status.into())),
            _ => None,
        });
        death.map(Self::of).or(announced).unwrap_or(Self::Unknown)
    }

    /// Whether the end would be a panic's, if the process had had one.
    pub fn may_be_panic(self) -> bool {
        self == Self::Exit(PANIC_STATUS)
    }

    pub(crate) fn status(self) -> Option<i32> {
        match self {
            Self::Exit(status) => Some(status),
            Self::Panic => Some(PANIC_STATUS),
            _ => None,
        }
    }

    fn is_crash(self) -> bool {
        matches!(self, Self::Signal(SIGSEGV | SIGBUS | SIGILL | SIGFPE | SIGTRAP | SIGSYS | SIGABRT))
    }

    /// Whether such an end gets a crash report. Programs kill their own children as a matter of course.
    pub fn needs_report(self, is_main_program: bool) -> bool {
        match self {
            Self::Exit(_) | Self::Signal(SIGTERM | SIGINT | SIGPIPE) => false,
            Self::OutOfMemory | Self::Signal(SIGQUIT | SIGXCPU | SIGXFSZ) => true,
            _ => is_main_program || self.is_crash(),
        }
    }

    /// The `cause` field of `tailcone.Exit`.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Exit(_) => "exit",
            Self::Panic => "panic",
            Self::Signal(SIGKILL) => "killed",
            Self::Signal(_) if self.is_crash() => "crash",
            Self::Signal(_) => "signal",
            Self::OutOfMemory => "out of memory",
            Self::Unknown => "unknown",
        }
    }

    fn signal_facts(self) -> Option<(String, &'static str)> {
        let number = match self {
            Self::Signal(number) => number,
            Self::OutOfMemory => SIGKILL,
            Self::Exit(_) | Self::Panic | Self::Unknown => return None,
        };
        Some(match SIGNALS.get((number as usize).wrapping_sub(1)) {
            Some(&(name, meaning)) => (name.into(), meaning),
            None => (format!("signal {number}"), "a real-time signal"),
        })
    }

    pub(crate) fn signal_number(self) -> Option<i32> {
        if let Self::Signal(number) = self { Some(number) } else { None }
    }

    pub(crate) fn signal(self) -> Option<String> {
        self.signal_facts().map(|(name, _)| name)
    }

    /// The rest of a sentence that starts with the program's name.
    pub(crate) fn message(self) -> String {
        match (self, self.signal_facts()) {
            (Self::Exit(status), _) => format!("exited with status {status}"),
            (Self::Panic, _) => format!("panicked, and exited with status {PANIC_STATUS}"),
            (Self::OutOfMemory, _) => {
                "was killed by the kernel for lack of memory (its cgroup counted an OOM kill)".into()
            }
            (_, Some((name, meaning))) if self.is_crash() => format!("crashed with {name} ({meaning})"),
            (Self::Signal(SIGKILL), Some((name, meaning))) => format!("was killed by {name} ({meaning})"),
            (_, Some((name, meaning))) => format!("was ended by {name} ({meaning})"),
            (_, None) => "ended without calling exit, and nobody saw how".into(),
        }
    }
}
