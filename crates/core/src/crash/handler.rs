//! The last moments of a process.
//!
//! The work is a list of steps, run on a stack of their own. A step that faults or runs out of time is abandoned where it
//! stands, and the list goes on with the next. At the end the signal is sent again, with the default action, to a thread
//! whose registers are as they were; so the status and the core dump are those that the program would have had.

use core::cell::UnsafeCell;
use core::ffi::{c_int, c_void};
use core::mem::zeroed;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use core::sync::atomic::{AtomicI32, AtomicPtr, AtomicU32, AtomicUsize};

use libc::siginfo_t;
use tailcone_box::record::Topic;

use super::dispositions::{SIGNALS, set_real_action};
use super::evidence::{self, Signal};
use super::threads::{self, ASKING_SIGNAL};
use crate::arch::{self, SignalContext, system_call};
use crate::private::Once;
use crate::recorder::{RECORDER, Recorder, own_pid};
use crate::signal::{self, Timer};
use crate::{describe, helper, process, thread};

type Step = fn(&Signal);

const STEPS: [(&str, Step); 7] = [
    ("the signal and the stack", evidence::fault_and_stack),
    ("the abort message", evidence::abort_message),
    ("the exception's type", evidence::exception_type),
    ("the mapping at the address", evidence::mapping),
    ("the memory and limits", |_| {
        describe::limits();
        describe::present_state();
    }),
    ("the managed frames", evidence::managed_stack),
    ("the other threads", |_| threads::collect()),
];
const STEP_NANOS: u64 = 500_000_000;
const STACK_BYTES: usize = 128 << 10;
/// For tests: `fault:N` or `hang:N` breaks the Nth step.
const TEST_VARIABLE: &str = "TAILCONE_TEST_CRASH_STEP";

#[repr(align(16))]
struct Stack(UnsafeCell<[u8; STACK_BYTES]>);

// SAFETY: only the one thread that is recording the crash uses it.
unsafe impl Sync for Stack {}

static STACK: Stack = Stack(UnsafeCell::new([0; STACK_BYTES]));
static SIGNAL: AtomicI32 = AtomicI32::new(0);
static INFO: AtomicPtr<siginfo_t> = AtomicPtr::new(null_mut());
static CONTEXT: AtomicPtr<SignalContext> = AtomicPtr::new(null_mut());
/// How many steps have been begun.
static BEGUN: AtomicUsize = AtomicUsize::new(0);
const NO_TIMER: u32 = u32::MAX;
static TIMER: AtomicU32 = AtomicU32::new(NO_TIMER);
/// Whether to hang rather than fault, and where.
static BROKEN_STEP: Once<(bool, usize)> = Once::new();

pub fn read_test_switch() {
    // SAFETY: as for any reader of the environment.
    let switch = unsafe { helper::variable(TEST_VARIABLE) }.and_then(|value| value.to_str().ok()?.split_once(':'));
    switch.and_then(|(how, step)| BROKEN_STEP.set((how == "hang", step.parse().ok()?)));
}

fn run_on_own_stack(main: extern "C" fn(&()) -> !) -> ! {
    // SAFETY: only the crashing thread gets here, and it never goes back to what it left on this stack.
    unsafe { arch::continue_on_stack(STACK.0.get().cast::<u8>().add(STACK_BYTES), main, &()) }
}

/// Records the crash and dies of it. It returns only where the signal would not have been fatal.
///
/// # Safety
/// The pointers are those that the kernel gave the calling handler.
#[inline(always)]
pub unsafe fn die(signal: c_int, info: *mut siginfo_t, context: *mut SignalContext) {
    // SAFETY: the caller's contract.
    unsafe {
        // The first process of a PID namespace is not killed by a signal that is only sent.
        if (*info).si_code <= 0 && own_pid() == 1 {
            return;
        }
        // A `vfork` child has its parent's memory, and must not tell it that it is dying.
        if !RECORDER.is_callers() {
            die_of(signal, info, context);
        }
        if RECORDER.crashing_thread.compare_exchange(0, thread::own_id(), SeqCst, SeqCst).is_err() {
            on_second_signal(signal, info, context.cast());
        }
    }
    SIGNAL.store(signal, Relaxed);
    INFO.store(info, Relaxed);
    CONTEXT.store(context, Relaxed);
    BEGUN.store(0, Relaxed);
    run_on_own_stack(begin)
}

