//! The allocator's entry points.

use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use libc::{c_int, c_void};
use tailcone_core::alloc::{self, EntryPoint, Request};

use crate::next;

/// The `realloc` that the program's calls reach: its own, if it has one, or else ours.
static PUBLIC_REALLOC: AtomicPtr<c_void> = AtomicPtr::new(core::ptr::null_mut());

/// Finds out whether the executable replaces `realloc`. If so, libc's `reallocarray` would call that one.
pub(crate) fn resolve_public_realloc() {
    let own_module = tailcone_core::stack::module_range((resolve_public_realloc as *const ()).addr() as u64);
    // SAFETY: a handle that is always valid.
    let public = unsafe { tailcone_core::imports::look_up(libc::RTLD_DEFAULT, c"realloc") };
    if let Some(public) = public.filter(|public| own_module.is_none_or(|own| !own.contains(&(public.addr() as u64)))) {
        PUBLIC_REALLOC.store(public, Relaxed);
    }
}

/// Whether it does, so that the program's own calls to free a block may go unseen.
pub(crate) fn is_replaced() -> bool {
    !PUBLIC_REALLOC.load(Relaxed).is_null()
}

#[inline(always)]
fn allocate(
    entry_point: EntryPoint,
    size: usize,
    alignment: usize,
    allocator: impl FnOnce() -> *mut c_void,
) -> *mut c_void {
    alloc::allocate(Request { entry_point, size, alignment }, move || allocator().cast()).cast()
}

#[inline(always)]
unsafe fn resize(entry_point: EntryPoint, block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: the caller keeps `realloc`'s contract.
    let allocator = move || unsafe { next::realloc(block, size) }.cast();
    alloc::resize(block.cast(), Request { entry_point, size, alignment: 0 }, allocator).cast()
}

#[inline(always)]
pub unsafe fn malloc(size: usize) -> *mut c_void {
    // SAFETY: any size is valid.
    allocate(EntryPoint::Malloc, size, 0, move || unsafe { next::malloc(size) })
}

#[inline(always)]
pub unsafe fn calloc(count: usize, size: usize) -> *mut c_void {
    // SAFETY: any sizes are valid.
    allocate(EntryPoint::Calloc, count.saturating_mul(size), 0, move || unsafe { next::calloc(count, size) })
}

#[inline(always)]
pub unsafe fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: the caller's contract.
    unsafe { resize(EntryPoint::Realloc, block, size) }
}

/// An overflowing size becomes the largest, which every allocator refuses with ENOMEM.
#[inline(always)]
pub unsafe fn reallocarray(block: *mut c_void, count: usize, size: usize) -> *mut c_void {
    type Realloc = unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void;
    crate::startup::start();
    // SAFETY: the pointer is null or a `realloc`, whose contract the caller keeps.
    unsafe {
        match core::mem::transmute::<*mut c_void, Option<Realloc>>(PUBLIC_REALLOC.load(Relaxed)) {
            Some(realloc) => realloc(block, count.saturating_mul(size)),
            None => resize(EntryPoint::Reallocarray, block, count.saturating_mul(size)),
        }
    }
}

#[inline(always)]
pub unsafe fn posix_memalign(out: *mut *mut c_void, alignment: usize, size: usize) -> c_int {
    let mut error = 0;
    // SAFETY: the caller gives a place for the result, which is read only after it has been written.
    allocate(EntryPoint::PosixMemalign, size, alignment, || unsafe {
        error = next::posix_memalign(out, alignment, size);
        if error == 0 { *out } else { core::ptr::null_mut() }
    });
    error
}

#[inline(always)]
pub unsafe fn aligned_alloc(alignment: usize, size: usize) -> *mut c_void {
    // SAFETY: the allocator checks the alignment.
    allocate(EntryPoint::AlignedAlloc, size, alignment, move || unsafe { next::aligned_alloc(alignment, size) })
}

#[inline(always)]
pub unsafe fn memalign(alignment: usize, size: usize) -> *mut c_void {
    // SAFETY: the allocator checks the alignment.
    allocate(EntryPoint::Memalign, size, alignment, move || unsafe { next::memalign(alignment, size) })
}

/// Some allocators lack this and `pvalloc`, and a block from glibc's would then reach their `free`. So both go
/// through `memalign`, as glibc's own do.
pub unsafe fn valloc(size: usize) -> *mut c_void {
    // SAFETY: a page is a valid alignment.
    allocate(EntryPoint::Valloc, size, alloc::PAGE_BYTES, move || unsafe { next::memalign(alloc::PAGE_BYTES, size) })
}

pub unsafe fn pvalloc(size: usize) -> *mut c_void {
    let rounded = size.checked_next_multiple_of(alloc::PAGE_BYTES).unwrap_or(usize::MAX);
    // SAFETY: a page is a valid alignment.
    allocate(EntryPoint::Pvalloc, size, alloc::PAGE_BYTES, move || unsafe {
        next::memalign(alloc::PAGE_BYTES, rounded)
    })
}

#[inline(always)]
pub unsafe fn free(block: *mut c_void) {
    // SAFETY: the caller's contract.
    alloc::free(block.cast(), move || unsafe { next::free(block) });
}
