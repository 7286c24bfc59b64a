//! A stack for the handler, for threads that have none, so that a stack overflow can be recorded.

use core::cell::Cell;
use core::ffi::c_void;
use core::num::NonZeroU32;
use core::ptr::null_mut;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use libc::stack_t;
use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};
use tailcone_box::write::fill;

use crate::arch::{self, Interrupted, PAGE_BYTES, SignalContext};
use crate::private::List;
use crate::recorder::{ARENA, RECORDER};
use crate::signal::{NO_STACK, block_all, swap_mask, swap_stack};
use crate::thread::Thread;
use crate::{alloc, stack};

/// The program's own handlers may come to run on it, so it is roomy. Pages that are never used cost nothing.
const BYTES: usize = 256 << 10;
/// Each takes two of the process's mappings, of which the kernel allows 65,530.
const MAX_STACKS: usize = 4096;

/// A smaller stack, such as Rust's of 8 KiB, may hold the frame of a fault but not also that of the `abort` that follows.
pub const CRAMPED_BYTES: usize = 32 << 10;

static SPARE: List = List::new();
static MADE: AtomicUsize = AtomicUsize::new(0);

/// With this much room for the kernel's frame and the start of a handler, unless the kernel asks for more.
const MIN_BYTES: usize = 4096;

/// A thread's signal stacks.
pub struct SignalStack {
    /// The one that it has been given, as two words in the arena: a link, and its address.
    given: Cell<Option<NonZeroU32>>,
    /// The start and size of the one that the program has set, or zeros.
    programs: Cell<(usize, usize)>,
}

fn make() -> Option<NonZeroU32> {
    MADE.fetch_update(Relaxed, Relaxed, |made| (made < MAX_STACKS).then_some(made + 1)).ok()?;
    let (node, guard) = (ARENA.allocate(2)?, PAGE_BYTES as usize);
    // SAFETY: a new mapping, whose first page stays inaccessible.
    let start = unsafe {
        let pages = mm::mmap_anonymous(
            null_mut(),
            guard + BYTES,
            ProtFlags::empty(),
            MapFlags::PRIVATE | MapFlags::NORESERVE | MapFlags::STACK,
        )
        .ok()?;
        mm::mprotect(pages.add(guard), BYTES, MprotectFlags::READ | MprotectFlags::WRITE)
            .ok()
            .map(|()| pages.add(guard))?
    };
    fill(ARENA.words(node)?, 1, [start.expose_provenance() as u64]);
    Some(node)
}

impl SignalStack {
    fn start(&self) -> Option<*mut c_void> {
        Some(core::ptr::with_exposed_provenance_mut(ARENA.words(self.given.get()?)?.get(1)?.load(Relaxed) as usize))
    }

    fn obtain(&self) -> Option<stack_t> {
        self.given.set(self.given.get().or_else(|| SPARE.pop(&ARENA)).or_else(make));
        Some(stack_t { ss_sp: self.start()?, ss_flags: 0, ss_size: BYTES })
    }

    /// Gives the calling thread a signal stack, unless it has one.
    pub fn provide(&self) -> Option<()> {
        swap_stack(None).filter(|current| current.ss_flags & libc::SS_DISABLE != 0)?;
        swap_stack(Some(&self.obtain()?)).map(drop)
    }

    fn stand_in(&self) -> Option<()> {
        (super::is_installed() && RECORDER.is_callers()).then(|| swap_stack(Some(&self.obtain()?)).map(drop))?
    }

    /// A program may get away with a stack that is too small or gone, as long as no signal comes. Samples do come, so ours
    /// stands in for one that is too small, that is a local variable, or that is [`released`].
    pub fn note_programs(&self, new: Option<&stack_t>) {
        let (start, bytes) = new.map_or((0, 0), |new| (new.ss_sp.expose_provenance(), new.ss_size));
        alloc::watch_free(self.programs.replace((start, bytes)).0, start);
        // SAFETY: it only reads the auxiliary vector.
        let needed = || MIN_BYTES.max(unsafe { libc::getauxval(libc::AT_MINSIGSTKSZ) } as usize);
        if start != 0 && super::is_installed() && (bytes < needed() || stack::is_on_own_stack(start as u64)) {
            self.stand_in();
        }
    }

