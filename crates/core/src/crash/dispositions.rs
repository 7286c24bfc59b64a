//! Where the handler is installed, and what the program is shown instead.
//!
//! Under the preload, the handler stands in only for the default action. A program's own handler is called by the kernel
//! as ever, so a fault that it recovers from never reaches the recorder; one that it gives up on does, when it restores
//! the default or aborts. The crate cannot see such changes, so it puts the handler in front of whatever it finds.

use core::cell::UnsafeCell;
use core::ffi::{c_int, c_void};
use core::mem::zeroed;
use core::ptr::null_mut;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libc::{SA_ONSTACK, SA_RESETHAND, SA_SIGINFO, SIG_DFL, SIG_IGN, SIGABRT, SIGBUS, SIGSEGV, siginfo_t};

use super::{evidence, handler, signal_stack};
use crate::private::Once;
use crate::recorder::RECORDER;
use crate::thread::Thread;

pub(super) const SIGNALS: [c_int; 7] =
    [SIGSEGV, SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS, SIGABRT];

type Sigaction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;

/// Whether the recorder is told when the program changes a disposition.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sight {
    /// It is: see [`disposition_changed`].
    Interposed,
    /// It is not.
    Blind,
}

static SETUP: Once<(Sigaction, Sight)> = Once::new();
static HAS_CRAMPED_STACK: AtomicBool = AtomicBool::new(false);

/// The program's own dispositions, for the signals whose real one is the handler.
struct Displaced(UnsafeCell<[libc::sigaction; SIGNALS.len()]>);

// SAFETY: an entry is written only while the handler is not installed for its signal, and read only while it is. A
// program that changes one disposition from two threads at once has a race of its own.
unsafe impl Sync for Displaced {}

// SAFETY: all zeros is the default action.
static DISPLACED: Displaced = Displaced(UnsafeCell::new(unsafe { zeroed() }));

fn displaced(signal: c_int) -> Option<*mut libc::sigaction> {
    SIGNALS
        .iter()
        .position(|&known| known == signal)
        .map(|index| DISPLACED.0.get().cast::<libc::sigaction>().wrapping_add(index))
}

fn real_action(signal: c_int) -> Option<libc::sigaction> {
    // SAFETY: a query into a valid struct.
    unsafe {
        let mut action = zeroed();
        (SETUP.get()?.0(signal, null_mut(), &mut action) == 0).then_some(action)
    }
}

pub(super) fn set_real_action(signal: c_int, action: &libc::sigaction) {
    if let Some((sigaction, _)) = SETUP.get() {
        // SAFETY: the action is the program's own, the default or our handler.
        unsafe { sigaction(signal, action, null_mut()) };
    }
}

fn is_ours(action: &libc::sigaction) -> bool {
    action.sa_sigaction == on_signal as *const () as usize
}

/// Installs the handler through `sigaction`, which must be libc's own. Not for signal handlers.
pub fn install(sigaction: Sigaction, sight: Sight) {
    if SETUP.set((sigaction, sight)).is_some() {
        evidence::look_up_symbols();
        handler::read_test_switch();
        Thread::current().signal_stack.provide();
        SIGNALS.into_iter().for_each(disposition_changed);
    }
}

/// Gives the program its own dispositions, for good.
pub fn uninstall() {
    SIGNALS
        .into_iter()
        .for_each(|signal| hidden_action(signal).iter().for_each(|theirs| set_real_action(signal, theirs)));
    SETUP.withdraw();
}

/// Whether [`install`] has been called.
pub fn is_installed() -> bool {
    SETUP.get().is_some()
}

/// What the program takes a signal's disposition to be, if it is really the handler.
pub fn hidden_action(signal: c_int) -> Option<libc::sigaction> {
    // SAFETY: see `Displaced`.
    displaced(signal).filter(|_| real_action(signal).as_ref().is_some_and(is_ours)).map(|action| unsafe { *action })
}

/// The kernel restores the default unseen for a one-shot handler, and `abort` does after any handler that returns. A
/// handler on a cramped stack has to be given a larger one. A bus error may be the recorder's own.
fn needs_watching(signal: c_int, flags: c_int) -> bool {
    flags & SA_RESETHAND != 0
        || signal == SIGABRT
        || signal == SIGBUS
        || signal == SIGSEGV && flags & SA_ONSTACK != 0 && HAS_CRAMPED_STACK.load(Relaxed)
}

