//! The libc functions that tailcone interposes in a recorded program, and its C API.
//!
//! This crate defines no symbol of libc's itself, so linking it changes nothing. The command's build script compiles
//! two small shared libraries whose only lines are [`export_libc!`] and [`export_cxx_operators!`].
//!
//! Every hook has the contract of the function that it replaces, calls the next definition of that function, and
//! tells [`tailcone_core`] what happened. None changes a result or `errno`.

#![no_std]
#![expect(missing_docs, clippy::missing_safety_doc, reason = "each hook is the libc function of its name")]

#[cfg(feature = "c-api")]
pub mod api;
pub mod arch;
#[cfg(feature = "c-api")]
mod control;
pub mod cxx;
pub mod heap;
pub mod life;
pub mod mappings;
mod next;
pub mod signals;
pub mod startup;

pub use libc;

/// The C API's header.
pub const HEADER: &str = include_str!("../tailcone.h");

/// Defines the panic handler that a library without `std` needs. No hook is written to panic.
#[macro_export]
macro_rules! abort_on_panic {
    () => {
        #[panic_handler]
        fn panic(_: &::core::panic::PanicInfo) -> ! {
            unsafe { $crate::libc::abort() }
        }
    };
}

/// Exports each hook under its own name.
#[macro_export]
macro_rules! export {
    ($($module:ident { $(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)* })*) => {$($(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            unsafe { $crate::$module::$name($($argument),*) }
        }
    )*)*};
}

/// Makes the calling `cdylib` the preloaded recorder.
#[macro_export]
macro_rules! export_libc {
    () => {
        use $crate::libc::{c_char, c_int, c_void, id_t, idtype_t, off_t, pid_t, pthread_attr_t, pthread_t, rusage, siginfo_t, uid_t};
        use $crate::life::{Strings, ThreadMain};

        $crate::abort_on_panic!();
        $crate::export_trampolines!();
        $crate::export! {
            heap {
                fn malloc(size: usize) -> *mut c_void;
                fn calloc(count: usize, size: usize) -> *mut c_void;
                fn realloc(block: *mut c_void, size: usize) -> *mut c_void;
                fn reallocarray(block: *mut c_void, count: usize, size: usize) -> *mut c_void;
                fn posix_memalign(out: *mut *mut c_void, alignment: usize, size: usize) -> c_int;
                fn aligned_alloc(alignment: usize, size: usize) -> *mut c_void;
                fn memalign(alignment: usize, size: usize) -> *mut c_void;
                fn valloc(size: usize) -> *mut c_void;
                fn pvalloc(size: usize) -> *mut c_void;
                fn free(block: *mut c_void);
            }
            mappings {
                fn mmap(at: *mut c_void, len: usize, access: c_int, flags: c_int, file: c_int, offset: off_t) -> *mut c_void;
                fn mmap64(at: *mut c_void, len: usize, access: c_int, flags: c_int, file: c_int, offset: off_t) -> *mut c_void;
                fn mremap(old: *mut c_void, old_len: usize, len: usize, flags: c_int, at: *mut c_void) -> *mut c_void;
                fn mlockall(flags: c_int) -> c_int;
                fn munmap(start: *mut c_void, len: usize) -> c_int;
                fn mprotect(start: *mut c_void, len: usize, access: c_int) -> c_int;
            }
            life {
                fn _exit(status: c_int);
                fn _Exit(status: c_int);
                fn execve(path: *const c_char, arguments: Strings, environment: Strings) -> c_int;
                fn execv(path: *const c_char, arguments: Strings) -> c_int;
                fn execvp(path: *const c_char, arguments: Strings) -> c_int;
                fn execvpe(path: *const c_char, arguments: Strings, environment: Strings) -> c_int;
                fn fexecve(file: c_int, arguments: Strings, environment: Strings) -> c_int;
                fn execveat(folder: c_int, path: *const c_char, arguments: Strings, environment: Strings, flags: c_int) -> c_int;
                fn wait(status: *mut c_int) -> pid_t;
                fn waitpid(pid: pid_t, status: *mut c_int, options: c_int) -> pid_t;
                fn wait3(status: *mut c_int, options: c_int, usage: *mut rusage) -> pid_t;
                fn wait4(pid: pid_t, status: *mut c_int, options: c_int, usage: *mut rusage) -> pid_t;
                fn waitid(kind: idtype_t, id: id_t, info: *mut siginfo_t, options: c_int) -> c_int;
                fn setuid(user: uid_t) -> c_int;
                fn seteuid(user: uid_t) -> c_int;
                fn setreuid(real: uid_t, effective: uid_t) -> c_int;
                fn setresuid(real: uid_t, effective: uid_t, saved: uid_t) -> c_int;
                fn dlclose(library: *mut c_void) -> c_int;
                fn chroot(path: *const c_char) -> c_int;
                fn pthread_create(thread: *mut pthread_t, attributes: *const pthread_attr_t, main: ThreadMain, argument: *mut c_void) -> c_int;
            }
            signals {
                fn sigaction(signal: c_int, new: *const $crate::libc::sigaction, old: *mut $crate::libc::sigaction) -> c_int;
                fn signal(signal: c_int, handler: usize) -> usize;
                fn bsd_signal(signal: c_int, handler: usize) -> usize;
                fn sysv_signal(signal: c_int, handler: usize) -> usize;
                fn __sysv_signal(signal: c_int, handler: usize) -> usize;
                fn sigaltstack(new: *const $crate::libc::stack_t, old: *mut $crate::libc::stack_t) -> c_int;
                fn write(file: c_int, bytes: *const c_void, len: usize) -> isize;
            }
            startup {
                fn __asan_default_options() -> *const c_char;
            }
        }

        #[used]
        #[unsafe(link_section = ".init_array")]
        static CONSTRUCTOR: extern "C" fn() = $crate::startup::constructor;
    };
}
