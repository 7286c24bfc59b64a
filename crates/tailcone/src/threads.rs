//! Meeting the threads of a program that has no preloaded recorder, even those that never record anything themselves.
//!
//! Rust calls `pthread_create` through one entry of its module's global offset table, so that entry is pointed here.
//! Defining the function instead would take the place of a sanitizer's. Threads that other libraries make are met at
//! their first event.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use libc::{pthread_attr_t, pthread_t};
use rustix::mm::{MprotectFlags, mprotect};
use tailcone_core::alloc::PAGE_BYTES;
use tailcone_core::interrupt;
use tailcone_core::spawn::{self, ThreadMain};

use crate::procfs;

type Create = unsafe extern "C" fn(*mut pthread_t, *const pthread_attr_t, ThreadMain, *mut c_void) -> c_int;

static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

unsafe extern "C" fn create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    main: ThreadMain,
    argument: *mut c_void,
) -> c_int {
    // SAFETY: the real function was stored before this one could be called, and gets what its caller gave.
    spawn::create_thread(main, argument, |main, argument| unsafe {
        std::mem::transmute::<*mut c_void, Create>(REAL.load(SeqCst))(thread, attributes, main, argument)
    })
}

fn watch_creation() -> Option<()> {
    let slot = spawn::pthread_create_slot();
    let is_read_only =
        !procfs::mappings("self").ok()?.find(|mapping| mapping.addresses.contains(&slot.addr()))?.is_writable;
    let page = slot.map_addr(|address| address & !(PAGE_BYTES - 1)).cast();
    // SAFETY: the slot is an aligned word of data, whose page is made writable and then left as it was.
    unsafe {
        mprotect(page, PAGE_BYTES, MprotectFlags::READ | MprotectFlags::WRITE).ok()?;
        let slot = AtomicPtr::from_ptr(slot);
        REAL.store(slot.load(SeqCst), SeqCst);
        slot.store(create as Create as *mut c_void, SeqCst);
        is_read_only.then(|| mprotect(page, PAGE_BYTES, MprotectFlags::READ).ok())?
    }
}

/// Meets the threads that there are, and those to come. Call it once.
pub fn meet_all() {
    watch_creation();
    let own = rustix::thread::gettid().as_raw_nonzero().get() as u32;
    procfs::ids_in("/proc/self/task").filter(|&thread| thread != own).for_each(interrupt::greet);
}
