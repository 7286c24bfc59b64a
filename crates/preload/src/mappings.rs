//! The calls that map, move, protect and unmap pages.

use libc::{MAP_FAILED, PROT_NONE, c_int, c_void, off_t};
use tailcone_core::alloc::mappings::{self, Moment, pages};
use tailcone_core::alloc::{self, EntryPoint};

use crate::next;

/// Other errors are mistakes or probes, not a lack of memory. The allocator's own show up as a failed `malloc`.
fn note_refusal(entry_point: EntryPoint, len: usize) {
    // SAFETY: the calling thread's own `errno`.
    if matches!(unsafe { *libc::__errno_location() }, libc::ENOMEM | libc::EAGAIN)
        && !mappings::is_called_by_allocator()
    {
        alloc::failed(len, entry_point, 0);
    }
}

pub unsafe fn mmap(
    at: *mut c_void,
    len: usize,
    access: c_int,
    flags: c_int,
    file: c_int,
    offset: off_t,
) -> *mut c_void {
    // SAFETY: the caller's contract.
    let start = unsafe { next::mmap(at, len, access, flags, file, offset) };
    match (start != MAP_FAILED, flags & libc::MAP_ANONYMOUS != 0) {
        (true, true) => mappings::mapped(start.addr(), len, access != PROT_NONE),
        (true, false) if flags & libc::MAP_FIXED != 0 => mappings::unmapped(pages(start.addr(), len), Moment::now()),
        (false, true) => note_refusal(EntryPoint::Mmap, len),
        _ => {}
    }
    start
}

pub use mmap as mmap64;

/// The real one is variadic, and reads `at` only with `MREMAP_FIXED`.
pub unsafe fn mremap(old: *mut c_void, old_len: usize, len: usize, flags: c_int, at: *mut c_void) -> *mut c_void {
    let before = Moment::now();
    // SAFETY: the caller's contract.
    let start = unsafe { next::mremap(old, old_len, len, flags, at) };
    if start != MAP_FAILED {
        mappings::moved(pages(old.addr(), old_len), pages(start.addr(), len), before);
    } else if flags & libc::MREMAP_MAYMOVE != 0 {
        note_refusal(EntryPoint::Mremap, len);
    }
    start
}

pub unsafe fn munmap(start: *mut c_void, len: usize) -> c_int {
    tailcone_core::crash::released(start.addr(), len);
    let before = Moment::now();
    // SAFETY: the caller's contract.
    let result = unsafe { next::munmap(start, len) };
    if result == 0 {
        mappings::unmapped(pages(start.addr(), len), before);
    }
    result
}

pub unsafe fn mprotect(start: *mut c_void, len: usize, access: c_int) -> c_int {
    // SAFETY: the caller's contract.
    let result = unsafe { next::mprotect(start, len, access) };
    if result == 0 {
        mappings::protected(pages(start.addr(), len), access != PROT_NONE);
    }
    result
}

/// The kernel counts even the box's unused address space against the limit on locked memory.
pub unsafe fn mlockall(flags: c_int) -> c_int {
    // SAFETY: any flags are valid, and `errno` is the calling thread's own.
    unsafe {
        let (errno, result) = (*libc::__errno_location(), next::mlockall(flags));
        if result == 0 || *libc::__errno_location() != libc::ENOMEM || !tailcone_core::process::shrink_box() {
            return result;
        }
        *libc::__errno_location() = errno;
        next::mlockall(flags)
    }
}
