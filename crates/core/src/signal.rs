//! The kernel's own calls for signals and timers. libc's would set `errno`, refuse the signals that it keeps for itself, and
//! pass through hooks. All of it is signal-safe.

use core::ffi::c_int;
use core::ptr::{from_ref, null};

use libc::stack_t;

use crate::arch::{KernelAction, system_call};
use crate::recorder::own_pid;
use crate::settings::SECOND_NANOS;

/// The size of the kernel's set of signals.
const SET_BYTES: u64 = 8;

/// No signal stack.
pub const NO_STACK: stack_t = stack_t { ss_sp: core::ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };

/// Changes the calling thread's mask, and gives the earlier one.
pub fn swap_mask(how: c_int, signals: u64) -> u64 {
    let mut old = 0_u64;
    let call = [how as u64, (&raw const signals) as u64, (&raw mut old) as u64, SET_BYTES, 0];
    // SAFETY: the kernel reads one word and writes another.
    unsafe { system_call(libc::SYS_rt_sigprocmask, call) };
    old
}

/// Blocks every signal, and gives the earlier mask.
pub fn block_all() -> u64 {
    swap_mask(libc::SIG_BLOCK, u64::MAX)
}

/// Gives a signal's disposition, after putting any `new` one in its place. That must be the recorder's own or the kernel's.
pub fn swap_action(signal: c_int, new: Option<&KernelAction>) -> KernelAction {
    let mut old = KernelAction::default();
    let call = [signal as u64, new.map_or(null(), from_ref) as u64, (&raw mut old) as u64, SET_BYTES, 0];
    // SAFETY: both are the kernel's structure.
    unsafe { system_call(libc::SYS_rt_sigaction, call) };
    old
}

/// The same for the calling thread's signal stack. A `new` one must be the recorder's own, or none.
pub fn swap_stack(new: Option<&stack_t>) -> Option<stack_t> {
    let mut old = NO_STACK;
    let call = [new.map_or(null(), from_ref) as u64, (&raw mut old) as u64, 0, 0, 0];
    // SAFETY: both are the kernel's structure.
    (unsafe { system_call(libc::SYS_sigaltstack, call) } == 0).then_some(old)
}

/// Sends a signal to a thread, with `info`, which has the layout of a `siginfo_t`.
pub fn send<Info>(pid: u32, thread: u32, signal: c_int, info: *const Info) -> bool {
    const { assert!(size_of::<Info>() == size_of::<libc::siginfo_t>()) };
    // SAFETY: the kernel only reads the structure, and refuses an address that it cannot read.
    unsafe { system_call(libc::SYS_rt_tgsigqueueinfo, [pid.into(), thread.into(), signal as u64, info as u64, 0]) == 0 }
}

/// The same to the calling thread.
pub fn raise<Info>(signal: c_int, info: *const Info) {
    send(own_pid(), crate::thread::own_id(), signal, info);
}

/// A timer's id. The kernel does not reuse one, so a call with a stale id is only refused.
#[derive(Clone, Copy)]
pub struct Timer(pub u32);

impl Timer {
    /// One that sends `signal` with `value` to `thread`.
    pub fn create(clock: libc::clockid_t, thread: u32, signal: c_int, value: usize) -> Option<Self> {
        // SAFETY: all zeros is a valid event, and the kernel writes only the timer's id.
        unsafe {
            let (mut event, mut timer): (libc::sigevent, u32) = (core::mem::zeroed(), 0);
            (event.sigev_notify, event.sigev_signo, event.sigev_notify_thread_id) =
                (libc::SIGEV_THREAD_ID, signal, thread as c_int);
            event.sigev_value.sival_ptr = core::ptr::without_provenance_mut(value);
            let call = [clock as u64, (&raw const event) as u64, (&raw mut timer) as u64, 0, 0];
            (system_call(libc::SYS_timer_create, call) == 0).then_some(Self(timer))
        }
    }

    /// Has it fire after `first` nanoseconds, or never for 0, and then after each `period` that is not 0.
    pub fn set(self, first: u64, period: u64) {
        let times = [period / SECOND_NANOS, period % SECOND_NANOS, first / SECOND_NANOS, first % SECOND_NANOS];
        // SAFETY: it is an `itimerspec`.
        unsafe { system_call(libc::SYS_timer_settime, [self.0.into(), 0, times.as_ptr() as u64, 0, 0]) };
    }

    pub fn delete(self) {
        // SAFETY: it takes no pointer.
        unsafe { system_call(libc::SYS_timer_delete, [self.0.into(), 0, 0, 0, 0]) };
    }
}
