//! The one signal that the recorder sends to running threads, for CPU samples and to ask for stacks. All of it is
//! signal-safe.
//!
//! It is the signal that glibc keeps for `pthread_cancel`. A program can neither block it, wait for it nor handle it, and
//! keeps every other signal for itself. If glibc puts its own handler in place, that ignores ours; and a signal of
//! glibc's that comes here is handed back together with the disposition. It is taken again after `pthread_cancel`, and whenever a thread starts or ends.

mod asking;
mod cpu;

use core::ffi::c_int;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};

pub use asking::{ask, is_safe_to_ask};
pub use cpu::greet;
pub(crate) use cpu::{ThreadTimer, Timers, retune};
use libc::siginfo_t;
use tailcone_box::layout::header;

use crate::arch::{self, KernelAction, SignalContext};
use crate::recorder::RECORDER;
use crate::thread::Thread;
use crate::{crash, signal, stack, thread};

/// The signal.
pub const SIGNAL: c_int = 32;

static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
static DISPLACED: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];

/// The kernel's `siginfo_t` for a timer.
#[repr(C)]
#[derive(Default)]
struct TimerInfo {
    signal: c_int,
    errno: c_int,
    code: c_int,
    padding: c_int,
    timer: c_int,
    overruns: c_int,
    value: u64,
    rest: [u64; 12],
}

/// Takes the signal, and starts sampling the calling thread. Another C library has other uses for it, and no stacks.
pub fn install() {
    if stack::can_walk() && thread::sees_exits() && !IS_INSTALLED.swap(true, Relaxed) {
        thread_starts();
        publish();
    }
}

/// Gives the signal up for good, as when the program changes its disposition behind glibc's back.
pub fn uninstall() {
    if is_installed() && RECORDER.is_callers() && IS_INSTALLED.swap(false, Relaxed) {
        cpu::stop_all();
        RECORDER.region.header().into_iter().for_each(|page| page[header::ANSWERS].store(0, Relaxed));
        Some(displaced()).filter(|theirs| theirs[0] > libc::SIG_IGN as u64).map(|theirs| swap_action(Some(&theirs)));
    }
}

/// Takes the signal again, as after `pthread_cancel`, which may have put glibc's handler in place.
pub fn reclaim() {
    if is_installed() {
        take_signal();
    }
}

fn displaced() -> KernelAction {
    DISPLACED.each_ref().map(|word| word.load(Relaxed))
}

fn is_installed() -> bool {
    IS_INSTALLED.load(Relaxed)
}

/// Says in the box whether threads can be asked.
pub(crate) fn publish() {
    RECORDER.region.count(header::ANSWERS, is_installed().into());
}

pub(crate) fn thread_starts() {
    Thread::current().awaits_timer.store(true, Relaxed);
    start_awaited_timer();
}

/// A thread that records while the recorder starts is met before the signal is taken, and waits for its greeting.
fn start_awaited_timer() {
    if is_installed() && Thread::current().awaits_timer.swap(false, Relaxed) {
        take_signal();
        cpu::start();
    }
}

pub(crate) fn thread_ends() {
    Thread::current().awaits_timer.store(false, Relaxed);
    cpu::stop();
    reclaim();
}

fn swap_action(new: Option<&KernelAction>) -> KernelAction {
    signal::swap_action(SIGNAL, new)
}

fn take_signal() {
    let ours = arch::action_for(on_signal);
    let note_if_foreign = |action: KernelAction| {
        (action[0] != ours[0]).then(|| DISPLACED.iter().zip(action).for_each(|(slot, word)| slot.store(word, Relaxed)))
    };
    // It is noted first, since a signal of glibc's may come at once.
    if note_if_foreign(swap_action(None)).is_some() {
        note_if_foreign(swap_action(Some(&ours)));
    }
}

/// It may be on a small signal stack, so it moves to a roomy one at once.
extern "C" fn on_signal(_: c_int, info: *mut siginfo_t, context: *mut SignalContext) {
    extern "C" fn with_room(&(info, context): &(&TimerInfo, *mut SignalContext)) {
        // SAFETY: it is the kernel's, for the handler that this is a part of.
        let context = unsafe { &mut *context };
        // A store to a box that has been cut is fatal while its signal is blocked, and the cut may come after this look.
        if RECORDER.region.is_cut(arch::is_readable) {
            _ = RECORDER.region.abandon_file();
        }
        crash::admit_bus_error(context);
        if info.timer == asking::NO_TIMER { asking::answer(info.value, context) } else { cpu::sample(info, context) }
    }
    // SAFETY: it is the kernel's, and its fields are plain numbers whatever the signal.
    let info = unsafe { &*info.cast::<TimerInfo>() };
    if info.code != libc::SI_TIMER {
        hand_back(info);
    } else if arch::has_libc_thread() {
        crash::call_on_own(with_room, &(info, context));
    }
}

#[cold]
fn hand_back(info: &TimerInfo) {
    let theirs = displaced();
    if theirs[0] != libc::SIG_IGN as u64 {
        swap_action(Some(&theirs));
        signal::raise(SIGNAL, info);
    }
}
