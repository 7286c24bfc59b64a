//! The few calls that a program which links the crate must be seen to make, even by code that records nothing itself.

use std::ffi::{c_int, c_void};

use libc::{pthread_attr_t, pthread_t};
use tailcone_core::imports::{self, Import};
use tailcone_core::spawn::{self, ThreadMain};
use tailcone_core::{interrupt, sandbox};

use crate::procfs;

type Create = unsafe extern "C" fn(*mut pthread_t, *const pthread_attr_t, ThreadMain, *mut c_void) -> c_int;

static PTHREAD_CREATE: Import = Import::new(c"pthread_create");
static PTHREAD_CANCEL: Import = Import::new(c"pthread_cancel");

unsafe extern "C" fn create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    main: ThreadMain,
    argument: *mut c_void,
) -> c_int {
    // SAFETY: the real function was found before this one could be called, and gets what its caller gave.
    spawn::create_thread(main, argument, |main, argument| unsafe {
        PTHREAD_CREATE.real::<Create>()(thread, attributes, main, argument)
    })
}

unsafe extern "C" fn cancel(thread: pthread_t) -> c_int {
    // SAFETY: the caller's contract.
    let result = unsafe { PTHREAD_CANCEL.real::<unsafe extern "C" fn(pthread_t) -> c_int>()(thread) };
    interrupt::reclaim();
    result
}

/// Hooks the modules that are loaded now. With no preloaded recorder, it also meets the threads that there are. Call it once.
pub fn install(is_alone: bool) {
    let threads = [(&PTHREAD_CREATE, create as Create as *const ()), (&PTHREAD_CANCEL, cancel as *const ())];
    let wanted = sandbox::replacements().into_iter().chain(threads.into_iter().filter(|_| is_alone));
    // SAFETY: each has its function's type, and is a part of the recorder.
    unsafe { imports::redirect(&wanted.filter(|(import, _)| import.find()).collect::<Vec<_>>()) };
    if is_alone {
        let own = rustix::thread::gettid().as_raw_nonzero().get() as u32;
        procfs::ids_in("/proc/self/task").filter(|&thread| thread != own).for_each(interrupt::greet);
    }
}
