//! jemalloc's own entry points, which share a heap with `malloc`. They are not exported, since programs test for them to learn
//! which allocator they have.

use libc::c_int;
use tailcone_core::alloc::{self, EntryPoint, Request};
use tailcone_core::imports::{self, Import};

static MALLOCX: Import = Import::new(c"mallocx");
static RALLOCX: Import = Import::new(c"rallocx");
static DALLOCX: Import = Import::new(c"dallocx");
static SDALLOCX: Import = Import::new(c"sdallocx");

/// The lowest six bits of the flags are the alignment's logarithm, or 0 for none.
fn request(entry_point: EntryPoint, size: usize, flags: c_int) -> Request {
    Request { entry_point, size, alignment: (1 << (flags & 0x3f)) & !1 }
}

unsafe extern "C" fn mallocx(size: usize, flags: c_int) -> *mut u8 {
    // SAFETY: the function was found before this one could be called, and gets what its caller gave.
    let real = move || unsafe { MALLOCX.real::<unsafe extern "C" fn(usize, c_int) -> *mut u8>()(size, flags) };
    alloc::allocate(request(EntryPoint::Mallocx, size, flags), real)
}

unsafe extern "C" fn rallocx(block: *mut u8, size: usize, flags: c_int) -> *mut u8 {
    type Rallocx = unsafe extern "C" fn(*mut u8, usize, c_int) -> *mut u8;
    // SAFETY: as above.
    let real = move || unsafe { RALLOCX.real::<Rallocx>()(block, size, flags) };
    alloc::resize(block, request(EntryPoint::Rallocx, size, flags), real)
}

unsafe extern "C" fn dallocx(block: *mut u8, flags: c_int) {
    // SAFETY: as above.
    alloc::free(block, move || unsafe { DALLOCX.real::<unsafe extern "C" fn(*mut u8, c_int)>()(block, flags) });
}

unsafe extern "C" fn sdallocx(block: *mut u8, size: usize, flags: c_int) {
    type Sdallocx = unsafe extern "C" fn(*mut u8, usize, c_int);
    // SAFETY: as above.
    alloc::free(block, move || unsafe { SDALLOCX.real::<Sdallocx>()(block, size, flags) });
}

/// Hooks the modules that are loaded now, if the program has all four in a library. A block that was sampled must be seen to be freed.
pub(crate) fn watch() {
    let hooks = [
        (&MALLOCX, mallocx as *const ()),
        (&RALLOCX, rallocx as *const ()),
        (&DALLOCX, dallocx as *const ()),
        (&SDALLOCX, sdallocx as *const ()),
    ];
    if !crate::heap::is_replaced() && hooks.iter().all(|(import, _)| import.find()) {
        // SAFETY: each function has been found, and is given a replacement of its own type.
        unsafe { imports::redirect(&hooks) };
    }
}
