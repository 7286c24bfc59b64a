//! What each thread keeps for itself. It is small, because every thread of the program pays for it, and it works at
//! every stage of a thread's life, because it has no constructor and no destructor.

use core::cell::Cell;
use core::sync::atomic::AtomicBool;

use crate::alloc::{Sampler, is_beside_preload};
use crate::context::ThreadContext;
use crate::crash::SignalStack;
use crate::event::{BuiltIn, EventType, Fields};
use crate::interrupt::{self, ThreadTimer};
use crate::lanes::ThreadLane;
use crate::private::Once;
use crate::recorder::Recorder;
use crate::stack::{OwnStack, Trail};
use crate::vm::ThreadRuntime;
use crate::{arch, clock, log};

static EXIT_KEY: Once<libc::pthread_key_t> = Once::new();

/// All zeros is the starting state.
#[repr(C)]
pub struct Thread {
    /// First, where [`arch::spend_budget`] expects its budget.
    pub sampler: Sampler,
    pub lane: ThreadLane,
    pub context: ThreadContext,
    pub signal_stack: SignalStack,
    pub stack: OwnStack,
    pub trail: Trail,
    pub timer: ThreadTimer,
    /// Whether it has been met and has yet to be given its timer. A signal handler may do that.
    pub awaits_timer: AtomicBool,
    pub managed: ThreadRuntime,
    pub scratch: Cell<(usize, usize)>,
    random: Cell<u64>,
    is_watched: Cell<bool>,
}

impl Thread {
    /// The calling thread's state. It cannot be sent to another thread, which might outlive it.
    #[inline(always)]
    pub fn current() -> &'static Self {
        // SAFETY: the memory is this thread's own, zeros are valid for every field, and `Thread` is not `Sync`.
        unsafe { &*arch::thread_state() }
    }

    /// The next number of a SplitMix64 sequence.
    pub fn random(&self) -> u64 {
        let state = match self.random.get() {
            0 => mix(arch::cycles() ^ (arch::thread_pointer() as u64).rotate_left(32)),
            state => state.wrapping_add(0x9e37_79b9_7f4a_7c15),
        };
        self.random.set(state);
        mix(state)
    }

    /// Keeps a forked child from sampling exactly the allocations that its siblings do.
    pub fn reseed(&self) {
        self.random.set(0);
        self.sampler.reset();
    }
}

/// Takes on a thread that is new to the recorder: it is announced and sampled, and gives back what it holds when it
/// ends. `parent` is the thread that made it, or 0.
#[inline]
pub fn meet(parent: u32) {
    #[cold]
    fn welcome(key: libc::pthread_key_t, parent: u32) {
        // SAFETY: the key is one of those whose values need no allocation.
        unsafe { libc::pthread_setspecific(key, core::ptr::dangling()) };
        if crate::crash::is_installed() {
            Thread::current().signal_stack.provide();
        }
        interrupt::thread_starts();
        if rustix::thread::gettid() != rustix::process::getpid() {
            announce("Thread added", BuiltIn::ThreadStart, &(parent,));
        }
    }
    if let Some(&key) = EXIT_KEY.get().filter(|_| !Thread::current().is_watched.replace(true)) {
        welcome(key, parent);
    }
}

fn announce(message: &str, event: BuiltIn, fields: &impl Fields) {
    if !is_beside_preload() {
        log!(log::THREADS, "{message}");
        EventType::of(event).now().into_iter().for_each(|stamp| stamp.write_aside(fields));
    }
}

/// Whether threads are seen to end.
pub fn sees_exits() -> bool {
    EXIT_KEY.get().is_some()
}

/// Has threads come and go unseen from now on.
pub fn withdraw_exit_key() {
    EXIT_KEY.withdraw();
}

/// Prepares for [`meet`].
pub fn create_exit_key() {
    /// glibc keeps the values of this many keys inside the thread, and calls `calloc` for the others.
    const KEYS_WITHOUT_ALLOCATION: libc::pthread_key_t = 32;

    extern "C" fn thread_ends(_: *mut core::ffi::c_void) {
        if !sees_exits() {
            return;
        }
        interrupt::thread_ends();
        Thread::current().signal_stack.give_back();
        if let Some(recorder) = Recorder::open() {
            let thread = Thread::current();
            thread.lane.identify_anew(recorder, clock::ticks());
            announce("Thread exited", BuiltIn::ThreadEnd, &());
            thread.context.leave();
            thread.lane.leave(recorder);
        }
    }

    let mut key = 0;
    // SAFETY: the module is pinned, so the destructor is never unloaded. Without a usable key, nothing is given back.
    if unsafe { libc::pthread_key_create(&mut key, Some(thread_ends)) } == 0 && key < KEYS_WITHOUT_ALLOCATION {
        EXIT_KEY.set(key);
    }
}

/// Spreads each bit of `value` over the whole word.
#[inline]
pub fn mix(value: u64) -> u64 {
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}

/// The calling thread's id, from the kernel.
pub fn own_id() -> u32 {
    rustix::thread::gettid().as_raw_nonzero().get() as u32
}
