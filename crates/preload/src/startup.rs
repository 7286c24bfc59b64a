//! Getting ready, at the first hook that is called or else in the library's constructor.

use core::ffi::CStr;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use libc::{c_char, c_int, c_void};
use tailcone_core::alloc::mappings;
use tailcone_core::{process, stack};

use crate::{heap, next};

static RESOLVED: AtomicBool = AtomicBool::new(false);
static ATTACHED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    static environ: *const *const c_char;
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
        attach();
    }
    // SAFETY: as above.
    unsafe { *errno = saved };
}

fn attach() {
    // SAFETY: libc sets both before any constructor that could change them. Until then, the constructor tries again.
    let Some(name) = (unsafe { (!environ.is_null()).then(|| CStr::from_ptr(program_invocation_short_name)) }) else {
        return;
    };
    if !ATTACHED.swap(true, Relaxed)
        && let Some(folder) = variable(process::RUN_VARIABLE)
    {
        let settings = variable(process::SETTINGS_VARIABLE).and_then(|settings| settings.to_str().ok());
        // On failure the keeper has been told, if it can be, and the program runs on unrecorded.
        _ = process::attach(folder, name.to_bytes(), settings.unwrap_or_default());
    }
}

/// Not `getenv`, which some programs replace with one that does not work this early.
fn variable(name: &str) -> Option<&'static CStr> {
    // SAFETY: `environ` is a null-terminated array of terminated strings, and no other thread exists to change it.
    let entries = (0..).map_while(|index| unsafe {
        Some(*environ.add(index)).filter(|entry| !entry.is_null()).map(|entry| CStr::from_ptr(entry))
    });
    let mut values =
        entries.filter_map(|entry| entry.to_bytes_with_nul().strip_prefix(name.as_bytes())?.strip_prefix(b"="));
    CStr::from_bytes_with_nul(values.next()?).ok()
}

/// Does what `start` may not: these calls take locks that libc can be holding when it calls `malloc`.
pub extern "C" fn constructor() {
    extern "C" fn exiting(status: c_int, _: *mut c_void) {
        process::exiting(status);
    }
    extern "C" fn forked() {
        process::forked();
    }
    start();
    attach();
    type OnExit = unsafe extern "C" fn(extern "C" fn(c_int, *mut c_void), *mut c_void) -> c_int;
    type RegisterAtFork = unsafe extern "C" fn(usize, usize, extern "C" fn(), usize) -> c_int;
    // These are not linked by name, or a child program that uses musl would fail to start.
    // SAFETY: glibc declares them so, and a preloaded library is never unloaded, so the handlers stay valid.
    unsafe {
        if let Some(on_exit) = next::look_up(libc::RTLD_NEXT, c"on_exit") {
            core::mem::transmute::<*mut c_void, OnExit>(on_exit)(exiting, core::ptr::null_mut());
        }
        if let Some(at_fork) = next::look_up(libc::RTLD_NEXT, c"__register_atfork") {
            core::mem::transmute::<*mut c_void, RegisterAtFork>(at_fork)(0, 0, forked, 0);
        }
    }
}

/// AddressSanitizer refuses to start behind another library, in case that library keeps calls from it. This one passes
/// every call on. A program's own definition still wins.
pub unsafe fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}
