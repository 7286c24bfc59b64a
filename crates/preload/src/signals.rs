//! The calls through which a program would notice the recorder's handlers, or forbid its system calls.

use libc::{SIG_ERR, c_int, stack_t};
use tailcone_core::{crash, interrupt, process, sandbox};

use crate::next;

/// Installs the handlers, if the process is being recorded.
pub(crate) fn install() {
    unsafe extern "C" fn real_sigaction(
        signal: c_int,
        new: *const libc::sigaction,
        old: *mut libc::sigaction,
    ) -> c_int {
        // SAFETY: the caller's contract.
        unsafe { next::sigaction(signal, new, old) }
    }
    if process::is_attached() {
        crash::install(real_sigaction, crash::Sight::Interposed);
        interrupt::install();
    }
}

pub unsafe fn sigaction(signal: c_int, new: *const libc::sigaction, old: *mut libc::sigaction) -> c_int {
    // SAFETY: the caller's contract. libc reads and writes both structs itself, so a bad pointer faults either way.
    unsafe {
        let shown = crash::hidden_action(signal);
        let result = next::sigaction(signal, new, old);
        if result == 0 {
            shown.zip(old.as_mut()).into_iter().for_each(|(shown, old)| *old = shown);
            if !new.is_null() {
                crash::disposition_changed(signal);
            }
        }
        result
    }
}

fn through(signal: c_int, real: impl FnOnce() -> usize) -> usize {
    let (shown, old) = (crash::hidden_action(signal), real());
    if old == SIG_ERR {
        return old;
    }
    crash::disposition_changed(signal);
    shown.map_or(old, |shown| shown.sa_sigaction)
}

pub unsafe fn signal(signal: c_int, handler: usize) -> usize {
    // SAFETY: the caller's contract.
    through(signal, || unsafe { next::signal(signal, handler) })
}

pub unsafe fn __sysv_signal(signal: c_int, handler: usize) -> usize {
    // SAFETY: the caller's contract.
    through(signal, || unsafe { next::__sysv_signal(signal, handler) })
}

pub use {__sysv_signal as sysv_signal, signal as bsd_signal};

/// The thread's own signal stack, if it sets one, takes the place of ours. It is never shown ours.
pub unsafe fn sigaltstack(new: *const stack_t, old: *mut stack_t) -> c_int {
    // SAFETY: the caller's contract. The structs are touched only after the kernel has.
    unsafe {
        let result = next::sigaltstack(new, old);
        if result == 0 {
            old.as_mut().into_iter().for_each(crash::disguise_signal_stack);
            new.as_ref().into_iter().for_each(crash::signal_stack_changed);
        }
        result
    }
}

pub unsafe fn pthread_cancel(thread: libc::pthread_t) -> c_int {
    // SAFETY: the caller's contract.
    let result = unsafe { next::pthread_cancel(thread) };
    interrupt::reclaim();
    result
}

/// The real one is variadic.
pub unsafe fn prctl(what: c_int, how: usize, details: usize, d: usize, e: usize) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        sandbox::before_call(libc::SYS_prctl, [what as usize, how, details]);
        let result = next::prctl(what, how, details, d, e);
        if what == libc::PR_SET_NAME {
            process::thread_renamed();
        }
        result
    }
}
