use core::ptr;
use core::sync::atomic::Ordering::{AcqRel, Acquire};
use core::sync::atomic::{AtomicPtr, AtomicU64};

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

/// A type that can stand in fresh pages and be shared between threads.
///
/// # Safety
/// All zeros must be a valid value, and the alignment must be at most a page.
pub unsafe trait Zeroable: Sync + 'static {}

// SAFETY: an integer.
unsafe impl Zeroable for AtomicU64 {}
// SAFETY: an array is its items.
unsafe impl<T: Zeroable, const N: usize> Zeroable for [T; N] {}

/// `LEVELS` arrays, each mapped at its first use and never unmapped. The first has `2^FIRST` items, and each has
/// `2^STEP` times as many as the one before.
pub struct Pages<T, const LEVELS: usize, const FIRST: usize, const STEP: usize>([AtomicPtr<T>; LEVELS]);

impl<T: Zeroable, const LEVELS: usize, const FIRST: usize, const STEP: usize> Pages<T, LEVELS, FIRST, STEP> {
    pub const fn new() -> Self {
        Self([const { AtomicPtr::new(ptr::null_mut()) }; LEVELS])
    }

    pub const fn len(level: usize) -> usize {
        1 << (FIRST + STEP * level)
    }

    /// A level, if it is mapped.
    #[inline]
    pub fn get(&self, level: usize) -> Option<&'static [T]> {
        let first = ptr::NonNull::new(self.0.get(level)?.load(Acquire))?;
        // SAFETY: `get_or_map` stored a zeroed mapping of this length, which lives for ever.
        Some(unsafe { core::slice::from_raw_parts(first.as_ptr(), Self::len(level)) })
    }

    /// A level, unless there is no such level or the kernel has no memory for it.
    pub fn get_or_map(&self, level: usize) -> Option<&'static [T]> {
        let slot = self.0.get(level)?;
        if slot.load(Acquire).is_null() {
            let (bytes, access) = (Self::len(level) * size_of::<T>(), ProtFlags::READ | ProtFlags::WRITE);
            // SAFETY: a new mapping. It is unmapped only if another thread's was published in its place.
            unsafe {
                let pages =
                    mmap_anonymous(ptr::null_mut(), bytes, access, MapFlags::PRIVATE | MapFlags::NORESERVE).ok()?;
                if slot.compare_exchange(ptr::null_mut(), pages.cast(), AcqRel, Acquire).is_err() {
                    _ = munmap(pages, bytes);
                }
            }
        }
        self.get(level)
    }
}