fn own_signals() -> impl Iterator<Item = c_int> {
    SIGNALS.into_iter().chain([ASKING_SIGNAL])
}

extern "C" fn begin(_: &()) -> ! {
    signal::block_all();
    // A later signal must not start again at the top of the signal stack, where the first one's frame is.
    signal::swap_stack(Some(&signal::NO_STACK));
    let first = SIGNAL.load(Relaxed);
    // SAFETY: all zeros is a valid action, and the handler has the type that the flags say.
    unsafe {
        let ours = libc::sigaction {
            sa_sigaction: on_second_signal as *const () as usize,
            sa_flags: libc::SA_SIGINFO | libc::SA_ONSTACK,
            ..zeroed()
        };
        set_real_action(first, &ours);
    }
    // The restorer is taken from a disposition that libc has made.
    let mut action = signal::swap_action(first, None);
    action[3] = u64::MAX;
    own_signals().for_each(|own| _ = signal::swap_action(own, Some(&action)));
    let timer = Timer::create(libc::CLOCK_MONOTONIC, thread::own_id(), ASKING_SIGNAL, 0);
    TIMER.store(timer.map_or(NO_TIMER, |timer| timer.0), Relaxed);
    run_steps(&())
}

fn set_deadline(nanos: u64) {
    Timer(TIMER.load(Relaxed)).set(nanos, 0);
}

/// Runs `step` where a fault or the deadline ends it.
fn guarded(step: impl FnOnce()) {
    set_deadline(STEP_NANOS);
    signal::swap_mask(libc::SIG_UNBLOCK, own_signals().fold(0, |set, signal| set | 1 << (signal - 1)));
    step();
    set_deadline(0);
    signal::block_all();
}

extern "C" fn run_steps(_: &()) -> ! {
    let (number, info, context) = (SIGNAL.load(Relaxed), INFO.load(Relaxed), CONTEXT.load(Relaxed));
    // SAFETY: the first signal's frame stays as it is until the thread returns through it.
    let signal = unsafe { Signal { number, info: &*info, context: &*context } };
    // Each step has two turns: itself, and then, only if it was abandoned, saying so.
    while let turn = BEGUN.fetch_add(1, Relaxed)
        && let Some((name, step)) = STEPS.get(turn / 2)
    {
        guarded(|| {
            if turn % 2 == 1 {
                return evidence::note(
                    Topic::Gap,
                    format_args!("the crash handler failed while it was recording {name}"),
                );
            }
            Recorder::open();
            process::announce_crash(number);
            break_if_asked(turn / 2);
            step(&signal);
            BEGUN.fetch_add(1, Relaxed);
        });
    }
    process::report_own_crash();
    // SAFETY: these are the first signal's.
    unsafe { die_of(number, info, context) }
}

fn break_if_asked(step: usize) {
    match BROKEN_STEP.get().filter(|broken| broken.1 == step) {
        Some((true, _)) => threads::park(),
        // SAFETY: not at all. It is meant to fault.
        Some((false, _)) => _ = core::hint::black_box(unsafe { arch::load_last_word(8, 8) }),
        None => {}
    }
}

/// The handler of every fatal signal once one has come.
extern "C" fn on_second_signal(signal: c_int, info: *mut siginfo_t, context: *mut c_void) -> ! {
    if RECORDER.crashing_thread.load(Acquire) == thread::own_id() {
        run_on_own_stack(run_steps);
    }
    // SAFETY: the pointers are the kernel's.
    unsafe {
        if !RECORDER.is_callers() {
            die_of(signal, info, context.cast());
        }
        threads::answer(&*context.cast())
    }
}

/// # Safety
/// As for [`die`].
unsafe fn die_of(signal: c_int, info: *mut siginfo_t, context: *mut SignalContext) -> ! {
    // SAFETY: all zeros is the default action. The signal is blocked until the return, and then comes at once.
    unsafe {
        signal::block_all();
        set_real_action(signal, &zeroed());
        // Neither of these comes again by itself, and the first process of a PID namespace cannot send itself one.
        if own_pid() == 1 && [libc::SIGTRAP, libc::SIGSYS].contains(&signal) {
            system_call(libc::SYS_exit_group, [128 + signal as u64, 0, 0, 0, 0]);
        }
        signal::raise(signal, info);
        // Nothing else may come first.
        (&raw mut (*context).uc_sigmask).cast::<u64>().write(!(1 << (signal - 1)));
        arch::return_from_signal(context)
    }
}
