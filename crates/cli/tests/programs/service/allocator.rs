//! The global allocator, over whichever one `INNER` names.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{CStr, c_int};
use std::hint::black_box;
use std::sync::LazyLock;

#[global_allocator]
static ALLOCATOR: tailcone::Allocator<Chosen> = tailcone::Allocator::new(Chosen);

struct Chosen;

/// Through jemalloc's own functions, as its Rust crate goes. The library is preloaded.
struct Jemalloc(unsafe extern "C" fn(usize, c_int) -> *mut u8, unsafe extern "C" fn(*mut u8, c_int));

// SAFETY: the flags are the alignment's logarithm, as jemalloc documents.
unsafe impl GlobalAlloc for Jemalloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the size is not 0.
        unsafe { self.0(layout.size(), layout.align().trailing_zeros() as c_int) }
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the caller's contract.
        unsafe { self.1(block, 0) }
    }
}

// SAFETY: jemalloc declares the functions with these types.
static JEMALLOC: LazyLock<Jemalloc> = LazyLock::new(|| unsafe {
    std::mem::transmute::<[*mut libc::c_void; 2], Jemalloc>(
        [c"mallocx", c"dallocx"].map(|name| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr())),
    )
});

static INNER: LazyLock<&(dyn GlobalAlloc + Sync)> = LazyLock::new(|| {
    // SAFETY: nothing in this program changes the environment.
    match unsafe { libc::getenv(c"INNER".as_ptr()).as_ref().map(|name| CStr::from_ptr(name).to_bytes()) } {
        Some(b"mimalloc") => &mimalloc::MiMalloc,
        Some(b"jemalloc") => &*JEMALLOC,
        _ => &System,
    }
});

// SAFETY: every call goes to the same allocator.
unsafe impl GlobalAlloc for Chosen {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        unsafe { INNER.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { INNER.dealloc(block, layout) }
    }
}

#[inline(never)]
fn large() {
    std::mem::forget(black_box(Vec::<u64>::with_capacity(1 << 20)));
}

#[inline(never)]
fn churn() {
    (0..1 << 20).for_each(|_| drop(black_box(Box::<[u8; 1024]>::new_uninit())));
}

#[inline(never)]
fn from_c() {
    // SAFETY: any size is valid.
    black_box(unsafe { libc::malloc(3 << 20) });
    black_box(());
}

pub fn hold() {
    large();
    churn();
    from_c();
    assert!(Vec::<u8>::new().try_reserve(black_box(1 << 60)).is_err());
}