    /// Takes it back from a thread that is ending.
    pub fn give_back(&self) -> Option<()> {
        self.note_programs(None);
        if swap_stack(None)?.ss_sp == self.start()? {
            swap_stack(Some(&NO_STACK))?;
        }
        // A sanitizer unmaps whatever signal stack it finds.
        let is_mapped = arch::is_readable(self.start()?.addr() as u64 + BYTES as u64 - 8);
        self.given.take().filter(|_| is_mapped).map(|node| SPARE.push(&ARENA, node))
    }
}

/// Turns the calling thread's real signal stack into the one that the program takes it to have.
pub fn disguise_signal_stack(real: &mut stack_t) {
    let own = &Thread::current().signal_stack;
    if own.start() == Some(real.ss_sp) {
        let (start, ss_size) = own.programs.get();
        let ss_flags = if start == 0 { libc::SS_DISABLE } else { real.ss_flags };
        *real = stack_t { ss_sp: core::ptr::with_exposed_provenance_mut(start), ss_flags, ss_size };
    }
}

/// The calling thread is about to free or unmap this memory.
pub fn released(start: usize, bytes: usize) {
    let own = &Thread::current().signal_stack;
    let (programs, _) = own.programs.get();
    if programs != 0 && programs.wrapping_sub(start) < bytes {
        own.stand_in();
    }
}

fn holds(stack: &stack_t, address: usize) -> bool {
    address.wrapping_sub(stack.ss_sp.addr()) < stack.ss_size
}

/// Goes on with `main` on the thread's roomy stack, wherever its handler began. It returns if there is none to be had.
pub fn move_to_own(main: extern "C" fn(&SignalContext) -> !, context: &SignalContext) {
    match Thread::current().signal_stack.obtain() {
        Some(own) if holds(&own, core::ptr::from_ref(context).addr()) => main(context),
        // SAFETY: the stack is this thread's own, and the thread is not on it.
        Some(own) => unsafe { arch::continue_on_stack(own.ss_sp.cast::<u8>().add(BYTES), main, context) },
        None => {}
    }
}

/// Calls `work` on that stack and comes back. Every signal must be blocked.
pub fn call_on_own<T>(work: extern "C" fn(&T), argument: &T) {
    match Thread::current().signal_stack.obtain() {
        Some(own) if holds(&own, core::ptr::from_ref(argument).addr()) => work(argument),
        // SAFETY: the stack is this thread's, which is not on it, and no handler can come to use it meanwhile.
        Some(own) => unsafe { arch::call_on_stack(own.ss_sp.cast::<u8>().add(BYTES), work, argument) },
        None => {}
    }
}

/// For work that [`call_on_own`] has called: lets a bus error through, unless the program had it blocked. The handler's
/// return undoes all of this.
pub fn admit_bus_error(context: &SignalContext) -> Option<()> {
    // SAFETY: the set is the kernel's, and the signal is valid.
    (unsafe { libc::sigismember(&context.uc_sigmask, libc::SIGBUS) } == 0).then_some(())?;
    // The kernel would put a second frame over the first, on a signal stack that the handler has left.
    if Thread::current().signal_stack.start() != Some(context.uc_stack.ss_sp) {
        swap_stack(Some(&NO_STACK))?;
    }
    swap_mask(libc::SIG_UNBLOCK, 1 << (libc::SIGBUS - 1));
    Some(())
}

/// Whether the handler that was given `context` runs on a cramped signal stack.
pub fn is_cramped(context: &SignalContext) -> bool {
    context.uc_stack.ss_size < CRAMPED_BYTES && holds(&context.uc_stack, core::ptr::from_ref(context).addr())
}

/// Replaces the cramped signal stack that a handler runs on, from its return onwards. It must then return at once.
#[inline(never)]
pub fn outgrow(context: &mut SignalContext) -> Option<()> {
    // A handler that this one has interrupted would lose its stack.
    let was_on_it = holds(&context.uc_stack, Interrupted::of(context).sp as usize);
    (is_cramped(context) && !was_on_it && RECORDER.is_callers()).then_some(())?;
    context.uc_stack = Thread::current().signal_stack.obtain()?;
    block_all();
    // SAFETY: the stack is this thread's own, and no signal can come until the return restores the mask.
    unsafe { arch::replace_signal_stack_in_use(&context.uc_stack) }.then_some(())
}
