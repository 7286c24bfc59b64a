//! The allocation tracer. It knows of collections only by their ids.

use super::frames::{self, Keep, Request};
use super::{Runtime, emit};
use crate::alloc::{self, EntryPoint};
use crate::event::BuiltIn;

#[inline(always)]
fn of_class<T>(runtime: &dyn Runtime, class: &str, record: impl FnOnce() -> T) -> T {
    Request { runtime, keep: Keep::Managed, class: Some(class) }.apply_to(record)
}

/// A request for `size` bytes has made the thread take a new buffer of `tlab_size`.
///
/// Call it for every refill. They are sampled, so that the events' `tlabSize` adds up to an estimate of them all.
#[inline]
pub fn new_tlab(runtime: &impl Runtime, class: &str, size: usize, tlab_size: usize) {
    new_tlab_of_about(runtime, class, size, tlab_size, || tlab_size);
}

/// The same for a buffer whose size is slow to find. `measure` is called only for a sample, and any `guess` is fair.
#[inline]
pub fn new_tlab_of_about(
    runtime: &impl Runtime,
    class: &str,
    size: usize,
    guess: usize,
    measure: impl FnOnce() -> usize,
) {
    if let Some(weight) = alloc::spend(guess) {
        let weight = (weight as f64 * measure() as f64 / guess.max(1) as f64) as u64;
        of_class(runtime, class, || alloc::sample_untracked(size, weight.max(size as u64)));
    }
}

/// An object of `size` bytes has been allocated outside the thread's buffer. Small ones are sampled, as `malloc`'s are.
#[inline]
pub fn outside_tlab(runtime: &impl Runtime, class: &str, size: usize) {
    if let Some(weight) = alloc::spend(size) {
        of_class(runtime, class, || alloc::sample_untracked(size, weight));
    }
}

/// A request for `size` bytes has forced the collection `gc_id`.
pub fn allocation_requiring_gc(runtime: &impl Runtime, gc_id: u32, size: usize) {
    frames::with(runtime, Keep::Managed, || emit(BuiltIn::AllocationRequiringGc, None, &(gc_id, size)));
}

/// A request for `size` bytes has been refused.
#[cold]
pub fn allocation_failed(runtime: &impl Runtime, size: usize) {
    frames::with(runtime, Keep::Managed, || alloc::failed(size, EntryPoint::Managed, 0));
}

/// For a runtime that takes each object from an allocator: runs `allocator`, which moves `old` to a block of `size` bytes,
/// or makes one if `old` is null, or gives null.
///
/// The block is sampled, counts as live memory until [`free`], and is not counted again by `malloc`'s sampling. A refusal
/// is recorded. `allocator` must not unwind.
#[inline(always)]
pub fn reallocate<'a>(
    runtime: impl Runtime,
    class: impl FnOnce() -> &'a str,
    old: *mut u8,
    size: usize,
    allocator: impl FnOnce() -> *mut u8,
) -> *mut u8 {
    #[cold]
    #[inline(never)]
    fn watched(
        runtime: impl Runtime,
        class: &str,
        old: *mut u8,
        size: usize,
        allocator: impl FnOnce() -> *mut u8,
    ) -> *mut u8 {
        let request = alloc::Request { entry_point: EntryPoint::Managed, size, alignment: 0 };
        of_class(&runtime, class, || alloc::resize(old, request, || alloc::unseen(allocator)))
    }
    #[cold]
    #[inline(never)]
    fn refused(runtime: impl Runtime, size: usize) {
        allocation_failed(&runtime, size);
    }
    let Some(pass) = Pass::new(old, size) else { return watched(runtime, class(), old, size, allocator) };
    let block = pass.run(allocator);
    if block.is_null() {
        refused(runtime, size);
    }
    block
}

/// The common path of [`reallocate`], for a caller that would rather not put its other arguments together each time.
#[must_use]
pub struct Pass(());

impl Pass {
    /// Counts the request, unless it needs [`reallocate`].
    #[inline(always)]
    pub fn new(old: *mut u8, size: usize) -> Option<Self> {
        alloc::passes(old, size).then_some(Self(()))
    }

    /// If `allocator` gives null, call [`allocation_failed`].
    #[inline(always)]
    pub fn run(self, allocator: impl FnOnce() -> *mut u8) -> *mut u8 {
        alloc::unseen(allocator)
    }
}

/// Whether a block needs [`free`]. Nearly none do, and a caller that asks first can pass the others straight on.
#[inline(always)]
pub fn may_be_sampled(block: *mut u8) -> bool {
    alloc::may_be_sampled(block.addr() as u64)
}

/// Runs `deallocator`, which frees a block from [`reallocate`].
#[inline(always)]
pub fn free(block: *mut u8, deallocator: impl FnOnce()) {
    alloc::free(block, deallocator);
}