/// The program has set or removed the calling thread's signal stack.
pub fn signal_stack_changed(new: &libc::stack_t) {
    let new = Some(new).filter(|new| new.ss_flags & libc::SS_DISABLE == 0);
    Thread::current().signal_stack.note_programs(new);
    if new.is_some_and(|new| new.ss_size < signal_stack::CRAMPED_BYTES) && !HAS_CRAMPED_STACK.swap(true, Relaxed) {
        disposition_changed(SIGSEGV);
    }
}

/// Puts the handler in place of a signal's new disposition, if it is needed there.
pub fn disposition_changed(signal: c_int) {
    let Some((slot, &(_, sight))) = displaced(signal).zip(SETUP.get()).filter(|_| RECORDER.is_callers()) else {
        return;
    };
    let Some(theirs) = real_action(signal).filter(|action| action.sa_sigaction != SIG_IGN && !is_ours(action)) else {
        return;
    };
    let mut ours = libc::sigaction {
        sa_sigaction: on_signal as *const () as usize,
        sa_flags: theirs.sa_flags & !SA_RESETHAND | SA_SIGINFO,
        ..theirs
    };
    if theirs.sa_sigaction == SIG_DFL {
        ours.sa_flags |= SA_ONSTACK;
        // SAFETY: a valid set.
        unsafe { libc::sigfillset(&mut ours.sa_mask) };
    } else if sight == Sight::Interposed && !needs_watching(signal, theirs.sa_flags) {
        return;
    }
    // SAFETY: see `Displaced`.
    unsafe { *slot = theirs };
    set_real_action(signal, &ours);
}

/// It may be running on a small signal stack that holds two of the kernel's frames, so it keeps its own frame small.
extern "C" fn on_signal(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let Some(slot) = displaced(signal) else { return };
    // SAFETY: see `Displaced`. The arguments are the kernel's, and the program's handler takes what its flags say.
    unsafe {
        if signal == SIGBUS && (*info).si_code > 0 && is_box_cut_at((*info).si_addr().addr()) {
            return;
        }
        let (handler, flags) = ((*slot).sa_sigaction, (*slot).sa_flags);
        if handler == SIG_DFL {
            // A handler that was installed after ours may pass on all that it gets, as it would not to the default.
            if (*info).si_code > 0 || is_in_place(signal) {
                handler::die(signal, info, context.cast());
            }
            return;
        }
        // The fault comes again, and its handler then has room to abort.
        if signal == SIGSEGV && (*info).si_code > 0 && signal_stack::outgrow(&mut *context.cast()).is_some() {
            return;
        }
        if flags & SA_RESETHAND != 0 {
            restore_default(signal);
        }
        if flags & SA_SIGINFO != 0 {
            core::mem::transmute::<usize, extern "C" fn(c_int, *mut siginfo_t, *mut c_void)>(handler)(
                signal, info, context,
            );
        } else {
            core::mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal);
        }
        after_handler(signal, info, context);
    }
}

/// Mends the box if so. Another thread may have done that already.
#[inline(never)]
fn is_box_cut_at(address: usize) -> bool {
    RECORDER.region.holds(address)
        && (crate::arch::is_readable(address as u64 & !7) || RECORDER.region.abandon_file().is_ok())
}

#[inline(never)]
fn is_in_place(signal: c_int) -> bool {
    hidden_action(signal).is_some()
}

#[inline(never)]
fn restore_default(signal: c_int) {
    if is_in_place(signal) {
        // SAFETY: all zeros is the default action.
        set_real_action(signal, &unsafe { zeroed() });
        disposition_changed(signal);
    }
}

/// # Safety
/// The pointers are the kernel's.
#[inline(never)]
unsafe fn after_handler(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // A handler that gives up restores the default and returns, so that the fault comes again.
    if real_action(signal).is_some_and(|action| action.sa_sigaction == SIG_DFL) {
        disposition_changed(signal);
    }
    // SAFETY: the caller's contract.
    unsafe {
        // `abort` is about to restore the default unseen, and raise the signal again.
        if signal == SIGABRT && !signal_stack::is_cramped(&*context.cast()) && evidence::is_in_abort(&*context.cast()) {
            handler::die(signal, info, context.cast());
        }
    }
}
