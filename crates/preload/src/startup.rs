//! Getting ready, at the first hook that is called or else in the library's constructor.

use core::ffi::CStr;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use libc::{c_char, c_int, c_void};
use tailcone_core::alloc::mappings;
use tailcone_core::{helper, process, stack};

use crate::{heap, next};

static RESOLVED: AtomicBool = AtomicBool::new(false);
static ATTACHED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    static program_invocation_short_name: *const c_char;
}

/// There is only one thread the first time, since making another calls a hook.
pub(crate) fn start() {
    // SAFETY: the calling thread's own `errno`.
    let errno = unsafe { libc::__errno_location() };
    // SAFETY: as above.
    let saved = unsafe { *errno };
    if !RESOLVED.swap(true, Relaxed) {
        next::resolve();
        stack::prepare();
        heap::resolve_public_realloc();
        stack::hide_module_of((start as *const ()).addr() as u64);
        mappings::ignore_allocator(next::TABLE.malloc.load(Relaxed).addr() as u64);
        tailcone_core::alloc::sees_heap();
        attach();
    }
    // SAFETY: as above.
    unsafe { *errno = saved };
}

/// The name that the program was started by. libc sets it, with the environment, before any other constructor runs.
pub(crate) fn program_name() -> Option<&'static CStr> {
    // SAFETY: the pointer is null or a terminated string.
    unsafe { (!program_invocation_short_name.is_null()).then(|| CStr::from_ptr(program_invocation_short_name)) }
}

/// Until libc has set up the environment, this finds nothing, and the constructor tries again.
fn attach() {
    if let Some((folder, name)) = variable(process::RUN_VARIABLE).zip(program_name())
        && !ATTACHED.swap(true, Relaxed)
    {
        let settings = variable(process::SETTINGS_VARIABLE).and_then(|settings| settings.to_str().ok());
        // On failure the keeper has been told, if it can be, and the program runs on unrecorded.
        _ = process::attach(
            folder,
            name.to_bytes(),
            settings.unwrap_or_default(),
            variable(process::KEEPERLESS_VARIABLE).is_some(),
        );
    }
}

fn variable(name: &str) -> Option<&'static CStr> {
    // SAFETY: no other thread exists yet to change the environment.
    unsafe { helper::variable(name) }
}

/// Does what `start` may not, since `malloc` calls that.
pub extern "C" fn constructor() {
    extern "C" fn exiting(status: c_int, _: *mut c_void) {
        process::exiting(status);
    }
    start();
    attach();
    process::watch_exit_and_fork(exiting);
    crate::signals::install();
    if process::is_attached() {
        crate::boehm::watch();
        crate::jemalloc::watch();
    }
}

/// AddressSanitizer refuses to start behind another library, in case that library keeps calls from it. This one passes
/// every call on. A program's own definition still wins.
pub unsafe fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}
