//! Allocation tracing for a Rust program's global allocator.

use core::alloc::{GlobalAlloc, Layout};
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::{EntryPoint, Request};

/// The preloaded recorder's [`mute`](super::mute), if there is one in the process.
static MUTE_PRELOAD: AtomicPtr<()> = AtomicPtr::new(core::ptr::null_mut());

/// Has [`Allocator`] keep its blocks from a preloaded recorder, which would count them a second time.
pub fn mute_preload_with(mute: extern "C" fn(bool)) {
    MUTE_PRELOAD.store(mute as *mut (), Relaxed);
}

/// Whether a preloaded recorder is in the process beside this one. That one then logs threads and libraries.
pub(crate) fn is_beside_preload() -> bool {
    !MUTE_PRELOAD.load(Relaxed).is_null()
}

/// Wraps any global allocator, and samples what passes through it once recording has started.
///
/// It gives allocation samples, live memory by stack and failed allocations to a program that is not under
/// `tailcone run`, or whose allocator does not go through `malloc`. Under `tailcone run`, each block still counts once.
///
/// ```
/// # use tailcone_core::Allocator;
/// #[global_allocator]
/// static ALLOCATOR: Allocator<std::alloc::System> = Allocator::new(std::alloc::System);
/// ```
#[derive(Debug, Default)]
pub struct Allocator<A>(A);

impl<A> Allocator<A> {
    /// Wraps `inner`.
    pub const fn new(inner: A) -> Self {
        Self(inner)
    }

    /// The allocator that it wraps.
    pub fn inner(&self) -> &A {
        &self.0
    }
}

/// Runs `work` unseen by a preloaded recorder.
#[inline(always)]
pub fn with_preload_muted<T>(work: impl FnOnce() -> T) -> T {
    #[cold]
    #[inline(never)]
    fn muted<T>(mute: *mut (), work: impl FnOnce() -> T) -> T {
        // SAFETY: only `mute_preload_with` stores the pointer, and from a function of this type.
        let mute = unsafe { core::mem::transmute::<*mut (), extern "C" fn(bool)>(mute) };
        mute(true);
        let outcome = work();
        mute(false);
        outcome
    }
    let mute = MUTE_PRELOAD.load(Relaxed);
    if mute.is_null() { work() } else { muted(mute, work) }
}

#[inline(always)]
fn request(entry_point: EntryPoint, size: usize, layout: Layout) -> Request {
    Request { entry_point, size, alignment: layout.align() }
}

// SAFETY: each method passes its arguments to the inner allocator, and gives back its result.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Allocator<A> {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        let inner = move || unsafe { self.0.alloc(layout) };
        super::allocate(request(EntryPoint::Alloc, layout.size(), layout), move || with_preload_muted(inner))
    }

    #[inline(never)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        let inner = move || unsafe { self.0.alloc_zeroed(layout) };
        super::allocate(request(EntryPoint::AllocZeroed, layout.size(), layout), move || with_preload_muted(inner))
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's contract.
        let inner = move || unsafe { self.0.realloc(block, layout, size) };
        super::resize(block, request(EntryPoint::Realloc, size, layout), move || with_preload_muted(inner))
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        super::free(block, move || unsafe { self.0.dealloc(block, layout) });
    }
}
